/* What a supervisor and its head say to each other, over a Unix socket with an abstract name. Each
 * end deals only with a process of its own user. */
#ifndef GPUQ_SERVER_CONTROL_H
#define GPUQ_SERVER_CONTROL_H

#include "daemon/server/site.h"

enum {
    CONTROL_VERSION = 1, /* the program may be replaced on disk while its supervisor runs */
    CONTROL_MAX_ABSENT = 256
};

/* The supervisor's first message. It carries the site's descriptors and the log's. */
struct control_handover {
    uint32_t version;
    bool head_computes;
    uint64_t restarts;
    struct address_text address;
    char owner_token[TOKEN_BYTES];
};

/* Its later ones, each cut off after its last host. */
struct control_news {
    bool wants_restart; /* at a moment when that harms nobody */
    struct absent_host absent[CONTROL_MAX_ABSENT];
};

enum control_event {
    CONTROL_ALIVE,
    CONTROL_READY,
    CONTROL_STOPPING,   /* it was told to, so the supervisor is to stop too */
    CONTROL_RESTARTING, /* as the supervisor wanted */
    CONTROL_BLAME,      /* for each rank at fault, before CONTROL_FAILED */
    CONTROL_FAILED,
    CONTROL_BUILDING /* the interpreters, which makes this start a long one */
};

/* The head's messages. */
struct control_report {
    enum control_event event;
    bool is_on_gpus, has_had_client;
    uint64_t engine_silence_ns;
    unsigned rank;
    gpuq_error failure;
};

struct control_name {
    char text[48];
};

/* The supervisor's descriptors never block. */
gpuq_status control_listen(struct control_name *name, int *fd, gpuq_error *err);

/* The next caller and its process, or -1. */
int control_accept(int listener, pid_t *pid);

gpuq_status control_hand_over(int fd, const struct control_handover *handover,
                              const struct site *site, gpuq_error *err);

/* The head's side of that. Its standard error becomes the supervisor's, so that its log depends
 * neither on mpirun's speed nor on its survival. */
gpuq_status control_take_over(const char *name, int *fd, struct control_handover *handover,
                              struct site *site, gpuq_error *err);

#endif
