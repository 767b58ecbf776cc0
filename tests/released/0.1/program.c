/* A user of libgpuq 0.1. It takes the path of gpuqd, a config for a private daemon, and the
 * absolute path of the current directory, which the daemon of $GPUQ_HOME has in its data_dirs. */
#include <gpuq.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == GPUQ_OK)
#define FAILS(call, code) CHECK((call) == (code) && err.status == (code) && err.message[0])
#define SAME(a, b) (strcmp((a), (b)) == 0)

static gpuq_client *client;
static gpuq_error err;

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "program.c:%d: %s\nlast error: %s\n", line, text, err.message);
    exit(1);
}

static bool near(double value, double exact, double rtol)
{
    return fabs(value - exact) <= rtol * fabs(exact);
}

/* ---- Integrals ---- */

static const gpuq_range ranges[] = {{"x", 0, 1, NULL, NULL}, {"y", 0, 0, "0", "x"}};
static const gpuq_parameter a_is_5 = {"a", 5};

/* The integral is a/5. */
#define QUARTIC(...)                                                                               \
    GPUQ_INTEGRATE_OPTIONS(.formula = "a*x^4", .ranges = ranges, .range_count = 1, __VA_ARGS__)
#define UNIT(...) QUARTIC(.parameters = &a_is_5, .parameter_count = 1, __VA_ARGS__)
#define ENDLESS(...) UNIT(.method = GPUQ_METHOD_MIDPOINT, .points = 1000000000000000, __VA_ARGS__)

static void fixed_rules(void)
{
    const gpuq_method rules[] = {GPUQ_METHOD_MIDPOINT, GPUQ_METHOD_TRAPEZOID, GPUQ_METHOD_SIMPSON,
                                 GPUQ_METHOD_GAUSS};
    const double on_two_points[] = {41. / 256, 9. / 32, 5. / 24, 7. / 36};
    for (size_t i = 0; i < 4; i++) {
        gpuq_integrate_options options = UNIT(.method = rules[i], .points = 2, .per_worker = 1);
        gpuq_integral *r;
        OK(gpuq_integrate(client, &options, &r, &err));
        CHECK(near(r->value, 5 * on_two_points[i], 1e-14) && isnan(r->error));
        CHECK(r->outcome == GPUQ_FIXED && r->method == rules[i]);
        CHECK(r->workers == 2 && r->per_worker_count == 2 && r->backend[0] && r->seconds > 0);
        CHECK(near(r->per_worker[0] + r->per_worker[1], r->value, 1e-14));
        gpuq_free(r);
    }
}

static void tolerances(void)
{
    const gpuq_method methods[] = {GPUQ_METHOD_AUTO, GPUQ_METHOD_CUBATURE, GPUQ_METHOD_QMC,
                                   GPUQ_METHOD_VEGAS};
    gpuq_integral *r;
    for (size_t i = 0; i < 4; i++) {
        gpuq_integrate_options triangle = UNIT(.method = methods[i], .rtol = 1e-3, .seed = 7);
        triangle.range_count = 2;
        OK(gpuq_integrate(client, &triangle, &r, &err));
        /* The error of a sampled estimate is no bound. */
        CHECK(r->outcome == GPUQ_CONVERGED && near(r->value, 5. / 6, 1e-2));
        CHECK(r->error <= 1e-3 && r->evaluations > 0 && (i == 0 || r->method == methods[i]));
        gpuq_free(r);
    }

    gpuq_breaks half = {"x", 1, (double[]){0.5}, NULL};
    gpuq_integrate_options options = UNIT(.method = GPUQ_METHOD_ADAPTIVE, .rtol = GPUQ_NO_RTOL,
                                          .atol = 1e-9, .breaks = &half, .breaks_count = 1);
    OK(gpuq_integrate(client, &options, &r, &err));
    CHECK(r->outcome == GPUQ_CONVERGED && near(r->value, 1, 1e-9) && r->error <= 1e-9);
    gpuq_free(r);

    gpuq_integrate_options starved =
        UNIT(.method = GPUQ_METHOD_VEGAS, .rtol = 1e-13, .max_evaluations = 100000);
    starved.range_count = 2;
    OK(gpuq_integrate(client, &starved, &r, &err));
    CHECK(r->outcome == GPUQ_MAX_EVALS && r->note[0] && near(r->value, 5. / 6, 0.1));
    gpuq_free(r);
}

