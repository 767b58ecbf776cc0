/* The daemon's command line. */
#ifndef GPUQ_SERVER_ARGUMENTS_H
#define GPUQ_SERVER_ARGUMENTS_H

#include "proto/common/error.h"

#include <stdbool.h>

enum action {
    ACTION_SERVE,
    ACTION_SUPERVISE,
    ACTION_PROBE,
    ACTION_TRY_DIRECT_PATH,
    ACTION_CHECK_CONFIG,
    ACTION_COUNT_GPUS,
    ACTION_VERSION,
    ACTION_HELP
};

/* What is not given is NULL or -1. */
struct arguments {
    enum action action;
    const char *config, *contact;
    const char *listen, *state_dir, *cache_dir, *backend;
    bool is_private;
    int contact_fd, exit_fd;
    const char *supervisor; /* the name of its socket */
    const char *try_gpus;   /* for ACTION_PROBE: those to open, as hexadecimal bits */
    const char *use_gpus;   /* such bits for each rank, with commas between; 0: any */
    bool trial_head_computes;

    /* For ACTION_SUPERVISE. */
    const char *workers, *hostfile, *mpirun;
    bool is_personal, is_batch;
    char **mpirun_options; /* NULL-terminated */
};

extern const char arguments_help[];

gpuq_status arguments_parse(int argc, char **argv, struct arguments *out, gpuq_error *err);

#endif
