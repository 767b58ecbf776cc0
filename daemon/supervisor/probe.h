/* Asking a host whether it can take part, and with how many GPUs. Another host is asked through
 * mpirun, and so in the very way that its ranks will be started.
 *
 * The host greets at once and counts afterwards, because silence must be found out in a second or
 * two, while a sound driver may take many. Opening each GPU takes longer still, so it is asked for
 * only after the host's ranks have failed to start. Sets of GPUs are bits, by ordinal. */
#ifndef GPUQ_SUPERVISOR_PROBE_H
#define GPUQ_SUPERVISOR_PROBE_H

#include "daemon/supervisor/child.h"
#include "daemon/supervisor/launcher.h"

enum {
    PROBLEM_CHARS = 200
};

/* Start from {0}. */
struct host_probe {
    /* What is known of the host. */
    bool is_sound;
    unsigned gpus;
    uint64_t broken_gpus; /* those among them that will not open */
    char breakage[PROBLEM_CHARS];
    char problem[PROBLEM_CHARS]; /* if it is not sound */
    bool is_awaited;             /* that is out of date, and a launch should wait for news */

    uint64_t suspect_gpus; /* to be opened by the next probe */
    uint64_t failed_gpus;  /* in this one */
    struct child child;
    struct mpirun_command command;
    uint64_t began_ns, now_ns, due_ns, pause_ns;
    uint64_t greeting_ns, answer_ns; /* how long they last took */
    bool has_greeted, has_answered;
    char first_words[PROBLEM_CHARS]; /* of ssh or mpirun */
};

struct probe_setting {
    struct children *children;
    const struct launcher *launcher;
    const struct arguments *arguments;
    bool counts_gpus;
    uint64_t now_ns;
};

/* After a loss: asks again at once. Only a host that was not known to fail is awaited. */
void probe_renew(struct host_probe *probe, const struct probe_setting *setting);

/* The same, and every GPU is opened. */
void probe_renew_in_depth(struct host_probe *probe, const struct probe_setting *setting);
uint64_t probe_usable_gpus(const struct host_probe *probe);
unsigned probe_usable_count(const struct host_probe *probe);

/* Follows the probe of the launcher's host `index`. If it `is_in_doubt`, that host is asked again
 * and again, at growing intervals. */
void probe_advance(struct host_probe *probe, const struct probe_setting *setting, size_t index,
                   bool is_in_doubt);
void probe_free(struct host_probe *probe, struct children *children);

/* The host's side: `gpuqd --probe`. False if it cannot write. */
bool probe_answer(const struct arguments *arguments);

#endif