static void sweeps(void)
{
    const gpuq_sweep kinds[] = {{"a", 5, 15, NULL}, {"a", 0, 0, (double[]){5, 10, 15}}};
    for (size_t k = 0; k < 2; k++) {
        double values[3], errors[3];
        uint8_t outcomes[3];
        gpuq_integrate_options options =
            QUARTIC(.sweeps = &kinds[k], .sweep_count = 1, .items = 3, .item_values = values,
                    .item_errors = errors, .item_outcomes = outcomes);
        gpuq_integral *r;
        OK(gpuq_integrate(client, &options, &r, &err));
        CHECK(r->outcome == GPUQ_CONVERGED && r->missed_items == 0 && isnan(r->value));
        for (size_t i = 0; i < 3; i++) {
            CHECK(near(values[i], gpuq_sweep_value(&kinds[k], i, 3) / 5, 1e-10));
            CHECK(near(values[i], i + 1., 1e-10) && errors[i] < 1e-9);
            CHECK(outcomes[i] == GPUQ_CONVERGED);
        }
        gpuq_free(r);
    }
}

/* ---- Arrays and reductions ---- */

static const int64_t matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};

static gpuq_status read_matrix(void *context, void *buffer, size_t capacity, size_t *size,
                               gpuq_error *failure)
{
    (void)failure;
    CHECK(capacity == sizeof matrix);
    memcpy(buffer, context, *size = capacity);
    return GPUQ_OK;
}

static gpuq_status compare_matrix(void *context, const void *data, size_t size, gpuq_error *failure)
{
    (void)failure;
    size_t *at = context;
    CHECK(*at + size <= sizeof matrix && memcmp(data, (const char *)matrix + *at, size) == 0);
    *at += size;
    return GPUQ_OK;
}

static void arrays(void)
{
    gpuq_array *array;
    gpuq_put_options put = GPUQ_PUT_OPTIONS(.name = "m", .dtype = GPUQ_INT64, .dims = 2,
                                            .shape = (uint64_t[]){2, 3}, .data = matrix);
    OK(gpuq_put(client, &put, &array, &err));
    CHECK(SAME(array->name, "m") && array->lifetime == GPUQ_STORED && !array->shared);
    CHECK(array->dims == 2 && array->shape[1] == 3 && array->elements == 6 && array->bytes == 48);
    gpuq_free(array);

    put.data = NULL;
    put.read = read_matrix;
    put.read_context = (void *)matrix;
    put.lifetime = GPUQ_IN_MEMORY;
    put.shared = 1;
    OK(gpuq_put(client, &put, NULL, &err));

    gpuq_array_list *list;
    OK(gpuq_list_arrays(client, &list, &err));
    CHECK(list->count == 1 && list->arrays[0]->dtype == GPUQ_INT64 && list->arrays[0]->shared);
    CHECK(list->arrays[0]->lifetime == GPUQ_IN_MEMORY && !list->arrays[0]->problem[0]);
    gpuq_free(list);

    int64_t copy[6];
    size_t written = 0;
    gpuq_get_options allocated = GPUQ_GET_OPTIONS(.name = "m"),
                     buffered = GPUQ_GET_OPTIONS(.name = "m", .buffer = copy, .capacity_bytes = 48),
                     streamed = GPUQ_GET_OPTIONS(.name = "m", .write = compare_matrix,
                                                 .write_context = &written);
    OK(gpuq_get(client, &allocated, &array, &err));
    OK(gpuq_get(client, &buffered, NULL, &err));
    OK(gpuq_get(client, &streamed, NULL, &err));
    CHECK(memcmp(array->data, matrix, 48) == 0 && memcmp(copy, matrix, 48) == 0 && written == 48);
    gpuq_free(array);
    buffered.capacity_bytes = 47;
    FAILS(gpuq_get(client, &buffered, NULL, &err), GPUQ_ERR_LIMIT);

    gpuq_eval_options eval =
        GPUQ_EVAL_OPTIONS(.name = "fives", .formula = "a*n", .dtype = GPUQ_FLOAT32,
                          .range = &(gpuq_range){"n", 1, 3, NULL, NULL}, .parameters = &a_is_5,
                          .parameter_count = 1);
    OK(gpuq_eval(client, &eval, NULL, &err));
    allocated.name = "fives";
    OK(gpuq_get(client, &allocated, &array, &err));
    CHECK(array->bytes == 12 && memcmp(array->data, (float[]){5, 10, 15}, 12) == 0);
    gpuq_free(array);
    OK(gpuq_remove(client, "fives", &err));
    FAILS(gpuq_remove(client, "fives", &err), GPUQ_ERR_NOT_FOUND);
}

