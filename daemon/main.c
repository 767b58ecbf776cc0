/* gpuqd. Every rank starts here, and so does their supervisor. Rank 0 also runs the server. */
#include "daemon/backend/gpus.h"
#include "daemon/doctor/doctor.h"
#include "daemon/server/server.h"
#include "daemon/server/signals.h"
#include "daemon/server/supervision.h"
#include "daemon/store/store.h"
#include "daemon/supervisor/probe.h"
#include "daemon/supervisor/supervisor.h"
#include "proto/common/log.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    LARGEST_REUSED_BLOCK = 16 << 20,
    KEPT_FREE_BYTES = 32 << 20
};

static const struct worker_task *const tasks[] = {STORE_WORKER_TASKS, DOCTOR_WORKER_TASKS, NULL};

static int exit_code(gpuq_status status)
{
    return status == GPUQ_OK ? EXIT_SUCCESS : status == GPUQ_ERR_INVALID ? EX_CONFIG : EXIT_FAILURE;
}

static struct engine_options engine_options_of(const struct config *config)
{
    return (struct engine_options){.backend = config->backend,
                                   .head_computes = config->head_computes,
                                   .cpu_threads = (unsigned)config->cpu_threads,
                                   .worker_memory_bytes = config->worker_memory_bytes,
                                   .step_ns = config->step_ns,
                                   .stall_ns = config->stall_ns,
                                   .heartbeat_ns = config->heartbeat_ns,
                                   .bulk_path = config->bulk_path,
                                   .kernels = config->kernels,
                                   .jit = {.cache_dir = config->cache_dir,
                                           .cache_bytes = config->cache_bytes,
                                           .compiler = config->compiler,
                                           .nvrtc = config->nvrtc,
                                           .compile_ns = config->limits.compile_ns},
                                   .tasks = tasks};
}

/* With a rank lost, nothing can be wound up. Clients see their connections break, and ask again. */
static _Noreturn void abandon(const struct site *site, const struct engine *engine,
                              const gpuq_error *err)
{
    log_error("%s", err->message);
    supervision_tell_failure(site, engine, err);
    _exit(EXIT_FAILURE);
}

static gpuq_status run_engine(struct engine *engine, struct site *site, gpuq_error *err)
{
    struct server *server = NULL;
    if (engine_is_head(engine) && server_start(engine, site, &server, err) != GPUQ_OK)
        abandon(site, NULL, err);
    if (engine_run(engine, err) != GPUQ_OK)
        abandon(site, engine, err);
    return server ? server_finish(server, err) : GPUQ_OK;
}

static gpuq_status prepare(const struct arguments *arguments, bool is_head,
                           struct settings *settings, struct site *site, gpuq_error *err)
{
    TRY(signals_catch(err));
    /* First, since clients that change the tokens signal this head only from then on. */
    if (is_head && arguments->supervisor)
        TRY(supervision_begin(site, arguments->supervisor, err));
    TRY(settings_load(arguments, is_head, settings, err));
    log_set_level(settings->config.log_level);
    return is_head ? site_claim(site, arguments, settings, err) : GPUQ_OK;
}

static int serve(const struct arguments *arguments, bool is_head)
{
    /* Transfers pass through blocks of a megabyte. Fresh pages would cost more than the copying. */
    (void)mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK);
    (void)mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);

    struct settings settings = {0};
    struct site site = SITE_UNCLAIMED;
    gpuq_error failure, err;
    bool is_prepared = prepare(arguments, is_head, &settings, &site, &failure) == GPUQ_OK;

    /* A rank that cannot start still meets the others, so that the cause is printed once. */
    struct engine_options options = engine_options_of(&settings.config);
    options.failure = is_prepared ? NULL : &failure;
    if (site.supervision)
        options.head_computes = site.supervision->head_computes;
    struct engine *engine = NULL;
    gpuq_status status = engine_open(&options, &engine, &err);
    if (status == GPUQ_OK)
        status = run_engine(engine, &site, &err);
    if (status != GPUQ_OK && is_head) {
        log_error("%s", err.message);
        supervision_tell_failure(&site, NULL, &err);
    }
    site_release(&site);
    engine_close(engine);
    settings_free(&settings);
    return exit_code(status);
}

static int try_direct_path(const struct arguments *arguments)
{
    struct settings settings = {0};
    gpuq_error failure;
    bool is_loaded = settings_load(arguments, false, &settings, &failure) == GPUQ_OK;
    struct engine_options options = engine_options_of(&settings.config);
    options.failure = is_loaded ? NULL : &failure;
    options.head_computes = arguments->trial_head_computes;
    int code = doctor_try_direct_path(options);
    settings_free(&settings);
    return code;
}

static int check_config(const struct arguments *arguments)
{
    struct settings settings;
    gpuq_error err;
    gpuq_status status = settings_load(arguments, true, &settings, &err);
    if (status == GPUQ_OK)
        printf("%s is sound\n", arguments->config ? arguments->config : "the default config");
    else
        fprintf(stderr, "gpuqd: %s\n", err.message);
    settings_free(&settings);
    return exit_code(status);
}

static int count_gpus(void)
{
    unsigned count;
    gpuq_error err;
    if (gpus_count(&count, &err) != GPUQ_OK) {
        fprintf(stderr, "gpuqd: %s\n", err.message);
        return EXIT_FAILURE;
    }
    printf("%u\n", count);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void restrict_gpus(const char *list)
{
    for (unsigned rank = engine_launch_rank(); list && rank > 0; rank--)
        list = strchr(list + 1, ',');
    if (list)
        gpus_restrict(strtoull(list + (*list == ','), NULL, 16));
}

int main(int argc, char **argv)
{
    jit_serve_as_child(argc, argv);
    bool is_head = engine_launch_rank() == 0;
    struct arguments arguments;
    gpuq_error err;
    if (arguments_parse(argc, argv, &arguments, &err) != GPUQ_OK) {
        if (is_head)
            fprintf(stderr, "gpuqd: %s; see gpuqd --help\n", err.message);
        return EXIT_USAGE;
    }
    restrict_gpus(arguments.use_gpus);
    if (arguments.action == ACTION_SERVE)
        return serve(&arguments, is_head);
    if (arguments.action == ACTION_TRY_DIRECT_PATH)
        return try_direct_path(&arguments);
    if (!is_head)
        return EXIT_SUCCESS;
    if (arguments.action == ACTION_SUPERVISE)
        return exit_code(supervise(&arguments));
    if (arguments.action == ACTION_PROBE)
        return probe_answer(&arguments) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (arguments.action == ACTION_CHECK_CONFIG)
        return check_config(&arguments);
    if (arguments.action == ACTION_COUNT_GPUS)
        return count_gpus();

    if (arguments.action == ACTION_VERSION)
        printf("gpuqd %s\n", GPUQ_VERSION_STRING);
    else
        fputs(arguments_help, stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
