/* The edge between the wire and the rest of the daemon: protobuf types go no further than this
 * folder. dispatch.c routes each kind of request to one of these. */
#ifndef GPUQ_SERVER_EDGE_EDGE_H
#define GPUQ_SERVER_EDGE_EDGE_H

#include "daemon/server/call.h"

/* On the loop's thread. If one succeeds, it has replied, or left that to finish_hello. */
gpuq_status answer_hello(struct connection *connection, const Gpuq__Wire__Request *request,
                         gpuq_error *err);

/* Answers a Hello that has waited for its account. `identity` is NULL to refuse it, for `cause`. */
void finish_hello(struct connection *connection, const struct identity *identity,
                  const gpuq_error *cause);

gpuq_status answer_status(struct connection *connection, const Gpuq__Wire__Request *request,
                          gpuq_error *err);
gpuq_status answer_jobs(struct connection *connection, const Gpuq__Wire__Request *request,
                        gpuq_error *err);
gpuq_status answer_cancel(struct connection *connection, const Gpuq__Wire__Request *request,
                          gpuq_error *err);
gpuq_status answer_shutdown(struct connection *connection, const Gpuq__Wire__Request *request,
                            gpuq_error *err);

extern const struct job_kind devices_job, doctor_job, integrate_job, reduce_job;
extern const struct job_kind put_job, load_job, eval_job, get_job, remove_job, list_job;
extern const struct job_kind list_arrays_job, remove_arrays_job;

#endif
