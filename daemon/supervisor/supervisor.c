#include "daemon/supervisor/supervisor.h"

#include "daemon/backend/backend.h"
#include "daemon/engine/engine.h"
#include "daemon/server/contact_files.h"
#include "daemon/server/loop.h"
#include "daemon/server/notify.h"
#include "daemon/server/signals.h"
#include "daemon/supervisor/gpu_record.h"
#include "daemon/supervisor/ranks.h"
#include "daemon/supervisor/refusals.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The time that MPI has to start: at first a fixed one, and then a multiple of the last. */
#define FIRST_START_NS (60 * NS_PER_S)
#define LEAST_START_NS (8 * NS_PER_S)
#define MOST_START_NS (300 * NS_PER_S)

/* Between launches that come to nothing, from the third on. */
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define LONGEST_PAUSE_NS (15 * NS_PER_S)
#define SHORT_LIFE_NS (10 * NS_PER_S)

#define HOPE_NS (5 * NS_PER_S) /* clients are kept waiting for half of their default patience */
#define SITE_CHECK_NS NS_PER_S
#define CONFIG_CHECK_NS (200 * NS_PER_MS)
#define LONGEST_TICK_NS NS_PER_S

enum {
    QUICK_TICK_MS = 20,
    CALM_TICK_MS = 250,
    SLOWER_START = 5,
    RECHECK_SHARE = 4, /* of that time, after which the hosts are asked again */
    LAUNCHES_WITHOUT_PAUSE = 2
};

struct supervisor {
    struct arguments arguments;
    struct settings settings;
    char *listen, *state_dir; /* as at the start, whatever the config says later */
    char *full_config_path;   /* if it was given by a relative one */
    struct site site;
    struct launcher launcher;
    struct children children;
    struct roster roster;
    struct ranks ranks;
    struct refusals refusals;
    struct service_notifier notifier;

    struct loop loop;
    uv_poll_t input;
    uv_signal_t child_signal;
    uv_timer_t ticker;
    /* This clock stands still while the supervisor does, as in a job that is suspended. */
    uint64_t now_ns, real_ns;

    bool has_served, is_stopping, is_done;
    gpuq_error outcome;
    gpuq_error outage; /* why there is no pool, once that is more than a restart */
    uint64_t lost_ns, launch_due_ns, recheck_due_ns, start_limit_ns;
    uint64_t site_check_due_ns, config_check_due_ns;
    unsigned vain_launches;
    bool contact_was_amiss;
    struct control_news news;
    struct text status; /* as last logged */
};

static void end_with(struct supervisor *supervisor, const gpuq_error *failure, bool is_logged)
{
    if (!is_logged)
        log_error("%s", failure->message);
    supervisor->outcome = *failure;
    supervisor->is_stopping = true;
    ranks_stop(&supervisor->ranks, SIGUSR1);
}

static struct probe_setting probe_setting_of(struct supervisor *supervisor)
{
    return (struct probe_setting){
        &supervisor->children, &supervisor->launcher, &supervisor->arguments,
        supervisor->settings.config.backend != BACKEND_CPU, supervisor->now_ns};
}

static void renew_probes(struct supervisor *supervisor)
{
    struct probe_setting setting = probe_setting_of(supervisor);
    roster_renew_probes(&supervisor->roster, &setting);
}

/* ---- Saying how it is ---- */

/* Takes the text over. */
static void set_status(struct supervisor *supervisor, enum log_level level, struct text *status)
{
    const char *old = supervisor->status.data;
    if (status->failed || (old && strcmp(old, status->data) == 0)) {
        text_free(status);
        return;
    }
    if (old || level < LOG_LEVEL_INFO)
        log_line(level, "%s", status->data);
    notifier_status(&supervisor->notifier, status->data);
    text_free(&supervisor->status);
    supervisor->status = *status;
}

static void note_outage(struct supervisor *supervisor, const gpuq_error *cause)
{
    supervisor->outage = *cause;
    struct text status = {0};
    text_printf(&status, "the pool is down, and keeps trying to start: %s", cause->message);
    set_status(supervisor, LOG_LEVEL_ERROR, &status);
}

