#include "daemon/engine/chores.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <utlist.h>

struct chores {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chore *waiting;
    bool closing;
    unsigned thread_count;
    pthread_t threads[];
};

/* NULL once the chores are closing. */
static struct chore *take_chore(struct chores *chores)
{
    pthread_mutex_lock(&chores->lock);
    while (!chores->closing && !chores->waiting)
        pthread_cond_wait(&chores->changed, &chores->lock);
    struct chore *chore = chores->closing ? NULL : chores->waiting;
    if (chore)
        DL_DELETE(chores->waiting, chore);
    pthread_mutex_unlock(&chores->lock);
    return chore;
}

static void *do_chores(void *chores)
{
    for (struct chore *chore; (chore = take_chore(chores));)
        chore->work(chore->argument);
    return NULL;
}

gpuq_status chores_create(unsigned threads, struct chores **out, gpuq_error *err)
{
    struct chores *chores = calloc(1, sizeof *chores + threads * sizeof chores->threads[0]);
    if (!chores)
        return error_no_memory(err, "background threads");
    chores->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    chores->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (; chores->thread_count < threads; chores->thread_count++) {
        int failure =
            pthread_create(&chores->threads[chores->thread_count], NULL, do_chores, chores);
        if (failure) {
            chores_destroy(chores);
            return error_errno(err, GPUQ_ERR_INTERNAL, failure, "cannot start a thread");
        }
    }
    *out = chores;
    return GPUQ_OK;
}

void chores_destroy(struct chores *chores)
{
    if (!chores)
        return;
    pthread_mutex_lock(&chores->lock);
    chores->closing = true;
    pthread_cond_broadcast(&chores->changed);
    pthread_mutex_unlock(&chores->lock);
    while (chores->thread_count)
        pthread_join(chores->threads[--chores->thread_count], NULL);
    free(chores);
}

void chores_add(struct chores *chores, struct chore *chore)
{
    pthread_mutex_lock(&chores->lock);
    DL_APPEND(chores->waiting, chore);
    pthread_cond_signal(&chores->changed);
    pthread_mutex_unlock(&chores->lock);
}
