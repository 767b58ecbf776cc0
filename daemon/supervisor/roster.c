#include "daemon/supervisor/roster.h"

#include "daemon/backend/backend.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"
#include "proto/common/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From its third strike a host is held back, twice as long each time. Sound service wipes strikes
 * out. */
#define FIRST_HOLD_NS (10 * NS_PER_S)
#define SERVICE_FOR_A_STRIKE_NS (300 * NS_PER_S)

enum {
    STRIKES_TO_HOLD = 3,
    MOST_STRIKES = STRIKES_TO_HOLD + 6 /* about ten minutes */
};

gpuq_status roster_open(struct roster *roster, const struct launcher *launcher,
                        const struct config *config, gpuq_error *err)
{
    *roster = (struct roster){.launcher = launcher, .config = config};
    roster->hosts = calloc(launcher->host_count, sizeof *roster->hosts);
    if (!roster->hosts)
        return error_no_memory(err, "the list of hosts");
    roster->end = roster->hosts + launcher->host_count;
    uint64_t most = 0;
    for (size_t i = 0; i < roster->launcher->host_count; i++) {
        const struct listed_host *listed = roster->hosts[i].listed = &launcher->hosts[i];
        most += listed->is_counted ? listed->count : config->backend == BACKEND_CPU ? 1 : UINT_MAX;
    }
    if (most < config->min_workers)
        return error_set(err, GPUQ_ERR_INVALID,
                         "min_workers is %" PRIu64 ", and the whole pool has only %" PRIu64,
                         config->min_workers, most);
    return GPUQ_OK;
}

void roster_close(struct roster *roster, struct children *children)
{
    for (struct roster_host *host = roster->hosts; host < roster->end; host++)
        probe_free(&host->probe, children);
    free(roster->hosts);
}

/* ---- What each host can give ---- */

bool roster_insists_on_gpus(const struct roster *roster)
{
    return roster->has_had_gpus && roster->config->backend != BACKEND_CPU;
}

/* Where no host shows a GPU and none ever served, the ranks choose, or say why they cannot. */
static bool counts_on_gpus(const struct roster *roster)
{
    bool has_any = false;
    for (struct roster_host *host = roster->hosts; host < roster->end; host++)
        has_any |= host->most_gpus > 0;
    return roster_insists_on_gpus(roster) ||
           (has_any && !roster->leaves_gpus_unused && roster->config->backend != BACKEND_CPU);
}

static unsigned wanted(const struct roster *roster, const struct roster_host *host)
{
    if (host->listed->is_counted)
        return host->listed->count;
    return host->most_gpus && roster->config->backend != BACKEND_CPU ? host->most_gpus : 1;
}

/* Slots that divide evenly among a host's GPUs are meant to share them. Any other surplus is taken
 * for GPUs that were lost before the host was first seen. */
static bool shares_gpus(const struct roster *roster, const struct roster_host *host)
{
    return host->most_gpus &&
           (roster->launcher->shares_gpus || wanted(roster, host) % host->most_gpus == 0);
}

/* A GPU that remains takes no more workers than it had. */
static unsigned capacity(const struct roster *roster, const struct roster_host *host, bool on_gpus)
{
    unsigned workers = host->probe.is_sound ? wanted(roster, host) : 0;
    if (!on_gpus)
        return workers;
    uint64_t on_each =
        shares_gpus(roster, host) ? (workers + host->most_gpus - 1) / host->most_gpus : 1;
    return (unsigned)smaller(workers, on_each * probe_usable_count(&host->probe));
}

static bool is_held(const struct roster *roster, const struct roster_host *host)
{
    return roster->now_ns < host->held_until_ns;
}

void roster_renew_probes(struct roster *roster, const struct probe_setting *setting)
{
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        if (wanted(roster, host))
            probe_renew(&host->probe, setting);
    }
}