/* A pool that serves is not given up for a start that is bound to fail. */
static void check_config(struct supervisor *supervisor)
{
    supervisor->config_check_due_ns = supervisor->now_ns + CONFIG_CHECK_NS;
    struct settings settings;
    gpuq_error err;
    bool is_bad = settings_load(&supervisor->arguments, true, &settings, &err) != GPUQ_OK;
    settings_free(&settings);
    if (is_bad && !supervisor->roster.has_bad_config)
        log_warning("the pool could not start again: %s", err.message);
    supervisor->roster.has_bad_config = is_bad;
}

static void spread_news(struct supervisor *supervisor)
{
    if (supervisor->now_ns >= supervisor->config_check_due_ns &&
        roster_could_grow(&supervisor->roster))
        check_config(supervisor);
    const struct control_news *news = &supervisor->news;
    size_t size = roster_describe(&supervisor->roster, &supervisor->news);
    ranks_tell(&supervisor->ranks, news, size);
    if (supervisor->ranks.stage != RANKS_SERVING || supervisor->is_stopping)
        return;
    size_t count = (size - offsetof(struct control_news, absent)) / sizeof *news->absent;
    struct text status = {0};
    text_printf(&status, "serving on %s, %s", supervisor->site.address.text,
                count ? "degraded" : "with every worker");
    for (const struct absent_host *host = news->absent; host < news->absent + count; host++)
        text_printf(&status, "; %s lacks %u worker%s: %s", host->name, host->workers,
                    host->workers == 1 ? "" : "s", host->reason);
    set_status(supervisor, count ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, &status);
}

/* ---- Launching ---- */

/* The next head reads the files anew, and the contact file must have its certificate. */
static gpuq_status reread_settings(struct supervisor *supervisor, gpuq_error *err)
{
    struct settings fresh;
    gpuq_status status = settings_load(&supervisor->arguments, true, &fresh, err);
    if (status == GPUQ_OK) {
        struct settings old = supervisor->settings;
        supervisor->settings = fresh;
        fresh = old;
        log_set_level(supervisor->settings.config.log_level);
    }
    settings_free(&fresh);
    return status;
}

