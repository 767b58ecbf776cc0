/* The regions of one integral, held by one worker while there are few, and then by all. A round is
 * regions_evaluate, then regions_propose, as often as need be, and regions_accept. */
#ifndef GPUQ_INTEGRATE_CUBATURE_REGIONS_H
#define GPUQ_INTEGRATE_CUBATURE_REGIONS_H

#include "daemon/integrate/analysis/box.h"
#include "daemon/integrate/cubature/rules.h"

#define CUBATURE_NODE_COST 20 /* in additions, beside the formula */

/* From this cost on, the host's audits take far longer than the rules, and are cut short. Tuned. */
#define COSTLY_TO_AUDIT 2000

struct regions;

/* Regions in the head's memory, laid out as on a device. */
struct region_list {
    void *data;
    size_t count;
    unsigned summands; /* for which each has room */
    bool is_fresh_only;
};

struct assessment {
    double value, error, size; /* of all regions, the retired ones too */
    double retired_error;
    uint64_t evaluations; /* in this round */
    uint64_t held;
    struct assess_words words;
    struct summand_share summands[MOST_SUMMED]; /* of which none may have been retired */
};

struct proposal {
    uint64_t fresh, evaluations;
};

/* Destroy them even if it fails. The rules must outlive them. */
gpuq_status regions_create(struct job *job, const struct box *box, const struct rule_choice *rules,
                           struct regions **out, gpuq_error *err);
void regions_destroy(struct regions *regions);

/* Forgets all regions, and deals these out as fresh ones. */
gpuq_status regions_seed(struct regions *regions, struct region_list list, gpuq_error *err);

gpuq_status regions_evaluate(struct regions *regions, const struct cubature_rule_args *rule,
                             struct assessment *assessment, gpuq_error *err);

/* Runs cubature_check.cuh on all that are held, once between two generations, and counts those that
 * fail. The next generation halves them. */
gpuq_status regions_check(struct regions *regions, struct cubature_rule_args check,
                          uint64_t *failures, gpuq_error *err);

/* Works out the next generation, and leaves the present one as it is. */
gpuq_status regions_propose(struct regions *regions, const struct refinement *refinement,
                            struct proposal *proposal, gpuq_error *err);

/* Makes the last proposal the present generation, with its fresh regions spread evenly. */
gpuq_status regions_accept(struct regions *regions, gpuq_error *err);

/* Finds a region by the assessment's nonfinite_key or worst_key. */
gpuq_status regions_locate(struct regions *regions, u64 key, bool is_nonfinite_key,
                           struct any_region *found, gpuq_error *err);

/* Copies all that are held, or the fresh ones, in no promised order. The caller frees the data. */
gpuq_status regions_read(struct regions *regions, bool fresh_only, struct region_list *list,
                         gpuq_error *err);

/* Puts back what regions_read gave, changed in place. */
gpuq_status regions_write(struct regions *regions, struct region_list list, gpuq_error *err);

#endif
