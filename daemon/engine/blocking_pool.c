#include "daemon/engine/blocking_pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <utlist.h>

struct blocking_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct blocking_task *waiting;
    bool closing;
    unsigned thread_count;
    pthread_t threads[];
};

/* NULL once the pool is closing. */
static struct blocking_task *take_task(struct blocking_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing && !pool->waiting)
        pthread_cond_wait(&pool->changed, &pool->lock);
    struct blocking_task *task = pool->closing ? NULL : pool->waiting;
    if (task)
        DL_DELETE(pool->waiting, task);
    pthread_mutex_unlock(&pool->lock);
    return task;
}

static void *run_tasks(void *pool)
{
    for (struct blocking_task *task; (task = take_task(pool));)
        task->work(task->argument);
    return NULL;
}

gpuq_status blocking_pool_create(unsigned threads, struct blocking_pool **out, gpuq_error *err)
{
    struct blocking_pool *pool = calloc(1, sizeof *pool + threads * sizeof pool->threads[0]);
    if (!pool)
        return error_no_memory(err, "background threads");
    pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (; pool->thread_count < threads; pool->thread_count++) {
        int failure = pthread_create(&pool->threads[pool->thread_count], NULL, run_tasks, pool);
        if (failure) {
            blocking_pool_destroy(pool);
            return error_errno(err, GPUQ_ERR_INTERNAL, failure, "cannot start a thread");
        }
    }
    *out = pool;
    return GPUQ_OK;
}

void blocking_pool_destroy(struct blocking_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    while (pool->thread_count)
        pthread_join(pool->threads[--pool->thread_count], NULL);
    free(pool);
}

void blocking_pool_add(struct blocking_pool *pool, struct blocking_task *task)
{
    pthread_mutex_lock(&pool->lock);
    DL_APPEND(pool->waiting, task);
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}