bool roster_advance_probes(struct roster *roster, const struct probe_setting *setting)
{
    roster->now_ns = setting->now_ns;
    bool on_gpus = counts_on_gpus(roster), is_any_awaited = false;
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        unsigned workers = wanted(roster, host);
        bool is_in_doubt = host->workers < workers || capacity(roster, host, on_gpus) < workers;
        probe_advance(&host->probe, setting, (size_t)(host - roster->hosts), is_in_doubt);
        if (host->probe.gpus > host->most_gpus)
            host->most_gpus = host->probe.gpus;
        is_any_awaited |= host->probe.is_awaited;
    }
    return is_any_awaited;
}

/* ---- Describing ---- */

static void describe_absence(const struct roster *roster, const struct roster_host *host,
                             bool on_gpus, struct absent_host *out)
{
    *out = (struct absent_host){.workers = wanted(roster, host) - host->workers};
    if (strcmp(host->listed->name, "localhost") != 0 ||
        gethostname(out->name, sizeof out->name - 1) != 0)
        (void)snprintf(out->name, sizeof out->name, "%s", host->listed->name);
    unsigned able = capacity(roster, host, on_gpus);
    char *reason = out->reason;
    if (!host->probe.is_sound)
        (void)snprintf(reason, sizeof out->reason, "%s", host->probe.problem);
    else if (able <= host->workers && host->probe.broken_gpus)
        (void)snprintf(reason, sizeof out->reason, "%s", host->probe.breakage);
    else if (able <= host->workers)
        (void)snprintf(reason, sizeof out->reason, "it shows %u of %u GPUs", host->probe.gpus,
                       shares_gpus(roster, host) ? host->most_gpus : wanted(roster, host));
    else if (is_held(roster, host))
        (void)snprintf(reason, sizeof out->reason,
                       "it keeps failing, and is left out for %" PRIu64 " s",
                       (FIRST_HOLD_NS << (host->strikes - STRIKES_TO_HOLD)) / NS_PER_S);
    else if (roster->has_bad_config)
        (void)snprintf(reason, sizeof out->reason,
                       "it is back, and joins once the config is sound again; see the log");
    else
        (void)snprintf(reason, sizeof out->reason,
                       "it is back, and joins once the pool is idle and holds no array that a "
                       "restart would lose");
    utf8_mend(out->name);
    utf8_mend(reason);
}

bool roster_could_grow(const struct roster *roster)
{
    bool on_gpus = counts_on_gpus(roster), could = false;
    for (const struct roster_host *host = roster->hosts; host < roster->end; host++)
        could |= !is_held(roster, host) && capacity(roster, host, on_gpus) > host->workers;
    return could;
}

size_t roster_describe(const struct roster *roster, struct control_news *news)
{
    bool on_gpus = counts_on_gpus(roster);
    size_t count = 0;
    memset(news, 0, offsetof(struct control_news, absent));
    news->wants_restart = roster_could_grow(roster) && !roster->has_bad_config;
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        if (host->workers < wanted(roster, host) && count < CONTROL_MAX_ABSENT)
            describe_absence(roster, host, on_gpus, &news->absent[count++]);
    }
    return offsetof(struct control_news, absent) + count * sizeof *news->absent;
}

/* ---- Planning ---- */

static uint64_t plan_without_held(struct roster *roster, bool on_gpus)
{
    uint64_t total = 0;
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        host->is_blamed = false;
        total += host->workers = is_held(roster, host) ? 0 : capacity(roster, host, on_gpus);
    }
    return total;
}

gpuq_status roster_plan(struct roster *roster, gpuq_error *err)
{
    bool on_gpus = counts_on_gpus(roster);
    uint64_t total = plan_without_held(roster, on_gpus), least = roster->config->min_workers;
    for (unsigned strikes = STRIKES_TO_HOLD; strikes <= MOST_STRIKES; strikes++) {
        for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
            if (total < least && host->strikes == strikes && is_held(roster, host))
                total += host->workers = capacity(roster, host, on_gpus);
        }
    }
    if (total >= least)
        return GPUQ_OK;

    error_describe(err, GPUQ_ERR_DEVICE, 0, "%" PRIu64 " %s, and min_workers is %" PRIu64, total,
                   total == 1 ? "worker answers" : "workers answer", least);
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        struct absent_host absent;
        describe_absence(roster, host, on_gpus, &absent);
        if (absent.workers)
            error_describe(err, err->status, 0, "%s; %s: %s", err->message, absent.name,
                           absent.reason);
    }
    if (!total && roster->has_had_gpus && roster->config->backend == BACKEND_AUTO)
        error_describe(err, err->status, 0,
                       "%s; a pool that has had GPUs uses the CPU only with `backend: cpu`",
                       err->message);
    return err->status;
}

