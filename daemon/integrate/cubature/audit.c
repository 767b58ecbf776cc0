#include "daemon/integrate/cubature/audit.h"

#include "daemon/integrate/cubature/missed_mass.h"

#include <stdlib.h>

/* Tuned, for what an audit finds against what it costs. */
enum {
    FIRST_AUDIT_REGIONS = 1 << 10,
    USUAL_AUDIT_REGIONS = 1 << 12, /* beyond it, only if one has found something */
    MOST_AUDIT_REGIONS = 1 << 18,
    AUDIT_GROWTH = 4,
    ADRIFT_ROUNDS = 8,   /* between audits, while the error exceeds all that has been found */
    VIGILANT_ROUNDS = 3, /* after a find, in which the fresh regions are audited */
};

#define MOST_WORK 7e8 /* as the evaluator counts it */

struct auditor auditor_start(const struct setup *setup)
{
    bool is_crowded = setup->analysis->survey->is_crowded;
    return (struct auditor){
        .setup = setup, .round_of_last_find = is_crowded, .has_doubts = is_crowded};
}

bool auditor_has_more_to_do(const struct auditor *auditor, const struct assessment *now)
{
    return now->held <= MOST_AUDIT_REGIONS && auditor->work < MOST_WORK &&
           (auditor->round_of_last_find > 0 || auditor->audited_regions < USUAL_AUDIT_REGIONS);
}

static gpuq_status hunt_in(struct regions *regions, bool fresh_only,
                           struct missed_mass_search *hunt, gpuq_error *err)
{
    struct region_list list = {0};
    gpuq_status status = regions_read(regions, fresh_only, &list, err);
    if (status == GPUQ_OK)
        status = missed_mass_find(hunt, list, err);
    if (status == GPUQ_OK && hunt->suspects > 0)
        status = regions_write(regions, list, err);
    free(list.data);
    return status;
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
    bool is_of_all = seems_converged || has_grown || is_adrift;
    bool is_vigilant = a->round_of_last_find && a->round <= a->round_of_last_find + VIGILANT_ROUNDS;
    if (!auditor_has_more_to_do(a, now) || !(is_of_all || is_vigilant))
        return GPUQ_OK;

    struct missed_mass_search hunt = {a->setup->analysis, a->setup->rules.inset, tolerance, 0};
    const struct evaluator *evaluator = hunt.analysis->integral->evaluator;
    double work_before = evaluator->work;
    TRY(hunt_in(regions, !is_of_all, &hunt, err));
    a->work += evaluator->work - work_before;
    if (is_of_all)
        a->audited_regions = now->held;
    if (hunt.suspects > 0)
        a->round_of_last_find = a->round;
    a->has_doubts = hunt.suspects > 0 || (a->has_doubts && !is_of_all);
    *suspects = hunt.suspects;
    return GPUQ_OK;
}