static void reductions(void)
{
    const char *formulas[] = {"sum(m)", "mean(m)", "sum(m)*10000000000000000000", "hist(m,2,4,2)"};
    gpuq_reduce_options options = GPUQ_REDUCE_OPTIONS(.formulas = formulas, .formula_count = 4);
    gpuq_reduction *r;
    OK(gpuq_reduce(client, &options, &r, &err));
    CHECK(r->count == 4 && r->workers == 2 && r->backend[0] && r->seconds > 0);
    const gpuq_result *sum = r->results[0], *mean = r->results[1], *hist = r->results[3];
    CHECK(sum->kind == GPUQ_SCALAR && sum->is_integer && sum->integers[0] == 21);
    CHECK(!mean->is_integer && mean->count == 1 && mean->value == 3.5 && mean->values[0] == 3.5);
    CHECK(!r->results[2]->integers && SAME(r->results[2]->digits[0], "210000000000000000000"));
    CHECK(hist->kind == GPUQ_HISTOGRAM && hist->count == 2 && hist->edges[2] == 4);
    CHECK(hist->values[1] == 2 && hist->below == 1 && hist->above == 2 && hist->nans == 0);
    gpuq_free(r);

    options = (gpuq_reduce_options)GPUQ_REDUCE_OPTIONS(.formulas = formulas, .formula_count = 1,
                                                       .has_axis = 1, .axis = -1);
    OK(gpuq_reduce(client, &options, &r, &err));
    sum = r->results[0];
    CHECK(sum->kind == GPUQ_SHAPED && sum->dims == 1 && sum->shape[0] == 2);
    CHECK(sum->integers[0] == 6 && sum->integers[1] == 15);
    gpuq_free(r);

    options = (gpuq_reduce_options)GPUQ_REDUCE_OPTIONS(.formulas = formulas, .formula_count = 1,
                                                       .by = "m%2", .where = "m>1");
    OK(gpuq_reduce(client, &options, &r, &err));
    sum = r->results[0];
    CHECK(sum->kind == GPUQ_KEYED && sum->count == 2 && sum->keys[0] == 0 && sum->keys[1] == 1);
    CHECK(sum->integers[0] == 12 && sum->integers[1] == 8);
    gpuq_free(r);
}

static void files(const char *folder)
{
    gpuq_column columns[] = {{"t", (double[]){0.5, 1.5}, NULL, NULL}, {"k", NULL, matrix[1], NULL}};
    gpuq_table_options table = GPUQ_TABLE_OPTIONS(.path = "t.csv", .shape = (uint64_t[]){2},
                                                  .dims = 1, .columns = columns, .column_count = 2);
    OK(gpuq_check_output(table.path, GPUQ_FORMAT_BY_NAME, &err));
    OK(gpuq_write_table(&table, &err));

    gpuq_file_options csv =
        GPUQ_FILE_OPTIONS(.path = "t.csv", .header = GPUQ_HEADER_YES, .delimiter = ',',
                          .decimal = '.', .comment = GPUQ_NO_COMMENTS);
    gpuq_file *file;
    size_t index;
    double second;
    OK(gpuq_file_open(&csv, &file, &err));
    CHECK(file->is_table && file->count == 2 && file->arrays[1]->dtype == GPUQ_INT64);
    OK(gpuq_file_find(file, "t", &index, &err));
    OK(gpuq_file_read(file, index, 1, 1, &second, &err));
    CHECK(second == 1.5);
    gpuq_put_options put = GPUQ_PUT_OPTIONS(.lifetime = GPUQ_IN_MEMORY);
    OK(gpuq_put_file(client, &put, file, index, NULL, &err));
    gpuq_free(file);

    char path[4096];
    snprintf(path, sizeof path, "%s/t.npy", folder);
    gpuq_get_options get = GPUQ_GET_OPTIONS(.name = "t");
    gpuq_load_options load = GPUQ_LOAD_OPTIONS(.name = "t", .path = path);
    gpuq_array *array;
    OK(gpuq_get_file(client, &get, path, GPUQ_FORMAT_NPY, NULL, &err));
    OK(gpuq_load(client, &load, NULL, &err));
    OK(gpuq_get(client, &get, &array, &err));
    CHECK(SAME(array->source, path) && memcmp(array->data, columns[0].reals, 16) == 0);
    gpuq_free(array);
    OK(gpuq_remove(client, "t", &err));

    csv.path = "absent.csv";
    CHECK(gpuq_file_open(&csv, &file, NULL) != GPUQ_OK);
}

