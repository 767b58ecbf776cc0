/* Daemons that the library starts, loses and stops, in a $GPUQ_HOME that has none. The arguments
 * are the paths of gpuqd and of its config. */
#include "library.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

static gpuq_daemon_options daemon_options = GPUQ_DAEMON_OPTIONS(.workers = 1);

static pid_t head_of(gpuq_client *client)
{
    gpuq_pool *pool;
    MUST(gpuq_pool_status(client, &pool, &err));
    pid_t pid = (pid_t)pool->ranks[0]->pid;
    gpuq_free(pool);
    return pid;
}

static void assert_no_children(void)
{
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

static void put_pair(gpuq_client *client, const char *name, gpuq_lifetime lifetime)
{
    gpuq_put_options put = GPUQ_PUT_OPTIONS(.name = name, .lifetime = lifetime, .dims = 1,
                                            .shape = (uint64_t[]){2}, .data = (double[]){1.5, 2});
    MUST(gpuq_put(client, &put, NULL, &err));
}

static void clients_carry_on_across_a_restart(void **state)
{
    (void)state;
    gpuq_client *starter, *reader, *writer, *holder;
    MUST(gpuq_daemon_start(&daemon_options, &starter, &err));
    EXPECT(GPUQ_ERR_BUSY, gpuq_daemon_start(&daemon_options, NULL, &err));
    MUST(gpuq_connect(NULL, &reader, &err));
    MUST(gpuq_connect(NULL, &writer, &err));
    MUST(gpuq_connect(NULL, &holder, &err));
    put_pair(reader, "x", GPUQ_STORED);
    put_pair(holder, "x", GPUQ_ON_CONNECTION);

    MUST(gpuq_daemon_stop(starter, &err));
    gpuq_close(starter);
    assert_no_children();
    gpuq_reduce_options sum = GPUQ_REDUCE_OPTIONS(.formulas = (const char *[]){"sum(x)"},
                                                  .formula_count = 1, .timeout_ms = 100);
    EXPECT(GPUQ_ERR_UNREACHABLE, gpuq_reduce(reader, &sum, NULL, &err));
    sum.timeout_ms = 100000;
    gpuq_job *waiting;
    MUST(gpuq_reduce_submit(reader, &sum, &waiting, &err));
    assert_null(gpuq_poll(reader, 10));

    MUST(gpuq_daemon_start(&daemon_options, &starter, &err));
    gpuq_reduction *reduction;
    MUST(gpuq_reduce_wait(waiting, &reduction, &err));
    assert_near(reduction->results[0]->value, 3.5);
    gpuq_free(reduction);
    EXPECT(GPUQ_ERR_UNREACHABLE, gpuq_reduce(holder, &sum, NULL, &err));
    MUST(gpuq_remove(writer, "x", &err)); /* its idle connection's loss is noticed beforehand */

    MUST(gpuq_daemon_stop(starter, &err));
    gpuq_close(starter);
    gpuq_close(reader);
    gpuq_close(writer);
    gpuq_close(holder);
}

static void killed_private_daemon_fails_calls_and_leaves_nothing(void **state)
{
    (void)state;
    gpuq_client *client;
    MUST(gpuq_connect_private(&daemon_options, &client, &err));
    assert_line_is_right(client, 2);
    assert_int_equal(kill(head_of(client), SIGKILL), 0);
    for (int i = 0; i < 3; i++) { /* the later ones would raise SIGPIPE */
        struct line request;
        EXPECT(GPUQ_ERR_UNREACHABLE, gpuq_integrate(client, line(&request, 2, 10), NULL, &err));
    }
    gpuq_close(client);
    assert_no_children();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    daemon_options.program = argv[1];
    daemon_options.config_file = argv[2];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clients_carry_on_across_a_restart),
        cmocka_unit_test(killed_private_daemon_fails_calls_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
