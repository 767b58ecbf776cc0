#include "daemon/backend/cpu/thread_team.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* Kernels keep a team's shared memory on the stack. */
enum {
    STACK_BYTES = 8 << 20
};

struct thread_team {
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
    struct thread_team *team = argument;
    pthread_mutex_lock(&team->lock);
    while (!team->closing) {
        if (!team->open_places) {
            pthread_cond_wait(&team->work_offered, &team->lock);
            continue;
        }
        unsigned member = team->open_places--;
        team->working++;
        pthread_mutex_unlock(&team->lock);
        team->work(team->context, member);
        pthread_mutex_lock(&team->lock);
        team->open_places = 0; /* nothing is left to take */
        if (--team->working == 0)
            pthread_cond_signal(&team->all_back);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static int start_threads(struct thread_team *team, unsigned count)
{
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    failure = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (!failure && team->thread_count < count) {
        failure = pthread_create(&team->threads[team->thread_count], &attributes, serve, team);
        team->thread_count += !failure;
    }
    pthread_attr_destroy(&attributes);
    return failure;
}

gpuq_status thread_team_create(unsigned size, struct thread_team **out, gpuq_error *err)
{
    struct thread_team *team = calloc(1, sizeof *team + size * sizeof team->threads[0]);
    if (!team)
        return error_no_memory(err, "a worker's threads");
    team->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team->work_offered = team->all_back = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int failure = start_threads(team, size - 1);
    if (failure) {
        thread_team_destroy(team);
        return error_errno(err, GPUQ_ERR_INTERNAL, failure, "cannot start %u threads", size);
    }
    *out = team;
    return GPUQ_OK;
}

void thread_team_destroy(struct thread_team *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&team->lock);
    team->closing = true;
    pthread_cond_broadcast(&team->work_offered);
    pthread_mutex_unlock(&team->lock);
    for (unsigned i = 0; i < team->thread_count; i++)
        pthread_join(team->threads[i], NULL);
    free(team);
}

void thread_team_run(struct thread_team *team, unsigned wanted,
                     void (*work)(void *context, unsigned member), void *context)
{
    if (wanted <= 1) {
        work(context, 0);
        return;
    }
    pthread_mutex_lock(&team->lock);
    team->work = work;
    team->context = context;
    team->open_places = wanted - 1;
    pthread_cond_broadcast(&team->work_offered);
    pthread_mutex_unlock(&team->lock);

    work(context, 0);

    pthread_mutex_lock(&team->lock);
    team->open_places = 0;
    while (team->working)
        pthread_cond_wait(&team->all_back, &team->lock);
    pthread_mutex_unlock(&team->lock);
}
