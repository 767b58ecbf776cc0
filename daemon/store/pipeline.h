/* File work on threads that can be left behind, since a call into a file system may never return.
 *
 * Numbered pieces pass in order through a few stages, which overlap. Each stage has a thread, but
 * for one that the pipeline's owner may do itself: a job on the head, or a task on a worker. The
 * owner never blocks, and may end the pipeline at any time. Stages therefore touch only their
 * state, which the pipeline owns.
 *
 * Threads that are left behind count against their group, which runs only a few pipelines at once.
 * So a file that blocks takes bounded memory, and holds up no other group. */
#ifndef GPUQ_STORE_PIPELINE_H
#define GPUQ_STORE_PIPELINE_H

#include "daemon/engine/job.h"
#include "proto/common/clock.h"

enum {
    MAX_STAGES = 3
};

/* A stage that spends this long on one piece counts as stuck. */
#define STUCK_NS NS_PER_S

struct pipeline;

struct file_piece {
    struct pipeline *pipeline;
    void *state;
    uint64_t index;
    bool is_last;
    void *data; /* piece_bytes, shared by the stages in turn */
};

typedef gpuq_status stage_function(const struct file_piece *piece, gpuq_error *err);

struct pipeline_kind {
    const char *name; /* with the order's user, it names the group */
    unsigned stage_count;
    stage_function *stages[MAX_STAGES]; /* NULL: the owner's */
    void (*release)(void *state);       /* it may block, if any stage has run */
};

struct pipeline_order {
    const struct pipeline_kind *kind;
    const char *user;
    void *state;
    uint64_t pieces;
    size_t piece_bytes;
    const char *file; /* where one file might take all of a group's room; or NULL */
};

enum pipeline_room {
    ROOM_FREE,
    ROOM_TAKEN,
    ROOM_STUCK, /* taken by pipelines that are stuck, and were left behind */
};

/* Only one thread of a process starts pipelines, so free room stays free. */
enum pipeline_room pipeline_room(const struct pipeline_order *order);

/* Takes the state over, also on failure; a NULL state means that memory ran out. */
gpuq_status pipeline_start(const struct pipeline_order *order, struct pipeline **out,
                           gpuq_error *err);

/* Takes NULL. The state is released once the stages under way have returned. */
void pipeline_end(struct pipeline *pipeline);

struct pipeline_news {
    uint64_t done; /* the pieces that have passed every stage: the owner may read their results */
    bool is_finished;
    bool is_stuck;
    bool has_piece; /* for the owner's stage, until pipeline_pass */
    struct file_piece piece;
};

/* Waits at most `wait_ns` for a piece or the finish. Fails as the first stage to fail did. */
gpuq_status pipeline_poll(struct pipeline *pipeline, uint64_t wait_ns, struct pipeline_news *news,
                          gpuq_error *err);
void pipeline_pass(struct pipeline *pipeline);

/* Gives pipelines that have been ended a moment to finish, before the process exits under them. */
void pipelines_settle(void);

/* ---- For stages ---- */

/* For a pipeline over many files: notes which one this piece touches. Returns false, and the stage
 * should pass it over, if another of the group is stuck on it. */
bool piece_claim_file(const struct file_piece *piece, const char *file);

/* Sleeps, and returns whether the pipeline is still wanted. */
bool piece_sleep(const struct file_piece *piece, uint64_t ns);

/* Opens a file to read, and waits out another program's lease on it. No FIFO holds it up. */
gpuq_status piece_open_file(const struct file_piece *piece, int directory, const char *file,
                            int *fd, gpuq_error *err);

/* ---- For jobs ---- */

/* A job's waits for work that it must keep asking about. */
struct polling {
    uint64_t idle_ns;  /* slept since the last progress: set it to 0 at each */
    int64_t budget_ns; /* less each sleep, for a job that will give up */
};

#define ENDLESS_POLLING ((struct polling){.budget_ns = INT64_MAX / 2}) /* with room for credit */

/* Sleeps for a share of the idle time. */
gpuq_status polling_sleep(struct job *job, struct polling *polling, gpuq_error *err);

/* Notes that so many files were checked. Each adds to the budget, which is for the slow ones. */
void polling_credit(struct polling *polling, uint64_t files);

/* pipeline_start, once the group has room and the job's user has the memory. It fails if the group
 * is stuck. */
gpuq_status pipeline_open(struct job *job, const struct pipeline_order *order,
                          struct pipeline **out, gpuq_error *err);

/* Sleeps until there is a piece for the job, or the pipeline is finished. */
gpuq_status pipeline_await(struct job *job, struct pipeline *pipeline, struct pipeline_news *news,
                           gpuq_error *err);

/* For one whose pieces are files, and need no job: sleeps until it is finished or stuck, or the
 * budget is spent. */
gpuq_status pipeline_follow(struct job *job, struct pipeline *pipeline, struct polling *polling,
                            struct pipeline_news *news, gpuq_error *err);

#endif
