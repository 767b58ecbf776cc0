/* Times whole calls through libgpuq. The first call is timed apart. CALLS more follow from each
 * client, which may be none, and must give its bits.
 *
 *   time_calls [OPTION...] CLIENTS CALLS REQUEST
 *
 * where REQUEST is one of
 *
 *   integrate FORMULA METHOD POINTS RTOL (VARIABLE LOWER UPPER)...     "-" reads the formula
 *   logarithm ...                    the same by --log
 *   vector ...                       the same of any shape; the value shown is the last component's
 *   reduce WHERE FORMULA...
 *   put NAME FILE                    raw doubles
 *
 *   --sweep FIRST:LAST:ITEMS         sweeps the parameter a
 *   --vary FIRST:LAST:CALLS          gives it a new value in each call of the one client; an upper
 *                                    limit of "a" is then sent as a number
 *   --rows N, --by KEY               reduces over n=1:N, and by a key
 *   --timeout SECONDS
 *   --save FILE                      all values of the first answer, or of the varied calls */
#include "timing.h"

#include <getopt.h>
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
    gpuq_integral *first_integral;
    gpuq_reduction *first_reduction;
    gpuq_sweep values_of_a;
    gpuq_parameter a;
    gpuq_range *varied_range;
    double *varied_answers;
    const char *save_path;
    pthread_barrier_t start;
    gpuq_integrate_options integrate;
    gpuq_reduce_options reduce;
    gpuq_put_options put;
} work;

static __attribute__((noreturn)) void fail_usage(void)
{
    fail("usage", "see the head of time_calls.c");
}

static void expect_met(gpuq_outcome outcome, const char *note)
{
    if (outcome != GPUQ_CONVERGED && outcome != GPUQ_FIXED)
        fail(gpuq_outcome_name(outcome), note);
}

static double call_integrate(gpuq_client *client)
{
    gpuq_integral *integral;
    gpuq_error err;
    if (gpuq_integrate(client, &work.integrate, &integral, &err) != GPUQ_OK)
        fail("integrate", err.message);
    expect_met(integral->outcome, integral->note);
    double value = integral->value;
    if (work.integrate.any_shape)
        value = integral->estimates->values[integral->items * integral->components - 1];
    else if (work.integrate.items)
        value = work.integrate.item_values[work.integrate.items / 2];
    if (work.first_integral)
        gpuq_free(integral);
    else
        work.first_integral = integral;
    return value;
}

static double call_reduce(gpuq_client *client)
{
    gpuq_reduction *reduction;
    gpuq_error err;
    if (gpuq_reduce(client, &work.reduce, &reduction, &err) != GPUQ_OK)
        fail("reduce", err.message);
    double value = reduction->results[0]->values[reduction->results[0]->count / 2];
    if (work.first_reduction)
        gpuq_free(reduction);
    else
        work.first_reduction = reduction;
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

static const char *read_formula(void)
{
    static char *line;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0)
        fail("standard input", "no formula");
    return line;
}

/* Returns the text of a limit that is not a number. */
static const char *read_limit(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return *end ? text : NULL;
}

static void plan_integral(int count, char **words)
{
    static gpuq_range ranges[MAX_RANGES];
    gpuq_integrate_options *options = &work.integrate;
    work.call = call_integrate;
    options->formula = strcmp(words[0], "-") == 0 ? read_formula() : words[0];
    options->method = GPUQ_METHOD_VEGAS;
    while (options->method != GPUQ_METHOD_AUTO &&
           strcmp(gpuq_method_name(options->method), words[1]) != 0)
        options->method--;
    options->points = count_of(words[2]);
    options->rtol = strtod(words[3], NULL);
    options->ranges = ranges;
    for (int at = 4; at + 2 < count && options->range_count < MAX_RANGES; at += 3) {
        gpuq_range *range = &ranges[options->range_count++];
        range->variable = words[at];
        range->lower_formula = read_limit(words[at + 1], &range->lower);
        range->upper_formula = read_limit(words[at + 2], &range->upper);
        if (work.varied_answers && strcmp(words[at + 2], "a") == 0) {
            range->upper_formula = NULL;
            work.varied_range = range;
        }
    }
    if (options->items && !options->any_shape) {
        options->item_values = allocate(options->items, sizeof(double));
        options->item_errors = allocate(options->items, sizeof(double));
        options->item_outcomes = allocate(options->items, 1);
    }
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
        work.integrate.log = is_log;
        work.integrate.any_shape = is_vector;
        plan_integral(count, words);
    } else if (strcmp(kind, "put") == 0 && count == 2) {
        plan_put(words);
    } else if (strcmp(kind, "reduce") == 0 && count >= 2) {
        work.call = call_reduce;
        work.reduce.where = words[0];
        work.reduce.formulas = (const char *const *)words + 1;
        work.reduce.formula_count = (size_t)count - 1;
    } else {
        fail_usage();
    }
}

/* Reads FIRST:LAST:COUNT, and returns the count. */
static size_t read_run(const char *text)
{
    char *end;
    work.values_of_a.first = strtod(text, &end);
    if (*end == ':')
        work.values_of_a.last = strtod(end + 1, &end);
    if (*end != ':')
        fail_usage();
    return count_of(end + 1);
}