static void pause_after_vain_launch(struct supervisor *supervisor)
{
    uint64_t pause_ns = 0;
    for (unsigned i = ++supervisor->vain_launches;
         i > LAUNCHES_WITHOUT_PAUSE && pause_ns < LONGEST_PAUSE_NS; i--)
        pause_ns = pause_ns ? smaller(2 * pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
    supervisor->launch_due_ns = supervisor->now_ns + pause_ns;
}

/* `is_mended` says that the next launch will do without the hosts or GPUs at fault. */
static void note_failed_start(struct supervisor *supervisor, const struct ranks_story *story,
                              bool is_mended)
{
    bool is_bad_config = story->failure.status == GPUQ_ERR_INVALID && !story->has_culprit;
    if (is_bad_config || (!is_mended && !supervisor->has_served)) {
        end_with(supervisor, &story->failure, story->is_logged);
        return;
    }
    if (story->has_timed_out && !is_mended)
        supervisor->start_limit_ns = smaller(2 * supervisor->start_limit_ns, MOST_START_NS);
    if (is_mended) {
        log_warning("starting again, without what is at fault: %s", story->failure.message);
        return;
    }
    note_outage(supervisor, &story->failure);
    pause_after_vain_launch(supervisor);
}

static void try_launch(struct supervisor *supervisor)
{
    struct ranks_story story = {0};
    gpuq_error *err = &story.failure;
    supervisor->recheck_due_ns = supervisor->now_ns + supervisor->start_limit_ns / RECHECK_SHARE;
    /* First, since a bad config also keeps the head's host from counting its GPUs. */
    bool has_settings = reread_settings(supervisor, err) == GPUQ_OK;
    if (has_settings && roster_plan(&supervisor->roster, err) != GPUQ_OK) {
        if (supervisor->arguments.is_personal && !supervisor->has_served)
            end_with(supervisor, err, false);
        else
            note_outage(supervisor, err);
    } else if (!has_settings || ranks_start(&supervisor->ranks, supervisor->now_ns,
                                            supervisor->start_limit_ns, err) != GPUQ_OK) {
        note_failed_start(supervisor, &story, false);
    }
}

static void note_ready(struct supervisor *supervisor)
{
    const struct ranks_story *story = &supervisor->ranks.story;
    const struct arguments *arguments = &supervisor->arguments;
    roster_note_ready(&supervisor->roster, story->is_on_gpus);
    if (story->is_on_gpus && !arguments->is_personal && !arguments->is_batch)
        gpu_record_write(&supervisor->roster);
    supervisor->outage.status = GPUQ_OK;
    supervisor->start_limit_ns =
        smaller(LEAST_START_NS + SLOWER_START * (story->ready_ns - story->began_ns), MOST_START_NS);
    supervisor->site.restarts++; /* for the next head */
    if (supervisor->has_served)
        return;
    supervisor->has_served = true;
    gpuq_error err;
    if (contact_files_write(&supervisor->site, supervisor->ranks.head, &err) == GPUQ_OK)
        notifier_ready(&supervisor->notifier, supervisor->site.address.text);
    else
        end_with(supervisor, &err, false);
}

static void note_end(struct supervisor *supervisor)
{
    const struct ranks_story *story = &supervisor->ranks.story;
    if (supervisor->is_stopping) {
        if (story->was_ready && story->failure.status != GPUQ_OK)
            end_with(supervisor, &story->failure, story->is_logged);
        return;
    }
    if (story->has_lost_host) {
        note_failed_start(supervisor, story, true);
        return;
    }
    if (!story->was_ready) {
        struct probe_setting setting = probe_setting_of(supervisor);
        bool may_be_gpu_of_head = story->failure.status == GPUQ_ERR_DEVICE && !story->has_culprit;
        note_failed_start(
            supervisor, story,
            roster_note_failed_start(&supervisor->roster, &setting, may_be_gpu_of_head));
        return;
    }
    uint64_t served_ns = supervisor->now_ns - story->ready_ns;
    roster_note_loss(&supervisor->roster, served_ns);
    supervisor->lost_ns = supervisor->now_ns;
    if (!story->is_restart)
        log_warning("starting again: %s", story->failure.message);
    if (story->is_restart || story->has_had_client || served_ns > SHORT_LIFE_NS)
        supervisor->vain_launches = 0;
    else
        pause_after_vain_launch(supervisor);
}

static void begin_stop(struct supervisor *supervisor)
{
    if (!supervisor->is_stopping)
        notifier_stopping(&supervisor->notifier);
    supervisor->is_stopping = true;
}

static void follow_ranks(struct supervisor *supervisor)
{
    struct ranks *ranks = &supervisor->ranks;
    enum ranks_stage before = ranks->stage;
    bool was_ready = ranks->story.was_ready, had_built = ranks->story.has_built;
    ranks_advance(ranks, supervisor->now_ns);
    if (before == RANKS_NONE)
        return;
    if (ranks->story.has_built && !had_built) {
        notifier_status(&supervisor->notifier, ENGINE_BUILDING_NEWS);
        text_free(&supervisor->status); /* so that the next is sent, whatever it is */
    }
    if (ranks->story.was_ready && !was_ready)
        note_ready(supervisor);
    if (ranks->story.was_told_to_stop)
        begin_stop(supervisor);
    /* Clients of version 0.1 take the end of mpirun for the end of the daemon. */
    if (supervisor->is_stopping && ranks->head && ranks->link < 0)
        site_vacate(&supervisor->site);
    /* The hosts are asked while the old ranks die. */
    bool is_ending = ranks->stage != RANKS_STARTING && ranks->stage != RANKS_SERVING;
    if (is_ending && before < RANKS_LEAVING && !supervisor->is_stopping)
        renew_probes(supervisor);
    /* MPI waits for ever for a host that is lost while it starts. */
    if (ranks->stage == RANKS_STARTING && !ranks->heard_ns &&
        supervisor->now_ns > supervisor->recheck_due_ns) {
        supervisor->recheck_due_ns = UINT64_MAX;
        renew_probes(supervisor);
    }
    if (ranks->stage == RANKS_NONE)
        note_end(supervisor);
}

/* ---- The loop ---- */

static void take_signals(struct supervisor *supervisor)
{
    unsigned wishes = signals_take();
    /* LSF's sign that the job's time is up. */
    if ((wishes & SIGNAL_RELOAD) && supervisor->arguments.is_batch && !getenv("SLURM_JOB_ID"))
        wishes = (wishes & ~(unsigned)SIGNAL_RELOAD) | SIGNAL_DRAIN;
    if (wishes & SIGNAL_RELOAD) {
        ranks_signal_head(&supervisor->ranks, SIGUSR2);
        gpuq_error err;
        if (supervisor->ranks.stage == RANKS_NONE && reread_settings(supervisor, &err) != GPUQ_OK)
            log_error("nothing was reloaded: %s", err.message);
    }
    if (wishes & (SIGNAL_DRAIN | SIGNAL_TERMINATE)) {
        begin_stop(supervisor);
        ranks_stop(&supervisor->ranks, wishes & SIGNAL_TERMINATE ? SIGINT : SIGUSR1);
    }
}

/* A missing contact file is given a second, so as not to get in the way of `rm -r`. */
static void check_site(struct supervisor *supervisor)
{
    struct site *site = &supervisor->site;
    supervisor->site_check_due_ns = supervisor->now_ns + SITE_CHECK_NS;
    gpuq_error err;
    if (site_is_gone(site)) {
        error_describe(&err, GPUQ_ERR_IO, 0, "stopping, since the state directory %s is gone",
                       supervisor->state_dir);
        end_with(supervisor, &err, false);
        return;
    }
    bool is_amiss = site->head_pid && !contact_files_are_sound(site);
    if (is_amiss && supervisor->contact_was_amiss)
        (void)contact_files_write(site, site->head_pid, &err); /* or at the next check */
    supervisor->contact_was_amiss = is_amiss;
}

/* mpirun will not start in a directory that has been deleted. */
static void leave_deleted_directory(struct supervisor *supervisor)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here) && errno == ENOENT && chdir("/") == 0 &&
        supervisor->full_config_path)
        supervisor->arguments.config = supervisor->full_config_path;
}

