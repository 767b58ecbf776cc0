/* Integrals through the library: blocking, in flight together, polled and cancelled. */
#include "library.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

static void result_outlives_its_client(void **state)
{
    (void)state;
    gpuq_client *client;
    MUST(gpuq_connect(NULL, &client, &err));
    struct line request;
    line(&request, 2, 1000)->per_worker = 1;
    request.x = (gpuq_range){"x", .lower = -0.1, .upper_formula = "b + 1"};
    gpuq_integral *integral;
    MUST(gpuq_integrate(client, &request.options, &integral, &err));
    gpuq_close(client);

    assert_near(integral->value, 12.09);
    assert_int_equal(integral->outcome, GPUQ_FIXED);
    assert_int_equal(integral->method, GPUQ_METHOD_MIDPOINT);
    assert_int_equal(integral->evaluations, 1000);
    assert_int_equal(integral->per_worker_count, integral->workers);
    assert_true(!strcmp(integral->backend, "cpu") || !strcmp(integral->backend, "cuda"));
    gpuq_free(integral);
}

static void wrong_requests_leave_the_client_usable(void **state)
{
    struct line request;
    gpuq_integral *integral = NULL;
    line(&request, 2, 10)->formula = "1 +";
    EXPECT(GPUQ_ERR_FORMULA, gpuq_integrate(*state, &request.options, &integral, &err));
    assert_int_equal(err.status, GPUQ_ERR_FORMULA);
    EXPECT(GPUQ_ERR_FORMULA, gpuq_integrate(*state, &request.options, &integral, NULL));
    line(&request, 2, 10)->size = 0;
    EXPECT(GPUQ_ERR_INVALID, gpuq_integrate(*state, &request.options, &integral, &err));
    line(&request, 2, 10)->ranges = NULL;
    EXPECT(GPUQ_ERR_INVALID, gpuq_integrate(*state, &request.options, &integral, &err));

    static char longer_than_a_frame[5 << 20];
    memset(longer_than_a_frame, '1', sizeof longer_than_a_frame - 1);
    line(&request, 2, 10)->formula = longer_than_a_frame;
    EXPECT(GPUQ_ERR_LIMIT, gpuq_integrate(*state, &request.options, &integral, &err));
    assert_null(integral);
    assert_line_is_right(*state, 2);
}

static void jobs_are_awaited_in_any_order(void **state)
{
    static gpuq_job *jobs[2000];
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        struct line request;
        MUST(gpuq_integrate_submit(*state, line(&request, (double)i, 10), &jobs[i], &err));
    }
    for (size_t i = sizeof jobs / sizeof *jobs; i-- > 0;) {
        gpuq_integral *integral;
        MUST(gpuq_integrate_wait(jobs[i], &integral, &err));
        assert_near(integral->value, 1 + (double)i / 2);
        gpuq_free(integral);
    }
}

static void descriptor_is_readable_just_while_there_is_work(void **state)
{
    struct pollfd watched = {.events = POLLIN};
    MUST(gpuq_descriptor(*state, &watched.fd, &err));
    assert_int_equal(poll(&watched, 1, 0), 0);

    double slopes[] = {2, 4, 6};
    gpuq_job *job;
    for (size_t i = 0; i < 3; i++) {
        struct line request;
        line(&request, slopes[i], 10)->context = &slopes[i];
        MUST(gpuq_integrate_submit(*state, &request.options, &job, &err));
    }
    assert_line_is_right(*state, 8); /* this reads the others' replies off the socket */
    for (int left = 3; left;) {
        assert_int_equal(poll(&watched, 1, 60000), 1);
        if (!(job = gpuq_poll(*state, 0)))
            continue;
        const double *slope = gpuq_job_context(job);
        gpuq_integral *integral;
        MUST(gpuq_integrate_wait(job, &integral, &err));
        assert_near(integral->value, 1 + *slope / 2);
        gpuq_free(integral);
        left--;
    }
    assert_null(gpuq_poll(*state, -1));
    assert_int_equal(poll(&watched, 1, 0), 0);
}

static void cancel_ends_one_job_alone(void **state)
{
    struct line request;
    gpuq_job *cancelled, *released, *left_to_close;
    line(&request, 2, ENDLESS_POINTS);
    MUST(gpuq_integrate_submit(*state, &request.options, &cancelled, &err));
    MUST(gpuq_integrate_submit(*state, &request.options, &released, &err));
    MUST(gpuq_integrate_submit(*state, &request.options, &left_to_close, &err));
    assert_null(gpuq_poll(*state, 20));
    gpuq_job_release(released);
    gpuq_job_cancel(cancelled);
    assert_ptr_equal(gpuq_poll(*state, -1), cancelled);
    EXPECT(GPUQ_ERR_CANCELLED, gpuq_integrate_wait(cancelled, NULL, &err));
    assert_line_is_right(*state, 2);
    assert_null(gpuq_poll(*state, 0));
}

static void wait_of_the_wrong_kind_is_refused(void **state)
{
    struct line request;
    gpuq_job *job;
    MUST(gpuq_integrate_submit(*state, line(&request, 2, 10), &job, &err));
    EXPECT(GPUQ_ERR_INVALID, gpuq_reduce_wait(job, NULL, &err));
}

static bool keep_and_stop(void *context, const gpuq_progress *progress)
{
    *(gpuq_progress *)context = *progress;
    return false;
}

