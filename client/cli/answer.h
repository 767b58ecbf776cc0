/* What every computed answer ends with: where it ran and how long it took. */
#ifndef GPUQ_CLI_ANSWER_H
#define GPUQ_CLI_ANSWER_H

#include "client/cli/cli.h"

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

struct duration_text {
    char text[GPUQ_NUMBER_CHARS];
};

/* As in "41 us", "2.5 s" or "3.2 days". */
struct duration_text duration_text(double seconds);

/* "s" unless `count` is 1. */
const char *plural(uint64_t count);

#endif
