#include "daemon/supervisor/ranks.h"

#include "daemon/server/contact_files.h"
#include "daemon/server/units.h"
#include "daemon/supervisor/segments.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"
#include "proto/common/path.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* mpirun gets this long to name the rank that died, clear its shared memory away and end the ranks
 * on other hosts. It needs a tenth of that, but after a cut link it never ends. */
#define TEARDOWN_NS NS_PER_S
#define KILL_NS (5 * NS_PER_S)     /* a process that is stuck in a driver outlasts any wait */
#define LEAVING_NS (10 * NS_PER_S) /* for MPI_Finalize, during which the head is silent */
#define STARVED_NS (5 * NS_PER_S)  /* for ranks to start all the same when MPI has no space */
#define LATE_NS NS_PER_S           /* five of the head's signs of life */

enum {
    REMARKS_BYTES = 400,
    AMPLE_SPACE_BYTES = 64 << 20
};

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
}

/* ---- Starting ---- */

/* For --use-gpus; empty while no GPU is broken. */
static struct text list_usable_gpus(const struct roster *roster)
{
    struct text list = {0};
    bool is_any_broken = false;
    for (size_t i = 0; i < roster->launcher->host_count; i++) {
        const struct host_probe *probe = &roster->hosts[i].probe;
        is_any_broken |= probe->broken_gpus != 0;
        for (unsigned left = roster_ranks_on(roster, i); left > 0; left--)
            text_printf(&list, "%s%" PRIx64, list.size ? "," : "",
                        probe->broken_gpus ? probe_usable_gpus(probe) : 0);
    }
    if (!is_any_broken)
        text_free(&list);
    return list;
}

static gpuq_status start_mpirun(struct ranks *ranks, gpuq_error *err)
{
    const struct roster *roster = ranks->roster;
    const struct arguments *arguments = ranks->site->arguments;
    TRY(control_listen(&ranks->name, &ranks->listener, err));
    TRY(children_watch(ranks->children, ranks->listener, err));
    for (size_t i = 0; i < roster->launcher->host_count; i++)
        mpirun_add_host(&ranks->command, roster->hosts[i].listed, roster_ranks_on(roster, i));
    TRY(mpirun_add_options(&ranks->command, roster->launcher, err));

    struct process_launch *launch = &ranks->command.launch;
    launch_word(launch, roster->launcher->gpuqd);
    launch_option(launch, "--supervised-by", ranks->name.text);
    launch_option(launch, "--config", arguments->config);
    launch_option(launch, "--listen", arguments->listen);
    launch_option(launch, "--state-dir", arguments->state_dir);
    launch_option(launch, "--cache-dir", arguments->cache_dir);
    launch_option(launch, "--backend",
                  roster_insists_on_gpus(roster) ? "cuda" : arguments->backend);
    struct text usable = list_usable_gpus(roster);
    launch_option(launch, "--use-gpus", usable.data);
    gpuq_status status = text_check(&usable, "a list of GPUs", err);
    if (status == GPUQ_OK)
        status = child_start(ranks->children, &ranks->mpirun, launch, err);
    text_free(&usable);
    return status;
}

static void forget(struct ranks *ranks)
{
    close_descriptor(&ranks->listener);
    close_descriptor(&ranks->link);
    child_forget(ranks->children, &ranks->mpirun);
    mpirun_clear(&ranks->command);
    segments_remove(&ranks->segments);
    text_free(&ranks->told);
    text_free(&ranks->remarks);
    ranks->stage = RANKS_NONE;
}

gpuq_status ranks_start(struct ranks *ranks, uint64_t now_ns, uint64_t limit_ns, gpuq_error *err)
{
    ranks->stage = RANKS_STARTING;
    ranks->story = (struct ranks_story){.began_ns = now_ns};
    ranks->listener = ranks->link = -1;
    ranks->head = 0;
    ranks->heard_ns = ranks->aborted_ns = 0;
    ranks->deadline_ns = now_ns + limit_ns;
    ranks->trusts_mpirun = true;
    gpuq_status status = start_mpirun(ranks, err);
    if (status != GPUQ_OK)
        forget(ranks);
    return status;
}

/* ---- Ending ---- */