static void progress_callback_cancels(void **state)
{
    struct line request;
    gpuq_progress seen = {0};
    line(&request, 2, ENDLESS_POINTS)->on_progress = keep_and_stop;
    request.options.context = &seen;
    EXPECT(GPUQ_ERR_CANCELLED, gpuq_integrate(*state, &request.options, NULL, &err));
    assert_true(seen.job > 0 && seen.fraction < 1);
}

static void *interrupt(void *client)
{
    gpuq_interrupt(client);
    return NULL;
}

static void another_thread_interrupts(void **state)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, interrupt, *state), 0);
    struct line request;
    EXPECT(GPUQ_ERR_CANCELLED,
           gpuq_integrate(*state, line(&request, 2, ENDLESS_POINTS), NULL, &err));
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_line_is_right(*state, 2);
}

static void deadline_ends_a_job(void **state)
{
    struct line request;
    line(&request, 2, ENDLESS_POINTS)->timeout_ms = 50;
    EXPECT(GPUQ_ERR_TIMEOUT, gpuq_integrate(*state, &request.options, NULL, &err));
}

/* Megabytes go both ways at once. */
static void sweeps_take_and_fill_plain_arrays(void **state)
{
    enum {
        ITEMS = 300001
    };
    static double offsets[ITEMS], values[2][ITEMS];
    static uint8_t outcomes[ITEMS];
    for (size_t i = 0; i < ITEMS; i++)
        offsets[i] = (double)(i % 1000);
    gpuq_sweep sweeps[] = {{"a", .values = offsets}, {"b", .first = 0.1, .last = 7}};

    gpuq_job *jobs[2];
    for (size_t k = 0; k < 2; k++) {
        gpuq_range x = {"x", .upper = 1};
        gpuq_integrate_options options =
            GPUQ_INTEGRATE_OPTIONS(.formula = "a + b*x", .ranges = &x, .range_count = 1,
                                   .sweeps = sweeps, .sweep_count = 2, .items = ITEMS,
                                   .item_values = values[k], .item_outcomes = outcomes);
        MUST(gpuq_integrate_submit(*state, &options, &jobs[k], &err));
    }
    for (size_t k = 0; k < 2; k++) {
        MUST(gpuq_integrate_wait(jobs[k], NULL, &err));
        for (size_t i = 0; i < ITEMS; i++) {
            assert_near(values[k][i], offsets[i] + gpuq_sweep_value(&sweeps[1], i, ITEMS) / 2);
            assert_int_equal(outcomes[i], GPUQ_CONVERGED);
        }
    }
}

/* The daemon reads only so far ahead for a job that is queued, and nothing behind that. */
static void queued_sweep_holds_no_request_up(void **state)
{
    (void)state;
    enum {
        RUNNING = 16,
        ITEMS = 4000000
    };
    static double offsets[ITEMS];
    gpuq_client *client;
    gpuq_connect_options once = GPUQ_CONNECT_OPTIONS(.reconnect_ms = GPUQ_NO_RECONNECT);
    MUST(gpuq_connect(&once, &client, &err));
    struct line request;
    gpuq_job *endless[RUNNING], *large, *small;
    for (size_t i = 0; i < RUNNING; i++)
        MUST(gpuq_integrate_submit(client, line(&request, 2, ENDLESS_POINTS), &endless[i], &err));

    double values[2];
    gpuq_sweep sweeps[] = {{"a", .values = offsets}, {"b", .first = 2, .last = 4}};
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "a + b*x", .ranges = &request.x, .range_count = 1,
                               .sweeps = sweeps, .sweep_count = 2, .items = ITEMS);
    MUST(gpuq_integrate_submit(client, &options, &large, &err));
    options.items = 2;
    options.item_values = values;
    MUST(gpuq_integrate_submit(client, &options, &small, &err));
    assert_null(gpuq_poll(client, 300));

    gpuq_job_cancel(large);
    EXPECT(GPUQ_ERR_CANCELLED, gpuq_integrate_wait(large, NULL, &err));
    gpuq_job_release(endless[0]);
    MUST(gpuq_integrate_wait(small, NULL, &err));
    assert_near(values[0], 1);
    assert_near(values[1], 2);
    gpuq_close(client);
}

static void *ask_many(void *wrong)
{
    gpuq_client *client = NULL;
    *(int *)wrong = gpuq_connect(NULL, &client, NULL) != GPUQ_OK;
    for (int i = 0; i < 50 && !*(int *)wrong; i++) {
        struct line request;
        gpuq_integral *integral = NULL;
        *(int *)wrong = gpuq_integrate(client, line(&request, i, 8), &integral, NULL) != GPUQ_OK ||
                        integral->value != 1 + i / 2.0;
        gpuq_free(integral);
    }
    gpuq_close(client);
    return NULL;
}

static void clients_in_threads_are_independent(void **state)
{
    (void)state;
    pthread_t threads[8];
    int wrong[8];
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask_many, &wrong[i]), 0);
    for (size_t i = 0; i < 8; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_false(wrong[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(result_outlives_its_client),
        WITH_CLIENT(wrong_requests_leave_the_client_usable),
        WITH_CLIENT(jobs_are_awaited_in_any_order),
        WITH_CLIENT(descriptor_is_readable_just_while_there_is_work),
        WITH_CLIENT(cancel_ends_one_job_alone),
        WITH_CLIENT(wait_of_the_wrong_kind_is_refused),
        WITH_CLIENT(progress_callback_cancels),
        WITH_CLIENT(another_thread_interrupts),
        WITH_CLIENT(deadline_ends_a_job),
        WITH_CLIENT(sweeps_take_and_fill_plain_arrays),
        cmocka_unit_test(queued_sweep_holds_no_request_up),
        cmocka_unit_test(clients_in_threads_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
