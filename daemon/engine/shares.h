/* Fair turns: between users, then between one user's connections, then between one connection's
 * jobs. At each level the one that has had the least time goes next (weighted fair queueing).
 * A newcomer starts a little behind the others, so a small job does not wait out a round of long
 * ones; and the level's clock moves on with a newcomer's turn, so a stream of them starves nobody.
 */
#ifndef GPUQ_ENGINE_SHARES_H
#define GPUQ_ENGINE_SHARES_H

#include "daemon/engine/job.h"

struct share {
    struct share *parent;
    int64_t served_ns; /* on its parent's clock */
    int64_t clock_ns;  /* where the least served of its children stands */
    unsigned children;
    unsigned queued; /* the scheduler's count of a connection's children that may not start yet */
    bool is_newcomer;
};

struct group;

/* Start from head_start_ns and zeros. */
struct shares {
    int64_t head_start_ns;
    struct share root;
    struct group *users, *connections;
};

/* Places a job's share under its connection, which is its `parent` from then on. */
gpuq_status shares_join(struct shares *shares, const struct caller *caller, struct share *job,
                        gpuq_error *err);
void shares_leave(struct shares *shares, struct share *job);

/* Call it when a job becomes ready: time spent asleep earns no more than the head start. */
void shares_catch_up(const struct shares *shares, struct share *job);

void shares_charge(struct share *job, uint64_t turn_ns);
bool shares_precedes(const struct share *job, const struct share *other);

#endif