bool roster_head_computes(const struct roster *roster)
{
    return roster->launcher->head_computes && roster->hosts->workers > 0;
}

unsigned roster_ranks_on(const struct roster *roster, size_t host)
{
    return roster->hosts[host].workers + (host == 0 && !roster_head_computes(roster));
}

bool roster_misses_planned_host(const struct roster *roster)
{
    bool misses = false;
    for (const struct roster_host *host = roster->hosts; host < roster->end; host++)
        misses |= host->workers && !host->probe.is_sound;
    return misses;
}

/* ---- Learning from each pool ---- */

void roster_note_ready(struct roster *roster, bool is_on_gpus)
{
    roster->has_had_gpus |= is_on_gpus;
    roster->leaves_gpus_unused |= !is_on_gpus && counts_on_gpus(roster);
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        host->has_served = host->workers > 0;
        host->was_examined = false;
    }
}

void roster_blame_rank(struct roster *roster, unsigned rank)
{
    for (size_t i = 0, end = 0; rank > 0 && i < roster->launcher->host_count; i++) {
        end += roster_ranks_on(roster, i);
        if (rank < end) {
            roster->hosts[i].is_blamed = true;
            return;
        }
    }
}

void roster_blame_name(struct roster *roster, const char *name)
{
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        /* mpirun leaves out the user and the domain. */
        const char *listed = host->listed->name, *at = strchr(listed, '@');
        listed = at ? at + 1 : listed;
        size_t length = strlen(name);
        host->is_blamed |= host->workers && strncmp(listed, name, length) == 0 &&
                           (!listed[length] || listed[length] == '.');
    }
}

/* A host that had to serve while it was held back gets no more. */
static void strike(struct roster *roster, struct roster_host *host, unsigned least)
{
    if (is_held(roster, host))
        return;
    host->strikes =
        (unsigned)smaller(host->strikes < least ? least : host->strikes + 1, MOST_STRIKES);
    if (host->strikes >= STRIKES_TO_HOLD)
        host->held_until_ns = roster->now_ns + (FIRST_HOLD_NS << (host->strikes - STRIKES_TO_HOLD));
}

void roster_note_loss(struct roster *roster, uint64_t served_ns)
{
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        if (host->workers && !is_held(roster, host))
            host->strikes -= (unsigned)smaller(host->strikes, served_ns / SERVICE_FOR_A_STRIKE_NS);
        if (host->is_blamed)
            strike(roster, host, 1);
    }
}

bool roster_note_failed_start(struct roster *roster, const struct probe_setting *setting,
                              bool may_be_gpu_of_head)
{
    bool on_gpus = counts_on_gpus(roster), is_any_blamed = false, has_any_served = false;
    roster->hosts->is_blamed |= may_be_gpu_of_head && on_gpus && roster_head_computes(roster);
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        is_any_blamed |= host->is_blamed;
        has_any_served |= host->has_served;
    }
    bool examines_any = false, holds_any = false;
    for (struct roster_host *host = roster->hosts; host < roster->end; host++) {
        bool is_newcomer = has_any_served && host->workers && !host->has_served;
        if (is_any_blamed ? !host->is_blamed : !is_newcomer)
            continue;
        if (on_gpus && is_any_blamed && !host->was_examined) {
            probe_renew_in_depth(&host->probe, setting);
            examines_any = host->was_examined = true;
        } else {
            holds_any |= !is_held(roster, host);
            strike(roster, host, STRIKES_TO_HOLD);
        }
    }
    return examines_any ||
           (holds_any && plan_without_held(roster, on_gpus) >= roster->config->min_workers);
}
