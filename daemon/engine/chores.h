/* Threads for work that blocks, so that the engine's thread never does. */
#ifndef GPUQ_ENGINE_CHORES_H
#define GPUQ_ENGINE_CHORES_H

#include "proto/error.h"

/* The caller's memory. It is not touched once `work` has started. */
struct chore {
    void (*work)(void *argument);
    void *argument;
    struct chore *prev, *next;
};

struct chores;

gpuq_status chores_create(unsigned threads, struct chores **out, gpuq_error *err);

/* Waits for the chores under way, and drops the rest. */
void chores_destroy(struct chores *chores);

/* They start in the order given. */
void chores_add(struct chores *chores, struct chore *chore);

#endif