/* ---- Jobs and failures ---- */

static void jobs_in_flight(void)
{
    int mark, descriptor;
    gpuq_integrate_options integrate = UNIT(.context = &mark);
    gpuq_reduce_options reduce = GPUQ_REDUCE_OPTIONS(.formulas = (const char *[]){"sum(m)"},
                                                     .formula_count = 1, .has_axis = 1, .axis = -1);
    gpuq_eval_options eval =
        GPUQ_EVAL_OPTIONS(.name = "own", .lifetime = GPUQ_ON_CONNECTION, .formula = "a*n",
                          .dtype = GPUQ_FLOAT32, .range = &(gpuq_range){"n", 0, 0, "1", "2+2"},
                          .parameters = &a_is_5, .parameter_count = 1);
    gpuq_job *jobs[3];
    OK(gpuq_descriptor(client, &descriptor, &err));
    OK(gpuq_integrate_submit(client, &integrate, &jobs[0], &err));
    CHECK(descriptor >= 0 && gpuq_poll(client, -1) == jobs[0]);
    CHECK(gpuq_job_context(jobs[0]) == &mark);
    OK(gpuq_reduce_submit(client, &reduce, &jobs[1], &err));
    OK(gpuq_eval_submit(client, &eval, &jobs[2], &err));

    gpuq_array *array;
    gpuq_reduction *reduction;
    gpuq_integral *integral;
    OK(gpuq_eval_wait(jobs[2], &array, &err));
    OK(gpuq_reduce_wait(jobs[1], &reduction, &err));
    OK(gpuq_integrate_wait(jobs[0], &integral, &err));
    CHECK(array->elements == 4 && array->lifetime == GPUQ_ON_CONNECTION);
    CHECK(reduction->results[0]->values[1] == 15 && near(integral->value, 1, 1e-10));
    CHECK(!gpuq_poll(client, 0));
    gpuq_free(array);
    gpuq_free(reduction);
    gpuq_free(integral);
}

static bool note_and_stop(void *context, const gpuq_progress *progress)
{
    *(gpuq_progress *)context = *progress;
    return false;
}

static void cancelling(void)
{
    gpuq_integrate_options endless = ENDLESS(.seed = 0);
    gpuq_integral *r;
    gpuq_job *job;
    gpuq_job_list *list;
    OK(gpuq_integrate_submit(client, &endless, &job, &err));
    OK(gpuq_list_jobs(client, &list, &err));
    CHECK(list->count == 1 && SAME(list->jobs[0]->kind, "integrate"));
    OK(gpuq_cancel(client, list->jobs[0]->id, &err));
    FAILS(gpuq_integrate_wait(job, &r, &err), GPUQ_ERR_CANCELLED);
    gpuq_free(list);

    OK(gpuq_integrate_submit(client, &endless, &job, &err));
    gpuq_job_cancel(job);
    FAILS(gpuq_integrate_wait(job, &r, &err), GPUQ_ERR_CANCELLED);

    OK(gpuq_integrate_submit(client, &endless, &job, &err));
    CHECK(gpuq_interrupt(client));
    FAILS(gpuq_integrate_wait(job, &r, &err), GPUQ_ERR_CANCELLED);

    gpuq_progress seen = {0};
    gpuq_integrate_options watched = ENDLESS(.on_progress = note_and_stop, .context = &seen),
                           hurried = ENDLESS(.timeout_ms = 50);
    FAILS(gpuq_integrate(client, &watched, &r, &err), GPUQ_ERR_CANCELLED);
    CHECK(seen.job != 0 && seen.fraction < 1);
    FAILS(gpuq_integrate(client, &hurried, &r, &err), GPUQ_ERR_TIMEOUT);

    OK(gpuq_integrate_submit(client, &endless, &job, &err));
    gpuq_job_release(job);
}

static void failures(void)
{
    gpuq_integral *r = NULL;
    gpuq_integrate_options options = UNIT(.atol = -1);
    FAILS(gpuq_integrate(client, &options, &r, &err), GPUQ_ERR_INVALID);
    options.atol = 0;
    options.formula = "1 +";
    FAILS(gpuq_integrate(client, &options, &r, &err), GPUQ_ERR_FORMULA);
    CHECK(!r);

    gpuq_connect_options stranger = GPUQ_CONNECT_OPTIONS(.token = "wrong", .personal = 1);
    gpuq_client *other;
    FAILS(gpuq_connect(&stranger, &other, &err), GPUQ_ERR_AUTH);
}

/* ---- The rest ---- */

