#include "daemon/backend/cpu/crew.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* Kernels keep a team's shared memory on the stack. */
enum {
    STACK_BYTES = 8 << 20
};

struct crew {
    pthread_mutex_t lock;
    pthread_cond_t work_offered, all_back;
    void (*work)(void *context, unsigned member);
    void *context;
    unsigned open_places; /* also the member number of the next thread to join */
    unsigned working;
    bool closing;
    unsigned thread_count;
    pthread_t threads[];
};

static void *serve(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    while (!crew->closing) {
        if (!crew->open_places) {
            pthread_cond_wait(&crew->work_offered, &crew->lock);
            continue;
        }
        unsigned member = crew->open_places--;
        crew->working++;
        pthread_mutex_unlock(&crew->lock);
        crew->work(crew->context, member);
        pthread_mutex_lock(&crew->lock);
        crew->open_places = 0; /* nothing is left to take */
        if (--crew->working == 0)
            pthread_cond_signal(&crew->all_back);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static int start_threads(struct crew *crew, unsigned count)
{
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    failure = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (!failure && crew->thread_count < count) {
        failure = pthread_create(&crew->threads[crew->thread_count], &attributes, serve, crew);
        crew->thread_count += !failure;
    }
    pthread_attr_destroy(&attributes);
    return failure;
}

gpuq_status crew_create(unsigned size, struct crew **out, gpuq_error *err)
{
    struct crew *crew = calloc(1, sizeof *crew + size * sizeof crew->threads[0]);
    if (!crew)
        return error_no_memory(err, "a worker's threads");
    crew->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    crew->work_offered = crew->all_back = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int failure = start_threads(crew, size - 1);
    if (failure) {
        crew_destroy(crew);
        return error_errno(err, GPUQ_ERR_INTERNAL, failure, "cannot start %u threads", size);
    }
    *out = crew;
    return GPUQ_OK;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    pthread_cond_broadcast(&crew->work_offered);
    pthread_mutex_unlock(&crew->lock);
    for (unsigned i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew);
}

void crew_run(struct crew *crew, unsigned wanted, void (*work)(void *context, unsigned member),
              void *context)
{
    if (wanted <= 1) {
        work(context, 0);
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->work = work;
    crew->context = context;
    crew->open_places = wanted - 1;
    pthread_cond_broadcast(&crew->work_offered);
    pthread_mutex_unlock(&crew->lock);

    work(context, 0);

    pthread_mutex_lock(&crew->lock);
    crew->open_places = 0;
    while (crew->working)
        pthread_cond_wait(&crew->all_back, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
