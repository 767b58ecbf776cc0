#include "daemon/integrate/cubature/audit.h"

#include "daemon/device/exact_sum.h"
#include "daemon/integrate/cubature/missed_mass.h"
#include "daemon/integrate/cubature/partition.h"
#include "daemon/integrate/cubature/region_errors.h"

#include <stdlib.h>
#include <string.h>

/* Tuned, for what an audit finds against what it costs. */
enum {
    FIRST_AUDIT_REGIONS = 1 << 10,
    USUAL_AUDIT_REGIONS = 1 << 12, /* beyond it, only if one has found something */
    MOST_AUDIT_REGIONS = 1 << 18,
    AUDIT_GROWTH = 4,
    ADRIFT_ROUNDS = 8,   /* between audits, while the error exceeds all that has been found */
    VIGILANT_ROUNDS = 3, /* after a find, in which the fresh regions are audited */
};

#define MOST_WORK 7e8             /* as the evaluator counts it, for each of the two searches */
#define EXTRA_WORK 2.0            /* times that, while unseen mass keeps turning up; tuned */
#define EXTRA_POINTS 1e5          /* or a costly formula's work at so many points; tuned */
#define UNSEEN_SHARE (1.0 / 16.0) /* of the tolerance, that may stay unseen; tuned */
/* Tuned: with an error of more tolerances than the first, regions get only that share of the work.
 * The run may yet lose a race, and the rest is needed for the audit that decides. */
#define FAR_FROM_DONE 100.0
#define EARLY_SHARE (1.0 / 32.0)

/* One look at some regions. */
struct audit {
    struct auditor *auditor;
    struct region_list list;
    double tolerance;
    bool trusts_errors; /* a region's error will be looked at again if it falls */
    bool is_early;
    bool is_of_rounding_alone;
    uint64_t finds;
};

struct auditor auditor_start(const struct setup *setup)
{
    bool is_crowded = setup->analysis->survey->is_crowded;
    return (struct auditor){
        .setup = setup, .round_of_last_find = is_crowded, .has_doubts = is_crowded};
}

static bool hunts_for_values(const struct auditor *a)
{
    return a->value_work < MOST_WORK &&
           (a->round_of_last_find > 0 || a->audited_regions < USUAL_AUDIT_REGIONS);
}

static bool examines_regions(const struct auditor *a)
{
    double extended =
        fmax(EXTRA_WORK * MOST_WORK, EXTRA_POINTS * a->setup->analysis->integral->cost);
    return a->region_work < (a->is_finding_mass ? extended : MOST_WORK) &&
           region_errors_can_arise(a->setup);
}

bool auditor_has_more_to_do(const struct auditor *auditor, const struct assessment *now)
{
    return now->held <= MOST_AUDIT_REGIONS &&
           (hunts_for_values(auditor) || examines_regions(auditor));
}

static struct region *region_of(const struct audit *audit, size_t i)
{
    return box_region_at(&audit->auditor->setup->analysis->box, audit->list, i);
}

static bool lies_beyond(const double *a, const double *b)
{
    unsigned k = 0;
    while (k + 1 < CUBATURE_MAX_DIMS && a[k] == b[k])
        k++;
    return a[k] > b[k];
}

/* The list's order depends on the workers, so sums over it are exact and ties go by position. */
static void add_up_rounding(struct audit *audit)
{
    struct auditor *a = audit->auditor;
    u64 sum[EXACT_WORDS] = {0};
    double worst = 0;
    for (size_t i = 0; i < audit->list.count; i++) {
        double t[CUBATURE_MAX_DIMS] = {0};
        double error = fmin(region_rounding(a->setup, region_of(audit, i),
                                            audit->tolerance / (double)audit->list.count, t),
                            DBL_MAX);
        exact_sum_add(sum, error);
        if (error > worst || (error == worst && lies_beyond(t, a->rounding_at))) {
            worst = error;
            memcpy(a->rounding_at, t, sizeof t);
        }
    }
    a->rounding = exact_sum_round(sum);
}