static void read_option(int option, const char *value)
{
    static gpuq_range rows = {.variable = "n", .lower = 1};
    switch (option) {
    case 's':
        work.integrate.items = read_run(value);
        work.integrate.sweeps = &work.values_of_a;
        work.integrate.sweep_count = 1;
        break;
    case 'v':
        work.calls = read_run(value);
        work.varied_answers = allocate(work.calls, sizeof(double));
        work.integrate.parameters = &work.a;
        work.integrate.parameter_count = 1;
        break;
    case 'r':
        rows.upper = strtod(value, NULL);
        work.reduce.range = &rows;
        break;
    case 'b':
        work.reduce.by = value;
        break;
    case 't':
        work.integrate.timeout_ms = work.reduce.timeout_ms = 1000 * count_of(value);
        break;
    case 'o':
        work.save_path = value;
        break;
    default:
        fail_usage();
    }
}

/* Returns the number of clients. */
static size_t read_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"sweep", required_argument, NULL, 's'},
                                            {"vary", required_argument, NULL, 'v'},
                                            {"rows", required_argument, NULL, 'r'},
                                            {"by", required_argument, NULL, 'b'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"save", required_argument, NULL, 'o'},
                                            {0}};
    work.values_of_a.name = work.a.name = "a";
    work.integrate.size = sizeof work.integrate;
    work.reduce.size = sizeof work.reduce;
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;)
        read_option(option, optarg);
    char **words = argv + optind;
    if (argc - optind < 3)
        fail_usage();
    size_t clients = count_of(words[0]), calls = count_of(words[1]);
    if (!clients || (work.varied_answers && (clients != 1 || calls != work.calls)))
        fail_usage();
    work.calls = calls;
    plan(words[2], argc - optind - 3, words + 3);
    return clients;
}

static void expect_items_met(void)
{
    const uint8_t *outcomes =
        work.integrate.any_shape ? work.first_integral->outcomes : work.integrate.item_outcomes;
    for (size_t item = 0; item < work.integrate.items; item++)
        expect_met(outcomes[item], "an item of a sweep that claims to have missed none");
}

static void write_values(FILE *file, const double *values, size_t count)
{
    if (fwrite(values, sizeof *values, count, file) != count)
        fail(work.save_path, "cannot write");
}

static void save_values(void)
{
    FILE *file = fopen(work.save_path, "wb");
    if (!file)
        fail(work.save_path, "cannot open");
    const gpuq_integral *integral = work.first_integral;
    const gpuq_reduction *reduction = work.first_reduction;
    if (reduction) {
        for (size_t i = 0; i < reduction->count; i++)
            write_values(file, reduction->results[i]->values, reduction->results[i]->count);
    } else if (work.varied_answers) {
        write_values(file, work.varied_answers, work.calls);
    } else if (integral && work.integrate.any_shape) {
        write_values(file, integral->estimates->values,
                     integral->items * integral->components * (integral->is_complex ? 2 : 1));
    } else if (work.integrate.items) {
        write_values(file, work.integrate.item_values, work.integrate.items);
    } else {
        write_values(file, &work.first_answer, 1);
    }
    if (fclose(file) != 0)
        fail(work.save_path, "cannot write");
}

static gpuq_client *connect_client(void)
{
    gpuq_client *client;
    gpuq_error err;
    if (gpuq_connect(NULL, &client, &err) != GPUQ_OK)
        fail("connect", err.message);
    return client;
}

static void vary(size_t call)
{
    if (work.varied_answers)
        work.a.value = gpuq_sweep_value(&work.values_of_a, call, work.calls);
    if (work.varied_range)
        work.varied_range->upper = work.a.value;
}

static void *run_client(void *own_times)
{
    double *times = own_times;
    gpuq_client *client = connect_client();
    pthread_barrier_wait(&work.start);
    for (size_t i = 0; i < work.calls; i++) {
        vary(i);
        double start = now_seconds(), answer = work.call(client);
        times[i] = now_seconds() - start;
        if (work.varied_answers)
            work.varied_answers[i] = answer;
        else if (answer != work.first_answer)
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
    size_t clients = read_arguments(argc, argv);
    vary(0);
    gpuq_client *client = connect_client();
    double start = now_seconds();
    work.first_answer = work.call(client);
    double first_seconds = now_seconds() - start;
    gpuq_close(client);
    expect_items_met();
    printf("{\"value\": %.17g, \"evaluations\": %.0f, \"first\": %g", work.first_answer,
           work.first_integral ? (double)work.first_integral->evaluations : 0, first_seconds);

    size_t total = clients * work.calls;
    if (total) {
        double *times = allocate(total, sizeof *times);
        double seconds = run_clients(clients, times);
        printf(", \"p50\": %g, \"p99\": %g, \"rate\": %g", percentile(times, total, 50),
               percentile(times, total, 99), (double)total / seconds);
        free(times);
    }
    printf("}\n");
    if (work.save_path)
        save_values();
    gpuq_free(work.first_integral);
    gpuq_free(work.first_reduction);
    return 0;
}
