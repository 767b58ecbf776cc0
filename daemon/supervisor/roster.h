/* Which hosts take part, and with how many workers: what their probes say, less the hosts that are
 * held back for failing again and again. */
#ifndef GPUQ_SUPERVISOR_ROSTER_H
#define GPUQ_SUPERVISOR_ROSTER_H

#include "daemon/server/control.h"
#include "daemon/supervisor/probe.h"

struct roster_host {
    const struct listed_host *listed;
    struct host_probe probe;
    unsigned most_gpus; /* that it has been seen with */
    unsigned workers;   /* in the pool that was last planned */
    bool has_served;    /* in the last pool that got ready */
    bool is_blamed;     /* for the end of this pool */
    bool was_examined;  /* its GPUs have been opened one by one since a pool last got ready */
    unsigned strikes;
    uint64_t held_until_ns;
};

struct roster {
    const struct launcher *launcher;
    const struct config *config;
    struct roster_host *hosts, *end; /* as the launcher lists them */
    bool has_had_gpus;
    bool leaves_gpus_unused; /* as `auto` does without NVRTC */
    bool has_bad_config;     /* the files as they are now, with which no head would start */
    uint64_t now_ns;
};

gpuq_status roster_open(struct roster *roster, const struct launcher *launcher,
                        const struct config *config, gpuq_error *err);
void roster_close(struct roster *roster, struct children *children);

void roster_renew_probes(struct roster *roster, const struct probe_setting *setting);

/* Returns whether a launch should wait for one of them. */
bool roster_advance_probes(struct roster *roster, const struct probe_setting *setting);

/* Sets each host's workers. Hosts that are held back serve only to reach min_workers. Below that
 * it fails, and says who is missing and why. */
gpuq_status roster_plan(struct roster *roster, gpuq_error *err);

/* Whether the ranks must refuse to fall back to the CPU. */
bool roster_insists_on_gpus(const struct roster *roster);
bool roster_head_computes(const struct roster *roster);
unsigned roster_ranks_on(const struct roster *roster, size_t host);

/* Whether a host that the plan counts on has since failed its probe. */
bool roster_misses_planned_host(const struct roster *roster);

void roster_note_ready(struct roster *roster, bool is_on_gpus);

/* Rank 0 stands for no host, since no pool can do without it. */
void roster_blame_rank(struct roster *roster, unsigned rank);
void roster_blame_name(struct roster *roster, const char *name);

/* Counts the end of a pool against the hosts that were blamed. */
void roster_note_loss(struct roster *roster, uint64_t served_ns);

/* Those that were blamed, or else the newcomers, have their GPUs examined, or if that has been done
 * are held back. Returns whether the next launch may therefore do better. */
bool roster_note_failed_start(struct roster *roster, const struct probe_setting *setting,
                              bool may_be_gpu_of_head);

/* Whether a restart would gain workers. */
bool roster_could_grow(const struct roster *roster);

/* Returns how many bytes of `news` it has filled. */
size_t roster_describe(const struct roster *roster, struct control_news *news);

#endif
