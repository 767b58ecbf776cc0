/* Patterned data through each kind of message, by the paths that jobs use. Other jobs run between
 * steps, so each time is the best of a few. */
#include "daemon/doctor/checks.h"
#include "daemon/doctor/pattern.cuh"
#include "proto/common/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRIES = 3,
    LATENCY_TRIES = 20,
    COPIED_WORDS = 1 << 22,
    BROADCAST_WORDS = 1 << 19,
    SUMMED_WORDS = 1 << 16,
};

static const double SLOW_STEP_SECONDS = 2e-3;

/* Sets *best, in seconds, to the shortest of `tries` runs of the call, or returns its failure. */
#define TIME_BEST(best, tries, call)                                                               \
    do {                                                                                           \
        *(best) = INFINITY;                                                                        \
        for (int attempt = 0; attempt < (tries); attempt++) {                                      \
            uint64_t start_ns = clock_now_ns();                                                    \
            TRY(call);                                                                             \
            *(best) = fmin(*(best), (double)(clock_now_ns() - start_ns) / (double)NS_PER_S);       \
        }                                                                                          \
    } while (0)

static double gigabytes_a_second(size_t words, double seconds)
{
    return (double)(words * sizeof(u64)) / 1e9 / seconds;
}

static void fill_pattern(u64 *words, size_t count, u64 sender)
{
    for (size_t place = 0; place < count; place++)
        words[place] = pattern_word(sender, place);
}

static gpuq_status check_pattern(const u64 *words, size_t count, u64 sender, gpuq_error *err)
{
    for (size_t place = 0; place < count; place++)
        if (words[place] != pattern_word(sender, place))
            return error_set(err, GPUQ_ERR_DEVICE, "word %zu of %zu arrived changed", place, count);
    return GPUQ_OK;
}

static gpuq_status echo(struct worker *worker, const void *request, size_t request_size,
                        void *reply, gpuq_error *err)
{
    (void)worker, (void)reply;
    return check_pattern(request, request_size / sizeof(u64), 0, err);
}

const struct worker_task doctor_echo_task = {echo, 0};

/* Runs a check that needs memory. */
static gpuq_status with_words(const struct examination *exam, size_t count,
                              gpuq_status (*check)(const struct examination *, u64 *, gpuq_error *),
                              gpuq_error *err)
{
    u64 *words = malloc(count * sizeof *words);
    if (!words)
        return error_no_memory(err, "a test pattern");
    gpuq_status status = check(exam, words, err);
    free(words);
    return status;
}

gpuq_status check_step(const struct examination *exam, gpuq_error *err)
{
    double seconds;
    TIME_BEST(&seconds, LATENCY_TRIES, pool_call(exam->job, &doctor_echo_task, NULL, 0, NULL, err));
    examination_note(exam,
                     seconds > SLOW_STEP_SECONDS
                         ? "give each rank a core (mpirun --bind-to none), and check the network"
                         : NULL,
                     "an empty broadcast and allreduce take %.1f us", 1e6 * seconds);
    return GPUQ_OK;
}

static gpuq_status broadcast_words(const struct examination *exam, u64 *words, gpuq_error *err)
{
    double seconds;
    fill_pattern(words, BROADCAST_WORDS, 0);
    TIME_BEST(
        &seconds, TRIES,
        pool_call(exam->job, &doctor_echo_task, words, BROADCAST_WORDS * sizeof *words, NULL, err));
    examination_note(exam, NULL, "a pattern reached every worker whole, at %.2f GB/s",
                     gigabytes_a_second(BROADCAST_WORDS, seconds));
    return GPUQ_OK;
}

gpuq_status check_broadcast(const struct examination *exam, gpuq_error *err)
{
    return with_words(exam, BROADCAST_WORDS, broadcast_words, err);
}

static gpuq_status sum_words(const struct examination *exam, u64 *words, gpuq_error *err)
{
    struct pattern_args args = {SUMMED_WORDS};
    struct launch launch = {.args = &args,
                            .args_size = sizeof args,
                            .tiles = exam->pool->workers,
                            .layout.sums = SUMMED_WORDS,
                            .words = words};
    TRY(pool_kernel(exam->job, &(struct kernel_recipe){.file = "daemon/doctor/pattern.cu"},
                    &launch.kernel, err));
    double seconds;
    TIME_BEST(&seconds, TRIES, pool_launch(exam->job, &launch, err));
    for (unsigned worker = 1; worker < exam->pool->workers; worker++) {
        for (size_t place = 0; place < SUMMED_WORDS; place++)
            words[place] -= pattern_word(worker, place);
        TRY(job_pause(exam->job, err));
    }
    TRY(check_pattern(words, SUMMED_WORDS, 0, err));
    examination_note(exam, NULL, "the workers' patterns were added rightly, at %.2f GB/s",
                     gigabytes_a_second(SUMMED_WORDS, seconds));
    return GPUQ_OK;
}

gpuq_status check_allreduce(const struct examination *exam, gpuq_error *err)
{
    return with_words(exam, SUMMED_WORDS, sum_words, err);
}

/* From the head to one worker's memory, from there to the next worker's, and back to the head. */
static gpuq_status pass_on(const struct examination *exam, struct buffer *buffer, unsigned worker,
                           u64 *words, gpuq_error *err)
{
    const size_t size = COPIED_WORDS * sizeof *words;
    struct place from = {buffer, worker, 0},
                 to = {buffer, (worker + 1) % exam->pool->workers, size};
    double latency, seconds;
    fill_pattern(words, COPIED_WORDS, worker);
    TRY(pool_write(exam->job, from, words, size, err));
    TIME_BEST(&latency, LATENCY_TRIES, pool_copy(exam->job, to, from, sizeof *words, err));
    TIME_BEST(&seconds, TRIES, pool_copy(exam->job, to, from, size, err));
    memset(words, 0, size);
    TRY(pool_read(exam->job, to, words, size, err));

    unsigned first = exam->pool->first_worker_rank;
    gpuq_status status = check_pattern(words, COPIED_WORDS, worker, err);
    if (status != GPUQ_OK)
        error_prefix(err, "from rank %u to rank %u, ", first + from.worker, first + to.worker);
    else if (from.worker == to.worker)
        examination_note(exam, NULL, "a pattern went to rank %u and came back whole", first);
    else
        examination_note(exam, NULL,
                         "rank %u to rank %u: a pattern arrived whole, at %.2f GB/s; a word takes "
                         "%.1f us",
                         first + from.worker, first + to.worker,
                         gigabytes_a_second(COPIED_WORDS, seconds), 1e6 * latency);
    return status;
}

static gpuq_status pass_around(const struct examination *exam, u64 *words, gpuq_error *err)
{
    struct buffer *buffer;
    TRY(pool_alloc_on(exam->job, POOL_ALL_WORKERS, 2 * COPIED_WORDS * sizeof *words, &buffer, err));
    /* A reused block could hold the pattern of an earlier check. */
    gpuq_status status = pool_zero(exam->job, buffer, err);
    for (unsigned worker = 0; status == GPUQ_OK && worker < exam->pool->workers; worker++)
        status = pass_on(exam, buffer, worker, words, err);
    pool_free(buffer);
    return status;
}

gpuq_status check_point_to_point(const struct examination *exam, gpuq_error *err)
{
    return with_words(exam, COPIED_WORDS, pass_around, err);
}
