/* Arrays and reductions through the library. */
#include "library.h"

#include <string.h>

enum {
    ROWS = 1001,
    COLUMNS = 1003,
    COUNT = ROWS * COLUMNS
};

static int64_t counting[COUNT];
static const uint64_t shape[] = {ROWS, COLUMNS};

static gpuq_put_options counting_array(const char *name)
{
    return (gpuq_put_options)GPUQ_PUT_OPTIONS(.name = name, .lifetime = GPUQ_ON_CONNECTION,
                                              .dtype = GPUQ_INT64, .dims = 2, .shape = shape,
                                              .data = counting);
}

static void assert_holds_counting(gpuq_client *client, const char *name)
{
    gpuq_get_options get = GPUQ_GET_OPTIONS(.name = name);
    gpuq_array *array;
    MUST(gpuq_get(client, &get, &array, &err));
    assert_int_equal(array->dtype, GPUQ_INT64);
    assert_int_equal(array->dims, 2);
    assert_memory_equal(array->shape, shape, sizeof shape);
    assert_int_equal(array->bytes, sizeof counting);
    assert_true(memcmp(array->data, counting, sizeof counting) == 0);
    gpuq_free(array);
}

static void memory_goes_there_and_back(void **state)
{
    gpuq_put_options put = counting_array("x");
    gpuq_array *array;
    MUST(gpuq_put(*state, &put, &array, &err));
    assert_int_equal(array->elements, COUNT);
    gpuq_free(array);
    assert_holds_counting(*state, "x");

    static int64_t copy[COUNT];
    gpuq_get_options get =
        GPUQ_GET_OPTIONS(.name = "x", .buffer = copy, .capacity_bytes = sizeof copy - 1);
    EXPECT(GPUQ_ERR_LIMIT, gpuq_get(*state, &get, NULL, &err));
    assert_int_equal(copy[1], 0);
    get.capacity_bytes++;
    MUST(gpuq_get(*state, &get, NULL, &err));
    assert_true(memcmp(copy, counting, sizeof copy) == 0);

    MUST(gpuq_remove(*state, "x", &err));
    EXPECT(GPUQ_ERR_NOT_FOUND, gpuq_get(*state, &get, NULL, &err));
}

static void empty_array_needs_no_data(void **state)
{
    gpuq_put_options put = GPUQ_PUT_OPTIONS(.name = "x", .lifetime = GPUQ_ON_CONNECTION, .dims = 2,
                                            .shape = (uint64_t[]){3, 0});
    MUST(gpuq_put(*state, &put, NULL, &err));
    gpuq_get_options get = GPUQ_GET_OPTIONS(.name = "x");
    gpuq_array *array;
    MUST(gpuq_get(*state, &get, &array, &err));
    assert_int_equal(array->dtype, GPUQ_FLOAT64);
    assert_int_equal(array->elements, 0);
    gpuq_free(array);
}

struct cursor {
    size_t at, fails_at;
    gpuq_status failure; /* GPUQ_OK: the data just runs out */
};

static gpuq_status stop(const struct cursor *cursor, gpuq_error *error)
{
    *error = (gpuq_error){cursor->failure, "the tape snapped"};
    return cursor->failure;
}

/* Its pieces end in the middle of elements. */
static gpuq_status read_counting(void *context, void *buffer, size_t capacity, size_t *size,
                                 gpuq_error *error)
{
    struct cursor *cursor = context;
    *size = 0;
    if (cursor->at >= cursor->fails_at)
        return stop(cursor, error);
    *size = capacity < 100003 ? capacity : 100003;
    memcpy(buffer, (const char *)counting + cursor->at, *size);
    cursor->at += *size;
    return GPUQ_OK;
}

static gpuq_status check_counting(void *context, const void *data, size_t size, gpuq_error *error)
{
    struct cursor *cursor = context;
    if (cursor->at >= cursor->fails_at)
        return stop(cursor, error);
    assert_true(memcmp(data, (const char *)counting + cursor->at, size) == 0);
    cursor->at += size;
    return GPUQ_OK;
}

static bool until_half(void *context, const gpuq_progress *progress)
{
    (void)context;
    assert_int_equal(progress->bytes_total, sizeof counting);
    return progress->fraction < 0.5;
}

