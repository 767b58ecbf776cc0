/* Where the ranks are wanted and how mpirun is called: from the supervisor's options, the hostfile
 * and the options for mpirun. Those that place ranks are taken out, as the supervisor does that. */
#ifndef GPUQ_SUPERVISOR_LAUNCHER_H
#define GPUQ_SUPERVISOR_LAUNCHER_H

#include "daemon/server/arguments.h"
#include "proto/common/process.h"

#include <limits.h>

enum {
    HOST_NAME_CHARS = 256
};

struct listed_host {
    char name[HOST_NAME_CHARS];
    char attributes[HOST_NAME_CHARS]; /* the rest of its line, such as " port=2222" */
    bool is_counted;                  /* else it has a worker for each GPU, or one */
    unsigned count;                   /* of slots while the list is read, and then of workers */
};

struct launcher {
    char gpuqd[PATH_MAX];
    char *mpirun;
    struct process_launch options;
    struct listed_host *hosts; /* the first is this one */
    size_t host_count;
    bool has_host_list; /* else mpirun is given none either */
    bool head_computes;
    bool shares_gpus; /* a host may have more workers than GPUs */
};

/* Free it also after a failure. */
gpuq_status launcher_read(struct launcher *launcher, const struct arguments *arguments,
                          bool head_computes, gpuq_error *err);
void launcher_free(struct launcher *launcher);

/* A command of mpirun's, with the hostfile that it names, which is in memory. Start from {0}. */
struct mpirun_command {
    struct process_launch launch;
    struct text hostfile;
    unsigned ranks;
    int hostfile_fd;
    char hostfile_path[64], rank_count[16];
};

void mpirun_add_host(struct mpirun_command *command, const struct listed_host *host,
                     unsigned ranks);

/* After the hosts. The next word is the program's. */
gpuq_status mpirun_add_options(struct mpirun_command *command, const struct launcher *launcher,
                               gpuq_error *err);

/* Once mpirun has ended. It may then be used again. */
void mpirun_clear(struct mpirun_command *command);

#endif
