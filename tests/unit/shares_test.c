/* Fair turns, played out on a made-up clock. */
#include "daemon/engine/shares.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    STEP_NS = 1000,
    MAX_JOBS = 32
};

struct game {
    struct shares shares;
    struct share jobs[MAX_JOBS];
    unsigned turns[MAX_JOBS];
    unsigned count;
};

static void join(struct game *game, const char *user, uint64_t connection)
{
    struct caller caller = {.user = user, .connection = connection};
    game->shares.head_start_ns = 2 * STEP_NS;
    assert_int_equal(shares_join(&game->shares, &caller, &game->jobs[game->count], NULL), GPUQ_OK);
    shares_catch_up(&game->shares, &game->jobs[game->count++]);
}

static void leave_last(struct game *game)
{
    shares_leave(&game->shares, &game->jobs[--game->count]);
}

static unsigned choose(const struct game *game)
{
    unsigned best = 0;
    for (unsigned i = 1; i < game->count; i++)
        if (shares_precedes(&game->jobs[i], &game->jobs[best]))
            best = i;
    return best;
}

static unsigned play_turn(struct game *game)
{
    unsigned best = choose(game);
    shares_charge(&game->jobs[best], STEP_NS);
    game->turns[best]++;
    return best;
}

static void end_game(struct game *game)
{
    while (game->count)
        leave_last(game);
    assert_null(game->shares.users);
    assert_null(game->shares.connections);
}

static void users_then_connections_then_jobs_get_equal_time(void **state)
{
    (void)state;
    struct game game = {0};
    join(&game, "a", 1);
    join(&game, "b", 2);
    join(&game, "b", 3);
    join(&game, "b", 3);
    for (int turn = 0; turn < 800; turn++)
        play_turn(&game);
    const unsigned expected[] = {400, 200, 100, 100};
    for (unsigned i = 0; i < game.count; i++)
        assert_in_range(game.turns[i], expected[i] - 1, expected[i] + 1);
    end_game(&game);
}

static void a_small_job_goes_before_a_crowd_of_long_jobs(void **state)
{
    (void)state;
    struct game game = {0};
    for (uint64_t connection = 1; connection <= 20; connection++)
        join(&game, "a", connection);
    for (int turn = 0; turn < 200; turn++)
        play_turn(&game);
    for (int place_in_round = 0; place_in_round < 40; place_in_round++) {
        play_turn(&game);
        join(&game, "a", 99);
        assert_int_equal(choose(&game), 20);
        shares_charge(&game.jobs[20], STEP_NS / 100);
        leave_last(&game);
    }
    end_game(&game);
}

static void a_stream_of_newcomers_starves_nobody(void **state)
{
    (void)state;
    struct game game = {0};
    join(&game, "a", 1);
    for (int newcomer = 0; newcomer < 1000; newcomer++) {
        join(&game, "b", 2);
        while (play_turn(&game) == 0)
            ;
        leave_last(&game);
    }
    assert_in_range(game.turns[0], 990, 1010);
    end_game(&game);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_then_connections_then_jobs_get_equal_time),
        cmocka_unit_test(a_small_job_goes_before_a_crowd_of_long_jobs),
        cmocka_unit_test(a_stream_of_newcomers_starves_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
