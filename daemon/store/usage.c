/* What the store holds, for other threads. */
#include "daemon/store/catalogue.h"
#include "daemon/store/disk_gauge.h"

bool store_holds_unsaved(struct store *store)
{
    return store->unsaved > 0;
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
