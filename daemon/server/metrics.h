/* Counts of what the daemon has done, and their Prometheus text. None holds a client's text, but
 * some name users and hosts. */
#ifndef GPUQ_SERVER_METRICS_H
#define GPUQ_SERVER_METRICS_H

#include "proto/common/text.h"

enum {
    METRICS_OUTCOMES = GPUQ_ERR_TIMEOUT + 1,
    METRICS_TIME_BUCKETS = 8 /* powers of ten from 100 us */
};

struct metrics {
    uint64_t jobs_ended;
    uint64_t jobs_by_outcome[METRICS_OUTCOMES];
    uint64_t jobs_within[METRICS_TIME_BUCKETS];
    double job_seconds;
    uint64_t requests_refused, connections_refused;
};

struct server;

void metrics_count_job(struct metrics *metrics, gpuq_status status, uint64_t elapsed_ns);
void metrics_format(struct server *server, struct text *out);

#endif
