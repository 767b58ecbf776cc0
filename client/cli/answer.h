/* What precedes every computed answer, and what ends it: where it ran and how long it took. */
#ifndef GPUQ_CLI_ANSWER_H
#define GPUQ_CLI_ANSWER_H

#include "client/cli/values.h"

/* Connects, sends every --file, and then sets these two of a request's options. */
gpuq_status answer_prepare(struct cli *cli, const struct formulas_and_ranges *asked,
                           uint64_t *timeout_ms, gpuq_progress_fn **on_progress, gpuq_error *err);

struct provenance {
    const char *backend;
    size_t workers;
    double seconds;
};

#define PROVENANCE(result)                                                                         \
    ((struct provenance){(result)->backend, (result)->workers, (result)->seconds})

void answer_put_provenance(struct provenance provenance);

/* A note of `details`, which may be empty, and then the provenance. */
void answer_note(const struct cli *cli, const char *details, struct provenance provenance);

bool outcome_is_met(gpuq_outcome outcome);

/* Each of these adds nothing if there are none: `notes` in JSON, or else notes. */
void answer_put_remarks(const char *const *remarks, size_t count);
void answer_note_remarks(const struct cli *cli, const char *const *remarks, size_t count);

/* For `reduce` and `eval`. Reads --rtol. */
gpuq_status answer_inner_rtol(const struct cli *cli, double *out, gpuq_error *err);

/* Adds the report to an open JSON object under --json, and else tells it. Sets the exit code. */
void answer_show_report(struct cli *cli, const gpuq_report *report);

struct duration_text {
    char text[GPUQ_NUMBER_CHARS];
};

/* As in "41 us", "2.5 s" or "3.2 days". */
struct duration_text duration_text(double seconds);

/* "s" unless `count` is 1. */
const char *plural_ending(uint64_t count);

#endif
