/* Times whole calls through libgpuq. The first call, which may compile, is timed apart, and every
 * later one must give its bits.
 *
 *   time_calls CLIENTS CALLS integrate FORMULA METHOD POINTS RTOL (VARIABLE LOWER UPPER)...
 *                                     or `logarithm`; or `vector`, which gives the last component
 *   time_calls 1 CALLS sweep FORMULA LOWER UPPER FIRST LAST ITEMS OUTPUT     over x, sweeping a
 *   time_calls CLIENTS CALLS reduce WHERE FORMULA...
 *   time_calls 1 CALLS put NAME FILE                                         raw doubles */
#include "timing.h"

#include <gpuq.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

enum {
    MAX_RANGES = 128
};

static struct {
    double (*call)(gpuq_client *client); /* returns something that depends on the answer */
    size_t calls;
    double first_answer;
    _Atomic uint64_t evaluations;
    pthread_barrier_t start;
    gpuq_integrate_options integrate;
    gpuq_reduce_options reduce;
    gpuq_put_options put;
} work;

static double call_integrate(gpuq_client *client)
{
    gpuq_integral *integral;
    gpuq_error err;
    if (gpuq_integrate(client, &work.integrate, &integral, &err) != GPUQ_OK)
        fail("integrate", err.message);
    if (integral->outcome != GPUQ_CONVERGED && integral->outcome != GPUQ_FIXED)
        fail("integrate", gpuq_outcome_name(integral->outcome));
    double value = work.integrate.items ? work.integrate.item_values[work.integrate.items / 2]
                                        : integral->value;
    if (integral->is_vector)
        value = integral->estimates->values[integral->components - 1];
    work.evaluations = integral->evaluations;
    gpuq_free(integral);
    return value;
}

static double call_reduce(gpuq_client *client)
{
    gpuq_reduction *reduction;
    gpuq_error err;
    if (gpuq_reduce(client, &work.reduce, &reduction, &err) != GPUQ_OK)
        fail("reduce", err.message);
    double value = reduction->results[0]->values[reduction->results[0]->count / 2];
    gpuq_free(reduction);
    return value;
}

static double call_put(gpuq_client *client)
{
    gpuq_array *array;
    gpuq_error err;
    if (gpuq_put(client, &work.put, &array, &err) != GPUQ_OK)
        fail("put", err.message);
    double elements = (double)array->elements;
    gpuq_free(array);
    return elements;
}

static size_t count_of(const char *text)
{
    return (size_t)strtod(text, NULL);
}

static void plan_integral(int count, char **words)
{
    static gpuq_range ranges[MAX_RANGES];
    gpuq_method method = GPUQ_METHOD_VEGAS;
    while (method != GPUQ_METHOD_AUTO && strcmp(gpuq_method_name(method), words[1]) != 0)
        method--;
    size_t range_count = 0;
    for (int at = 4; at + 2 < count && range_count < MAX_RANGES; at += 3)
        ranges[range_count++] = (gpuq_range){.variable = words[at],
                                             .lower = strtod(words[at + 1], NULL),
                                             .upper = strtod(words[at + 2], NULL)};
    work.call = call_integrate;
    work.integrate =
        (gpuq_integrate_options)GPUQ_INTEGRATE_OPTIONS(.formula = words[0], .method = method,
                                                       .points = count_of(words[2]),
                                                       .rtol = strtod(words[3], NULL),
                                                       .ranges = ranges,
                                                       .range_count = range_count);
}

static void plan_sweep(char **words)
{
    static gpuq_range range;
    static gpuq_sweep sweep;
    range = (gpuq_range){"x", strtod(words[1], NULL), strtod(words[2], NULL), NULL, NULL};
    sweep = (gpuq_sweep){"a", strtod(words[3], NULL), strtod(words[4], NULL), NULL};
    size_t items = count_of(words[5]);
    work.call = call_integrate;
    work.integrate = (gpuq_integrate_options)GPUQ_INTEGRATE_OPTIONS(
            .formula = words[0], .ranges = &range, .range_count = 1, .sweeps = &sweep,
            .sweep_count = 1, .items = items, .item_values = allocate(items, sizeof(double)),
            .item_errors = allocate(items, sizeof(double)), .item_outcomes = allocate(items, 1));
}