/* What may stay unseen is shared among the regions that hold any to speak of. */
static gpuq_status mark_unseen_mass(struct audit *audit, uint64_t held, gpuq_error *err)
{
    struct auditor *a = audit->auditor;
    struct unseen_mass *found = calloc(audit->list.count + 1, sizeof *found);
    if (!found)
        return error_no_memory(err, "the audit");
    double allowed = UNSEEN_SHARE * audit->tolerance, negligible = allowed / (double)held;
    double holders = 0;
    a->is_finding_mass &= audit->list.is_fresh_only;
    for (size_t i = 0; i < audit->list.count; i++) {
        const struct region *region = region_of(audit, i);
        double excused = fmax(negligible, audit->trusts_errors ? region->error : 0);
        if (!(region->flags & (REGION_SUSPECT | REGION_STUCK)))
            found[i] = region_unseen_mass(a->setup, region, excused);
        found[i].mass = found[i].mass > excused ? found[i].mass : 0;
        holders += found[i].mass > 0;
    }
    for (size_t i = 0; i < audit->list.count; i++) {
        struct region *region = region_of(audit, i);
        if (found[i].mass == 0 || found[i].mass <= allowed / holders)
            continue;
        region->blind_axes = found[i].axes;
        /* That stands if the region cannot be halved. */
        region->error = fmax(region->error, fmin(found[i].mass, DBL_MAX / MOST_AUDIT_REGIONS));
        a->unseen = fmax(a->unseen, region->error);
        a->is_finding_mass = true;
        audit->finds++;
    }
    free(found);
    return GPUQ_OK;
}

static gpuq_status search_list(struct audit *audit, uint64_t held, gpuq_error *err)
{
    struct auditor *a = audit->auditor;
    const struct evaluator *evaluator = a->setup->analysis->integral->evaluator;
    double work_before = evaluator->work;
    if (hunts_for_values(a) && !audit->is_of_rounding_alone) {
        struct missed_mass_search hunt = {a->setup->analysis, a->setup->rules.inset,
                                          audit->tolerance, 0};
        TRY(missed_mass_find(&hunt, audit->list, err));
        audit->finds += hunt.suspects;
    }
    a->value_work += evaluator->work - work_before;
    work_before = evaluator->work;
    if (examines_regions(a)) {
        if (!audit->list.is_fresh_only)
            add_up_rounding(audit);
        audit->tolerance = fmax(audit->tolerance, a->rounding);
        if (!audit->is_early || a->region_work < EARLY_SHARE * MOST_WORK)
            TRY(mark_unseen_mass(audit, held, err));
    }
    a->region_work += evaluator->work - work_before;
    return evaluator_check(evaluator, err);
}

gpuq_status auditor_review(struct auditor *auditor, struct regions *regions,
                           const struct assessment *now, double tolerance, bool seems_converged,
                           uint64_t *suspects, gpuq_error *err)
{
    struct auditor *a = auditor;
    a->round++;
    *suspects = 0;
    bool has_grown =
        now->held >= FIRST_AUDIT_REGIONS && now->held >= AUDIT_GROWTH * a->audited_regions;
    bool is_adrift = a->round % ADRIFT_ROUNDS == 0 && now->error > now->size;
    bool may_be_noise =
        a->round == 2 && a->setup->analysis->integral->rounding.absolute != EXPR_NONE;
    bool is_of_all = may_be_noise || seems_converged || has_grown || is_adrift;
    bool is_vigilant = a->round_of_last_find && a->round <= a->round_of_last_find + VIGILANT_ROUNDS;
    if (!auditor_has_more_to_do(a, now) || !(is_of_all || is_vigilant))
        return GPUQ_OK;

    bool is_last = now->held > MOST_AUDIT_REGIONS / AUDIT_GROWTH;
    struct audit audit = {a, .tolerance = tolerance, .trusts_errors = seems_converged || !is_last,
                          .is_early =
                              !is_last && !is_adrift && now->error > FAR_FROM_DONE * tolerance};
    audit.is_of_rounding_alone = a->setup->analysis->integral->cost >= COSTLY_TO_AUDIT &&
                                 !seems_converged && !is_adrift && !is_vigilant;
    a->unseen = 0;
    gpuq_status status = regions_read(regions, !is_of_all, &audit.list, err);
    if (status == GPUQ_OK)
        status = search_list(&audit, now->held, err);
    if (status == GPUQ_OK && audit.finds > 0)
        status = regions_write(regions, audit.list, err);
    free(audit.list.data);
    if (is_of_all)
        a->audited_regions = now->held;
    if (audit.finds > 0)
        a->round_of_last_find = a->round;
    a->has_doubts = audit.finds > 0 || a->is_finding_mass || (a->has_doubts && !is_of_all);
    *suspects = audit.finds;
    return status;
}
