/* What bindings to other languages stand on: uploads in flight, kept progress, contacts, forks. */
#include "library.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNT = 1 << 21 /* more than a socket's buffers take */
};

static int64_t *repeated(int64_t value)
{
    int64_t *elements = malloc(COUNT * sizeof *elements);
    assert_non_null(elements);
    for (size_t i = 0; elements && i < COUNT; i++)
        elements[i] = value;
    return elements;
}

/* The options and the shape are gone when this returns. */
static gpuq_job *submit(gpuq_client *client, const char *name, const int64_t *elements,
                        gpuq_kept_progress *kept)
{
    uint64_t shape[] = {COUNT};
    gpuq_put_options put =
        GPUQ_PUT_OPTIONS(.name = name, .lifetime = GPUQ_ON_CONNECTION, .dtype = GPUQ_INT64,
                         .dims = 1, .shape = shape, .data = elements,
                         .on_progress = gpuq_keep_progress, .context = kept);
    gpuq_job *job;
    MUST(gpuq_put_submit(client, &put, &job, &err));
    return job;
}

static void assert_holds(gpuq_client *client, const char *name, const int64_t *elements)
{
    gpuq_get_options get = GPUQ_GET_OPTIONS(.name = name);
    gpuq_array *array;
    MUST(gpuq_get(client, &get, &array, &err));
    assert_int_equal(array->elements, COUNT);
    assert_true(memcmp(array->data, elements, array->bytes) == 0);
    gpuq_free(array);
}

static void uploads_share_a_connection(void **state)
{
    int64_t *ones = repeated(1), *twos = repeated(2);
    gpuq_kept_progress kept[] = {GPUQ_KEPT_PROGRESS(.reports = 0),
                                 GPUQ_KEPT_PROGRESS(.reports = 0)};
    gpuq_job *first = submit(*state, "ones", ones, &kept[0]);
    gpuq_job *second = submit(*state, "twos", twos, &kept[1]);
    assert_line_is_right(*state, 2);
    MUST(gpuq_put_wait(second, NULL, &err));
    MUST(gpuq_put_wait(first, NULL, &err));
    assert_holds(*state, "ones", ones);
    assert_holds(*state, "twos", twos);
    assert_true(kept[0].reports > 1 && kept[1].reports > 1);
    free(ones);
    free(twos);
}

static void released_upload_gives_its_data_back(void **state)
{
    int64_t *elements = repeated(3);
    gpuq_kept_progress kept = GPUQ_KEPT_PROGRESS(.reports = 0);
    gpuq_job *job = submit(*state, "dropped", elements, &kept);
    while (!kept.reports && !gpuq_poll(*state, 0))
        continue;
    gpuq_job_release(job);
    free(elements);
    assert_line_is_right(*state, 2);
}

static void progress_fits_a_shorter_struct(void **state)
{
    (void)state;
    gpuq_kept_progress kept = {.size = offsetof(gpuq_kept_progress, latest.evaluations)};
    assert_true(gpuq_keep_progress(&kept, &(gpuq_progress){.job = 7, .evaluations = 9}));
    assert_int_equal(kept.reports, 1);
    assert_int_equal(kept.latest.job, 7);
    assert_int_equal(kept.latest.evaluations, 0);
}

static void found_daemon_is_the_one_that_serves(void **state)
{
    gpuq_contact *found;
    EXPECT(GPUQ_ERR_INVALID, gpuq_private_contact(*state, &found, &err));
    MUST(gpuq_find_daemon(NULL, &found, &err));
    assert_true(found->address || found->contact_file);
    gpuq_connect_options options =
        GPUQ_CONNECT_OPTIONS(.address = found->address, .token = found->token,
                             .contact_file = found->contact_file,
                             .certificate_file = found->certificate_file);
    gpuq_client *client;
    MUST(gpuq_connect(&options, &client, &err));
    gpuq_free(found);
    assert_line_is_right(client, 2);
    gpuq_close(client);
}

static void child_leaves_the_parent_its_job(void **state)
{
    struct line request;
    gpuq_job *job;
    MUST(gpuq_integrate_submit(*state, line(&request, 2, 10), &job, &err));
    pid_t child = fork();
    if (child == 0) {
        gpuq_disown(*state);
        _exit(0);
    }
    int ending;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    gpuq_integral *integral;
    MUST(gpuq_integrate_wait(job, &integral, &err));
    assert_near(integral->value, 2);
    gpuq_free(integral);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLIENT(uploads_share_a_connection),
        WITH_CLIENT(released_upload_gives_its_data_back),
        cmocka_unit_test(progress_fits_a_shorter_struct),
        WITH_CLIENT(found_daemon_is_the_one_that_serves),
        WITH_CLIENT(child_leaves_the_parent_its_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
