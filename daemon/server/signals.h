/* The signals that the daemon answers. mpirun may forward them to every rank, so every rank catches
 * them, from before MPI starts; only the head acts. */
#ifndef GPUQ_SERVER_SIGNALS_H
#define GPUQ_SERVER_SIGNALS_H

#include "proto/common/error.h"

enum signal_wish {
    SIGNAL_DRAIN = 1,     /* SIGUSR1 */
    SIGNAL_TERMINATE = 2, /* SIGTERM, SIGINT, SIGHUP */
    SIGNAL_RELOAD = 4,    /* SIGUSR2 */
    SIGNAL_TEARDOWN = 8   /* with SIGNAL_TERMINATE: it may come of the launcher, or of its death */
};

/* Call it before starting a thread. It blocks the signals, since a library that is loaded later may
 * replace a handler. */
gpuq_status signals_catch(gpuq_error *err);

/* Readable while there are wishes to take. */
int signals_fd(void);
unsigned signals_take(void);

#endif