static void save_sweep(const char *path)
{
    FILE *file = fopen(path, "wb");
    size_t items = work.integrate.items;
    if (!file || fwrite(work.integrate.item_values, sizeof(double), items, file) != items ||
        fclose(file) != 0)
        fail(path, "cannot write");
}

static void plan_put(char **words)
{
    static uint64_t count;
    FILE *file = fopen(words[1], "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size < 0 || fseek(file, 0, SEEK_SET) != 0)
        fail(words[1], "cannot open");
    count = (uint64_t)size / sizeof(double);
    double *data = allocate(count, sizeof *data);
    if (fread(data, sizeof *data, count, file) != count || fclose(file) != 0)
        fail(words[1], "cannot read");
    work.call = call_put;
    work.put = (gpuq_put_options)GPUQ_PUT_OPTIONS(.name = words[0], .lifetime = GPUQ_IN_MEMORY,
                                                  .dims = 1, .shape = &count, .data = data);
}

static void plan(const char *kind, int count, char **words)
{
    bool is_log = strcmp(kind, "logarithm") == 0, is_vector = strcmp(kind, "vector") == 0;
    if ((strcmp(kind, "integrate") == 0 || is_log || is_vector) && count >= 7) {
        plan_integral(count, words);
        work.integrate.log = is_log;
        work.integrate.any_shape = is_vector;
    } else if (strcmp(kind, "sweep") == 0 && count == 7) {
        plan_sweep(words);
    } else if (strcmp(kind, "put") == 0 && count == 2) {
        plan_put(words);
    } else if (strcmp(kind, "reduce") == 0 && count >= 2) {
        work.call = call_reduce;
        work.reduce =
            (gpuq_reduce_options)GPUQ_REDUCE_OPTIONS(.where = words[0],
                                                     .formulas = (const char *const *)words + 1,
                                                     .formula_count = (size_t)count - 1);
    } else {
        fail("usage", "see the head of time_calls.c");
    }
}

static gpuq_client *connect_client(void)
{
    gpuq_client *client;
    gpuq_error err;
    if (gpuq_connect(NULL, &client, &err) != GPUQ_OK)
        fail("connect", err.message);
    return client;
}

static void *run_client(void *own_times)
{
    double *times = own_times;
    gpuq_client *client = connect_client();
    pthread_barrier_wait(&work.start);
    for (size_t i = 0; i < work.calls; i++) {
        double start = now_seconds(), answer = work.call(client);
        times[i] = now_seconds() - start;
        if (answer != work.first_answer)
            fail("a repeated call", "it gave other bits");
    }
    gpuq_close(client);
    return NULL;
}

/* Returns the time that all their calls took. */
static double run_clients(size_t clients, double *times)
{
    pthread_t *threads = allocate(clients, sizeof *threads);
    if (pthread_barrier_init(&work.start, NULL, (unsigned)clients + 1) != 0)
        fail("pthread_barrier_init", "failed");
    for (size_t i = 0; i < clients; i++)
        if (pthread_create(&threads[i], NULL, run_client, times + i * work.calls) != 0)
            fail("pthread_create", "failed");
    pthread_barrier_wait(&work.start);
    double start = now_seconds();
    for (size_t i = 0; i < clients; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return now_seconds() - start;
}

int main(int argc, char **argv)
{
    if (argc < 4 || !count_of(argv[1]) || !count_of(argv[2]))
        fail("usage", "see the head of time_calls.c");
    size_t clients = count_of(argv[1]);
    work.calls = count_of(argv[2]);
    plan(argv[3], argc - 4, argv + 4);

    gpuq_client *client = connect_client();
    double start = now_seconds();
    work.first_answer = work.call(client);
    double first_seconds = now_seconds() - start;
    gpuq_close(client);

    size_t total = clients * work.calls;
    double *times = allocate(total, sizeof *times);
    double seconds = run_clients(clients, times);
    if (work.integrate.items)
        save_sweep(argv[argc - 1]);
    printf("{\"value\": %.17g, \"first\": %g, \"p50\": %g, \"p99\": %g, \"rate\": %g, "
           "\"evaluations\": %.0f}\n",
           work.first_answer, first_seconds, percentile(times, total, 50),
           percentile(times, total, 99), (double)total / seconds, (double)work.evaluations);
    free(times);
    return 0;
}
