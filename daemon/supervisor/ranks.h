/* One launch of the ranks under mpirun, from its start until none of its processes is left here. */
#ifndef GPUQ_SUPERVISOR_RANKS_H
#define GPUQ_SUPERVISOR_RANKS_H

#include "daemon/supervisor/roster.h"

enum ranks_stage {
    RANKS_NONE,
    RANKS_STARTING,
    RANKS_SERVING,
    RANKS_LEAVING, /* they are stopping in good order */
    RANKS_DYING
};

/* What has become of a launch so far. */
struct ranks_story {
    bool was_ready, is_on_gpus, has_had_client;
    bool was_told_to_stop, is_restart;
    bool has_timed_out, has_lost_host; /* while starting */
    bool has_built;                    /* its interpreters, or has begun to */
    bool has_culprit;                  /* a worker or its host */
    bool is_logged;                    /* the head has logged the failure */
    gpuq_error failure;
    uint64_t began_ns, ready_ns;
};

/* Set the first three fields, and zero the rest. */
struct ranks {
    struct children *children;
    struct roster *roster;
    struct site *site;

    enum ranks_stage stage;
    struct ranks_story story;
    struct child mpirun;
    struct mpirun_command command;
    struct control_name name;
    int listener, link;
    pid_t head; /* 0 until it has called */
    uint64_t now_ns, deadline_ns;
    uint64_t heard_ns;    /* 0 until MPI has started */
    uint64_t aborted_ns;  /* when mpirun said that it ends the job; or 0 */
    bool trusts_mpirun;   /* on which rank was the first to end */
    struct text remarks;  /* of mpirun, that may say why they have ended */
    struct text segments; /* of their shared memory */
    struct text told;     /* the news that the head has */
};

/* As the roster has planned them. They must be ready within `limit_ns`. */
gpuq_status ranks_start(struct ranks *ranks, uint64_t now_ns, uint64_t limit_ns, gpuq_error *err);
void ranks_advance(struct ranks *ranks, uint64_t now_ns);

/* Does nothing if the head has this news already. */
void ranks_tell(struct ranks *ranks, const struct control_news *news, size_t size);
void ranks_signal_head(const struct ranks *ranks, int signal_number);

/* Has the head drain on this signal, or kills ranks that are not yet serving. */
void ranks_stop(struct ranks *ranks, int signal_number);
void ranks_free(struct ranks *ranks);

#endif