static void broken_uploads_leave_the_old_array(void **state)
{
    struct cursor cursor = {.fails_at = SIZE_MAX};
    gpuq_put_options put = counting_array("x");
    put.data = NULL;
    put.read = read_counting;
    put.read_context = &cursor;
    MUST(gpuq_put(*state, &put, NULL, &err));

    put.dtype = GPUQ_FLOAT64;
    cursor = (struct cursor){.fails_at = 3 << 20, .failure = GPUQ_ERR_IO};
    EXPECT(GPUQ_ERR_IO, gpuq_put(*state, &put, NULL, &err));
    assert_string_equal(err.message, "the tape snapped");
    cursor = (struct cursor){.fails_at = 3 << 20};
    EXPECT(GPUQ_ERR_INVALID, gpuq_put(*state, &put, NULL, &err));
    put.data = counting;
    put.on_progress = until_half;
    EXPECT(GPUQ_ERR_CANCELLED, gpuq_put(*state, &put, NULL, &err));
    assert_holds_counting(*state, "x");
}

static void downloads_stream_until_the_callback_fails(void **state)
{
    gpuq_put_options put = counting_array("x");
    MUST(gpuq_put(*state, &put, NULL, &err));
    struct cursor cursor = {.fails_at = 1, .failure = GPUQ_ERR_IO};
    gpuq_get_options get =
        GPUQ_GET_OPTIONS(.name = "x", .write = check_counting, .write_context = &cursor);
    EXPECT(GPUQ_ERR_IO, gpuq_get(*state, &get, NULL, &err));
    cursor = (struct cursor){.fails_at = SIZE_MAX};
    MUST(gpuq_get(*state, &get, NULL, &err));
    assert_int_equal(cursor.at, sizeof counting);
}

static void array_that_will_not_fit_is_never_read(void **state)
{
    struct cursor cursor = {.fails_at = 1};
    gpuq_put_options put =
        GPUQ_PUT_OPTIONS(.name = "x", .dims = 1, .shape = (uint64_t[]){UINT64_C(1) << 50},
                         .read = read_counting, .read_context = &cursor);
    assert_int_not_equal(gpuq_put(*state, &put, NULL, &err), GPUQ_OK);
    assert_int_equal(cursor.at, 0);
}

static void results_come_as_integers_and_vectors(void **state)
{
    gpuq_put_options put = counting_array("x");
    MUST(gpuq_put(*state, &put, NULL, &err));
    gpuq_reduce_options reduce =
        GPUQ_REDUCE_OPTIONS(.formulas = (const char *[]){"sum(x)"}, .formula_count = 1);
    gpuq_reduction *reduction;
    MUST(gpuq_reduce(*state, &reduce, &reduction, &err));
    assert_int_equal(reduction->results[0]->integers[0], (int64_t)COUNT * (COUNT - 1) / 2);
    gpuq_free(reduction);

    reduce.has_axis = 1;
    reduce.axis = -1;
    MUST(gpuq_reduce(*state, &reduce, &reduction, &err));
    const gpuq_result *sums = reduction->results[0];
    assert_int_equal(sums->kind, GPUQ_SHAPED);
    assert_int_equal(sums->shape[0], ROWS);
    assert_int_equal(sums->count, ROWS);
    for (int64_t row = 0; row < ROWS; row++) {
        int64_t sum = row * COLUMNS * COLUMNS + COLUMNS * (COLUMNS - 1) / 2;
        assert_int_equal(sums->integers[row], sum);
        assert_true(sums->values[row] == (double)sum);
    }
    gpuq_free(reduction);
}

static void eval_makes_an_array_that_is_listed(void **state)
{
    gpuq_eval_options eval =
        GPUQ_EVAL_OPTIONS(.name = "listed", .lifetime = GPUQ_IN_MEMORY, .formula = "n",
                          .range = &(gpuq_range){"n", .lower = 1, .upper = 5});
    MUST(gpuq_eval(*state, &eval, NULL, &err));
    gpuq_array_list *list;
    MUST(gpuq_list_arrays(*state, &list, &err));
    uint64_t elements = 0;
    for (size_t i = 0; i < list->count; i++)
        elements += strcmp(list->arrays[i]->name, "listed") ? 0 : list->arrays[i]->elements;
    assert_int_equal(elements, 5);
    gpuq_free(list);
    MUST(gpuq_remove(*state, "listed", &err));
}

int main(void)
{
    for (int64_t i = 0; i < COUNT; i++)
        counting[i] = i;
    const struct CMUnitTest tests[] = {
        WITH_CLIENT(memory_goes_there_and_back),
        WITH_CLIENT(empty_array_needs_no_data),
        WITH_CLIENT(broken_uploads_leave_the_old_array),
        WITH_CLIENT(downloads_stream_until_the_callback_fails),
        WITH_CLIENT(array_that_will_not_fit_is_never_read),
        WITH_CLIENT(results_come_as_integers_and_vectors),
        WITH_CLIENT(eval_makes_an_array_that_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