static void tear_down(struct ranks *ranks)
{
    if (ranks->stage == RANKS_DYING)
        return;
    /* Workers give up on a frozen head, and mpirun then takes one of them for the cause. */
    if (ranks->story.was_ready && ranks->now_ns > ranks->heard_ns + LATE_NS)
        ranks->trusts_mpirun = false;
    ranks->stage = RANKS_DYING;
    ranks->deadline_ns = ranks->now_ns + TEARDOWN_NS;
    close_descriptor(&ranks->listener);
    char own_name[PROCESS_NAME_CHARS] = "";
    (void)prctl(PR_GET_NAME, own_name);
    (void)child_kill(&ranks->mpirun, own_name);
    if (!ranks->head && !ranks->mpirun.has_exited)
        (void)kill(ranks->mpirun.pid, SIGTERM);
}

/* Open MPI calls that no more than OUT-OF-RESOURCE. */
static void mention_lack_of_space(const char *directory, struct text *cause)
{
    struct statvfs disk;
    if (statvfs(directory, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize < AMPLE_SPACE_BYTES)
        text_printf(cause, "; %s, where MPI keeps files, has only %llu KiB free", directory,
                    (unsigned long long)(disk.f_bavail * disk.f_frsize >> 10));
}

/* Adds what may tell why. */
static void describe_failure(struct ranks *ranks, gpuq_status status, const char *what)
{
    struct text cause = {0};
    text_add(&cause, what);
    if (!ranks->story.was_ready) {
        mention_lack_of_space(temporary_directory(), &cause);
        mention_lack_of_space("/dev/shm", &cause);
    }
    if (ranks->remarks.size)
        text_printf(&cause, ":%s", ranks->remarks.data);
    error_describe(&ranks->story.failure, status, 0, "%s", cause.failed ? what : cause.data);
    text_free(&cause);
}

/* For a cause that the supervisor has found, and of which mpirun knows nothing. */
static void give_up(struct ranks *ranks, const char *what, uint64_t limit_ns)
{
    char cause[sizeof ranks->story.failure.message];
    (void)snprintf(cause, sizeof cause, "%s %s", what,
                   units_format(QUANTITY_NS, limit_ns - limit_ns % NS_PER_MS).text);
    describe_failure(ranks, GPUQ_ERR_TIMEOUT, cause);
    ranks->trusts_mpirun = false;
    tear_down(ranks);
}

static void finish(struct ranks *ranks, bool is_orderly)
{
    if (ranks->story.failure.status == GPUQ_OK && (!is_orderly || ranks->mpirun.wait_status != 0))
        describe_failure(ranks, GPUQ_ERR_INTERNAL,
                         ranks->story.was_ready ? "the ranks have ended"
                                                : "the ranks did not start");
    forget(ranks);
}

void ranks_signal_head(const struct ranks *ranks, int signal_number)
{
    if (ranks->stage != RANKS_NONE && ranks->link >= 0)
        (void)kill(ranks->head, signal_number);
}

void ranks_stop(struct ranks *ranks, int signal_number)
{
    if (ranks->stage == RANKS_STARTING) {
        ranks->trusts_mpirun = false;
        tear_down(ranks);
    } else {
        ranks_signal_head(ranks, signal_number);
    }
}

void ranks_free(struct ranks *ranks)
{
    (void)child_kill(&ranks->mpirun, NULL);
    if (ranks->stage != RANKS_NONE)
        forget(ranks);
    child_free(ranks->children, &ranks->mpirun);
}

/* ---- What mpirun says ---- */

static void blame(struct ranks *ranks, unsigned rank)
{
    roster_blame_rank(ranks->roster, rank);
    ranks->story.has_culprit |= rank > 0;
    ranks->trusts_mpirun = false;
}

/* The rest of the text; or NULL if it does not start so. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* A rank that was killed cannot tell, so mpirun's words are all that there is. Over TCP, Open
 * MPI 5 may instead name a bystander as "calling abort", and then nobody is blamed.
 *     mpirun noticed that process rank 2 with PID 0 on node node2 exited on signal 9 (Killed).
 *       Process name: [[20481,1],2]
 *       Remote daemon: [[20481,0],1] on node node2 */
static void take_line(void *context, const char *line)
{
    static const char node[] = " on node ";
    struct ranks *ranks = context;
    (void)dprintf(STDERR_FILENO, "%s\n", line);
    const char *at = line + strspn(line, "-* ");
    if (!ranks->story.was_ready && *at && ranks->remarks.size < REMARKS_BYTES)
        text_printf(&ranks->remarks, " %s", at);
    /* The ranks' log comes this way too, with users' text in it, but never at a line's start. */
    const char *killed = after_prefix(at + strcspn(at, " "), " noticed that process rank ");
    if (!ranks->aborted_ns && (killed || after_prefix(at, "Primary job ")))
        ranks->aborted_ns = ranks->now_ns;
    /* After that, MPI_Init mostly fails, but now and then it never returns. */
    if (ranks->stage == RANKS_STARTING && strstr(line, "PMIX ERROR: OUT-OF-RESOURCE"))
        ranks->deadline_ns = smaller(ranks->deadline_ns, ranks->now_ns + STARVED_NS);
    if (!ranks->trusts_mpirun)
        return;
    if (killed) {
        text_free(&ranks->remarks);
        text_printf(&ranks->remarks, " %s", line);
        blame(ranks, (unsigned)strtoul(killed, NULL, 10));
    } else if (after_prefix(at, "Process name: [") && (at = strrchr(line, ','))) {
        blame(ranks, (unsigned)strtoul(at + 1, NULL, 10));
    } else if (at && after_prefix(at, "Remote daemon: ") && (at = strstr(line, node))) {
        roster_blame_name(ranks->roster, at + strlen(node));
        ranks->story.has_culprit = true;
        ranks->trusts_mpirun = false;
    }
}

/* ---- What the head says ---- */

static gpuq_status hand_over(struct ranks *ranks, gpuq_error *err)
{
    struct site *site = ranks->site;
    gpuq_error problem;
    if (site->head_pid && contact_files_write(site, ranks->head, &problem) != GPUQ_OK)
        log_warning("%s", problem.message);
    struct control_handover handover = {.version = CONTROL_VERSION,
                                        .head_computes = roster_head_computes(ranks->roster),
                                        .restarts = site->restarts,
                                        .address = site->address};
    memcpy(handover.owner_token, site->owner_token, sizeof handover.owner_token);
    TRY(children_watch(ranks->children, ranks->link, err));
    return control_hand_over(ranks->link, &handover, site, err);
}

static void meet_head(struct ranks *ranks)
{
    if (ranks->listener < 0 || (ranks->link = control_accept(ranks->listener, &ranks->head)) < 0)
        return;
    close_descriptor(&ranks->listener);
    if (hand_over(ranks, &ranks->story.failure) != GPUQ_OK)
        tear_down(ranks);
}

/* The engine names the rank that could not start at the front of its message. */
static void take_failure(struct ranks *ranks, const gpuq_error *failure)
{
    const char *rank = after_prefix(failure->message, "rank ");
    struct ranks_story *story = &ranks->story;
    story->failure = *failure;
    story->is_logged = true;
    if (!story->was_ready && !story->has_culprit)
        blame(ranks, rank ? (unsigned)strtoul(rank, NULL, 10) : 0);
    tear_down(ranks);
}

static void take_report(struct ranks *ranks, const struct control_report *report)
{
    const struct config *config = &ranks->site->settings->config;
    struct ranks_story *story = &ranks->story;
    ranks->heard_ns = ranks->now_ns;
    story->has_had_client |= report->has_had_client;
    switch (report->event) {
    case CONTROL_ALIVE:
        if (ranks->stage == RANKS_STARTING)
            ranks->deadline_ns = ranks->now_ns + config->heartbeat_ns + LEAVING_NS;
        if (ranks->stage != RANKS_DYING &&
            report->engine_silence_ns > config->stall_ns + config->heartbeat_ns + LATE_NS)
            give_up(ranks, "the head's engine has been stuck for", report->engine_silence_ns);
        break;
    case CONTROL_BUILDING:
        story->has_built = true;
        break;
    case CONTROL_READY:
        text_free(&ranks->remarks);
        segments_note(ranks->head, &ranks->segments);
        story->was_ready = true;
        story->ready_ns = ranks->now_ns;
        story->is_on_gpus = report->is_on_gpus;
        if (ranks->stage == RANKS_STARTING)
            ranks->stage = RANKS_SERVING;
        break;
    case CONTROL_STOPPING:
    case CONTROL_RESTARTING:
        *(report->event == CONTROL_STOPPING ? &story->was_told_to_stop : &story->is_restart) = true;
        if (ranks->stage != RANKS_DYING)
            ranks->stage = RANKS_LEAVING;
        break;
    case CONTROL_BLAME:
        blame(ranks, report->rank);
        break;
    case CONTROL_FAILED:
        take_failure(ranks, &report->failure);
        break;
    }
}

/* A head that ends with news unread resets the link, which is reported before its last words. */
static void hear_head(struct ranks *ranks)
{
    while (ranks->link >= 0) {
        struct control_report report;
        ssize_t size = recv(ranks->link, &report, sizeof report, 0);
        if (size == sizeof report)
            take_report(ranks, &report);
        else if (size < 0 && errno == EAGAIN)
            return;
        else if (size == 0 || (size < 0 && errno != ECONNRESET && errno != EINTR))
            close_descriptor(&ranks->link);
    }
}

void ranks_tell(struct ranks *ranks, const struct control_news *news, size_t size)
{
    struct text *told = &ranks->told;
    if (ranks->link < 0 || (told->size == size && memcmp(told->data, news, size) == 0) ||
        send(ranks->link, news, size, MSG_NOSIGNAL) < 0)
        return;
    told->size = 0;
    text_append(told, news, size);
}

/* ---- Watching ---- */

static void watch_living(struct ranks *ranks)
{
    uint64_t frozen_ns = ranks->site->settings->config.heartbeat_ns + LATE_NS;
    /* A head that died before it called leaves no link to break, and mpirun may then hang. */
    bool has_aborted = ranks->aborted_ns && ranks->now_ns > ranks->aborted_ns + TEARDOWN_NS;
    if (ranks->mpirun.has_exited || (ranks->head && ranks->link < 0) || has_aborted) {
        tear_down(ranks);
    } else if (ranks->stage == RANKS_STARTING && !ranks->heard_ns &&
               roster_misses_planned_host(ranks->roster)) {
        ranks->story.has_lost_host = true;
        give_up(ranks, "a host was lost in a start that had taken",
                ranks->now_ns - ranks->story.began_ns);
    } else if (ranks->stage == RANKS_STARTING && ranks->now_ns > ranks->deadline_ns) {
        ranks->story.has_timed_out = true;
        give_up(ranks, "the ranks were not ready after", ranks->now_ns - ranks->story.began_ns);
    } else if (ranks->stage == RANKS_SERVING && ranks->now_ns > ranks->heard_ns + frozen_ns) {
        give_up(ranks, "the head is frozen: it has been silent for", frozen_ns);
    }
}

static void watch_leaving(struct ranks *ranks)
{
    uint64_t limit_ns = ranks->site->settings->config.heartbeat_ns + LEAVING_NS;
    if (ranks->mpirun.has_exited && !child_kill(&ranks->mpirun, NULL))
        finish(ranks, true);
    else if (ranks->now_ns > ranks->heard_ns + limit_ns)
        give_up(ranks, "the ranks did not stop within", limit_ns);
}

static void watch_dying(struct ranks *ranks)
{
    if (!ranks->mpirun.has_exited && ranks->now_ns < ranks->deadline_ns)
        return;
    unsigned left = child_kill(&ranks->mpirun, NULL);
    if (left && ranks->now_ns < ranks->deadline_ns + KILL_NS)
        return;
    if (left)
        log_warning("%u processes of the ranks have not ended on SIGKILL", left);
    finish(ranks, false);
}

void ranks_advance(struct ranks *ranks, uint64_t now_ns)
{
    ranks->now_ns = now_ns;
    if (ranks->stage == RANKS_NONE)
        return;
    meet_head(ranks);
    hear_head(ranks);
    child_read(&ranks->mpirun, take_line, ranks);
    if (ranks->stage == RANKS_LEAVING)
        watch_leaving(ranks);
    else if (ranks->stage == RANKS_DYING)
        watch_dying(ranks);
    else
        watch_living(ranks);
}