static void advance(struct supervisor *supervisor)
{
    uint64_t real_ns = clock_now_ns();
    supervisor->now_ns += smaller(real_ns - supervisor->real_ns, LONGEST_TICK_NS);
    supervisor->real_ns = real_ns;
    struct ranks *ranks = &supervisor->ranks;

    leave_deleted_directory(supervisor);
    children_reap(&supervisor->children);
    follow_ranks(supervisor);
    take_signals(supervisor);
    if (!supervisor->is_stopping && supervisor->now_ns >= supervisor->site_check_due_ns)
        check_site(supervisor);
    struct probe_setting setting = probe_setting_of(supervisor);
    bool awaits_probe = roster_advance_probes(&supervisor->roster, &setting);
    if (ranks->stage != RANKS_NONE)
        spread_news(supervisor);
    else if (!supervisor->is_stopping && !awaits_probe &&
             supervisor->now_ns >= supervisor->launch_due_ns)
        try_launch(supervisor);

    bool is_down = ranks->stage == RANKS_NONE && supervisor->outage.status != GPUQ_OK;
    refusals_advance(&supervisor->refusals,
                     is_down && supervisor->now_ns > supervisor->lost_ns + HOPE_NS);
    /* A first start that waits for hosts is left to systemd's time limit. */
    if (supervisor->has_served || !is_down)
        notifier_heard(&supervisor->notifier, real_ns);
    supervisor->is_done = supervisor->is_stopping && ranks->stage == RANKS_NONE;
    uv_timer_set_repeat(&supervisor->ticker,
                        ranks->stage == RANKS_SERVING || is_down ? CALM_TICK_MS : QUICK_TICK_MS);
    uv_timer_again(&supervisor->ticker);
}

/* These only end the loop's wait. */
static void on_input(uv_poll_t *watch, int result, int events)
{
    (void)watch;
    (void)result;
    (void)events;
}