static void pool(void)
{
    gpuq_pool *status;
    gpuq_device_list *devices;
    gpuq_finding_list *findings;
    OK(gpuq_pool_status(client, &status, &err));
    CHECK(status->workers == 2 && status->rank_count == 3 && status->admin && !status->tls);
    CHECK(!status->ranks[0]->computes && status->ranks[2]->rank == 2 && status->ranks[2]->pid);
    CHECK(SAME(status->version, gpuq_version()) && status->jobs_done > 0);
    OK(gpuq_list_devices(client, &devices, &err));
    CHECK(devices->count == 2 && SAME(devices->backend, status->backend));
    CHECK(devices->devices[1]->rank == 2 && devices->devices[1]->total_memory_bytes > 0);
    OK(gpuq_doctor(client, &findings, &err));
    CHECK(findings->count > 0);
    for (size_t i = 0; i < findings->count; i++)
        CHECK(findings->findings[i]->check[0] && findings->findings[i]->verdict != GPUQ_FAULT);
    gpuq_free(status);
    gpuq_free(devices);
    gpuq_free(findings);
}

static void tokens(void)
{
    gpuq_token_list *list;
    OK(gpuq_token_add("users", "ann", true, &list, &err));
    CHECK(list->count == 1 && list->tokens[0]->secret[0]);
    gpuq_free(list);
    OK(gpuq_list_tokens("users", &list, &err));
    CHECK(SAME(list->tokens[0]->user, "ann") && list->tokens[0]->admin && !list->tokens[0]->secret);
    gpuq_free(list);
    OK(gpuq_token_revoke("users", "ann", &list, &err));
    gpuq_free(list);
}

static void private_daemon(const char *program, const char *config)
{
    gpuq_daemon_options options = GPUQ_DAEMON_OPTIONS(.program = program, .config_file = config);
    gpuq_client *own;
    gpuq_pool *status;
    FAILS(gpuq_daemon_start(&options, NULL, &err), GPUQ_ERR_BUSY);
    OK(gpuq_connect_private(&options, &own, &err));
    OK(gpuq_pool_status(own, &status, &err));
    CHECK(status->workers == 1);
    gpuq_free(status);
    gpuq_close(own);
}

/* Takes the next word off a list, and says whether it is `name`. */
static bool comes_next(const char **words, const char *name)
{
    const char *word = *words;
    size_t length = strcspn(word, " ");
    *words += length + (word[length] == ' ');
    return strlen(name) == length && strncmp(word, name, length) == 0;
}

static void names(void)
{
    const char *words = "ok internal io no_memory compile device protocol unknown_outcome invalid "
                        "formula limit not_found forbidden unsupported unreachable auth busy "
                        "cancelled timeout";
    for (gpuq_status status = GPUQ_OK; *words; status++)
        CHECK(comes_next(&words, gpuq_status_name(status)));
    words = "auto midpoint trapezoid simpson gauss adaptive cubature qmc vegas";
    for (gpuq_method method = GPUQ_METHOD_AUTO; *words; method++)
        CHECK(comes_next(&words, gpuq_method_name(method)));
    words = "converged fixed max_evals timeout roundoff divergent non_finite memory";
    for (gpuq_outcome outcome = GPUQ_CONVERGED; *words; outcome++)
        CHECK(comes_next(&words, gpuq_outcome_name(outcome)));
    words = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64";
    for (gpuq_dtype dtype = GPUQ_BOOL, parsed; *words; dtype++) {
        OK(gpuq_dtype_parse(gpuq_dtype_name(dtype), &parsed, &err));
        CHECK(comes_next(&words, gpuq_dtype_name(dtype)) && parsed == dtype);
    }

    char text[GPUQ_NUMBER_CHARS];
    CHECK(SAME(gpuq_format_double(0.1, text), "0.1") && SAME(gpuq_format_double(2, text), "2.0"));
    CHECK(SAME(gpuq_format_element(GPUQ_INT64, matrix[1], text), "4"));
    CHECK(gpuq_element_value(GPUQ_INT64, matrix[1]) == 4 && gpuq_dtype_bytes(GPUQ_FLOAT16) == 2);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    OK(gpuq_connect(NULL, &client, &err));
    fixed_rules();
    tolerances();
    sweeps();
    arrays();
    reductions();
    files(argv[3]);
    jobs_in_flight();
    cancelling();
    failures();
    pool();
    tokens();
    private_daemon(argv[1], argv[2]);
    names();
    OK(gpuq_remove(client, "m", &err));
    gpuq_close(client);
    return 0;
}
