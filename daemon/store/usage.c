/* What the store holds, for other threads. */
#include "daemon/store/background.h"
#include "daemon/store/catalogue.h"
#include "daemon/store/disk_gauge.h"

#define AUDIT_EVERY_NS NS_PER_S
#define AUDIT_HOLDS_NS (5 * NS_PER_S)

uint64_t store_version(const struct store *store)
{
    return store->version;
}

static void note_risk(void *found_risk, const struct array_listing *listing)
{
    *(bool *)found_risk |= listing->is_unsaved;
}

static gpuq_status audit(struct job *job, void *argument, gpuq_error *err)
{
    struct store *store = *(struct store **)argument;
    bool found_risk = false;
    gpuq_status status =
        store_list(store, job, NULL, true,
                   &(struct listing_sink){.context = &found_risk, .offer = note_risk}, err);
    store->audit_found_risk = found_risk || status != GPUQ_OK;
    store->audited_ns = clock_now_ns();
    store->is_auditing = false;
    return status;
}

bool store_holds_unsaved(struct store *store)
{
    if (store->unsaved > 0 || store->saved == 0)
        return store->unsaved > 0;
    uint64_t audited_ns = store->audited_ns;
    uint64_t age_ns = audited_ns ? clock_now_ns() - audited_ns : UINT64_MAX;
    if (age_ns >= AUDIT_EVERY_NS && !atomic_exchange(&store->is_auditing, true) &&
        background_run(store->engine, audit, &store, sizeof store, NULL) != GPUQ_OK)
        store->is_auditing = false;
    return age_ns >= AUDIT_HOLDS_NS || store->audit_found_risk;
}

void store_visit_usage(const struct store *store,
                       void (*visit)(void *to, const struct array_usage *usage), void *to)
{
    for (const struct account *account = store->newest_account; account; account = account->older)
        visit(to, &(struct array_usage){account->user, account->bytes, account->arrays});
}

struct disk_space store_disk_space(const struct store *store)
{
    return disk_gauge_read(store->gauge);
}