static void on_child_signal(uv_signal_t *watch, int number)
{
    (void)watch;
    (void)number;
}

static void on_tick(uv_timer_t *ticker)
{
    uv_stop(ticker->loop);
}

static gpuq_status run(struct supervisor *supervisor, gpuq_error *err)
{
    uv_loop_t *loop = &supervisor->loop.uv;
    const char *what = "watch the ranks";
    TRY(children_watch(&supervisor->children, signals_fd(), err));
    TRY(loop_check(uv_poll_init(loop, &supervisor->input, supervisor->children.epoll), what, err));
    TRY(loop_check(uv_poll_start(&supervisor->input, UV_READABLE, on_input), what, err));
    TRY(loop_check(uv_signal_init(loop, &supervisor->child_signal), what, err));
    TRY(loop_check(uv_signal_start(&supervisor->child_signal, on_child_signal, SIGCHLD), what,
                   err));
    uv_timer_init(loop, &supervisor->ticker);
    uv_timer_start(&supervisor->ticker, on_tick, QUICK_TICK_MS, QUICK_TICK_MS);

    supervisor->real_ns = clock_now_ns();
    renew_probes(supervisor);
    for (advance(supervisor); !supervisor->is_done; advance(supervisor))
        uv_run(loop, UV_RUN_ONCE);
    return GPUQ_OK;
}

static gpuq_status prepare(struct supervisor *supervisor, gpuq_error *err)
{
    struct arguments *arguments = &supervisor->arguments;
    const struct config *config = &supervisor->settings.config;
    TRY(signals_catch(err));
    TRY(children_open(&supervisor->children, err));
    TRY(settings_load(arguments, true, &supervisor->settings, err));
    log_set_level(config->log_level);
    arguments->listen = supervisor->listen = strdup(config->listen);
    arguments->state_dir = supervisor->state_dir = strdup(config->state_dir);
    if (!supervisor->listen || !supervisor->state_dir)
        return error_no_memory(err, "the config");
    if (arguments->config && *arguments->config != '/')
        supervisor->full_config_path = realpath(arguments->config, NULL);
    TRY(launcher_read(&supervisor->launcher, arguments, config->head_computes, err));
    TRY(roster_open(&supervisor->roster, &supervisor->launcher, config, err));
    TRY(site_claim(&supervisor->site, arguments, &supervisor->settings, err));
    /* Their next start may well be on other hosts, or with other GPUs. */
    if (!arguments->is_personal && !arguments->is_batch)
        gpu_record_read(&supervisor->roster);
    notifier_open(&supervisor->notifier, !arguments->is_personal);
    return loop_open(&supervisor->loop, false, err);
}

gpuq_status supervise(const struct arguments *arguments)
{
    struct supervisor *supervisor = malloc(sizeof *supervisor);
    if (!supervisor) {
        log_error("out of memory for the supervisor");
        return GPUQ_ERR_NOMEM;
    }
    *supervisor = (struct supervisor){.arguments = *arguments,
                                      .site = SITE_UNCLAIMED,
                                      .ranks = {.children = &supervisor->children,
                                                .roster = &supervisor->roster,
                                                .site = &supervisor->site},
                                      .refusals = {.loop = &supervisor->loop.uv,
                                                   .site = &supervisor->site,
                                                   .cause = &supervisor->outage},
                                      .start_limit_ns = FIRST_START_NS};
    gpuq_error err;
    gpuq_status status = prepare(supervisor, &err);
    if (status == GPUQ_OK) {
        status = run(supervisor, &err);
        refusals_close(&supervisor->refusals);
        loop_close(&supervisor->loop);
    }
    if (status != GPUQ_OK)
        log_error("%s", err.message);
    else
        status = supervisor->outcome.status;

    ranks_free(&supervisor->ranks);
    roster_close(&supervisor->roster, &supervisor->children);
    site_release(&supervisor->site);
    launcher_free(&supervisor->launcher);
    settings_free(&supervisor->settings);
    text_free(&supervisor->status);
    free(supervisor->listen);
    free(supervisor->state_dir);
    free(supervisor->full_config_path);
    free(supervisor);
    return status;
}
