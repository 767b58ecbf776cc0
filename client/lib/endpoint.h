/* Where a client looks for its daemon. It is settled once, so that reconnecting never strays to
 * another daemon; the files are read each time, as a restart may change the port and the token. */
#ifndef GPUQ_LIB_ENDPOINT_H
#define GPUQ_LIB_ENDPOINT_H

#include "proto/common/contact.h"

struct endpoint {
    char *address; /* exactly one of these two is set */
    char *contact_file;
    char *token;
    char *certificate_file;
};

/* Clear *out also on failure. */
gpuq_status endpoint_find(const gpuq_connect_options *options, struct endpoint *out,
                          gpuq_error *err);
void endpoint_clear(struct endpoint *endpoint);

/* If the failure is GPUQ_ERR_UNREACHABLE and a personal daemon's log lies beside the contact file,
 * adds a line that names it. Either may be NULL. */
void endpoint_mention_log(const char *contact_file, gpuq_error *err);

/* Clear *out, which starts zeroed, also on failure. */
gpuq_status endpoint_read(const struct endpoint *endpoint, struct contact *out, gpuq_error *err);

/* Copies `contact` and its strings into a result. */
gpuq_status endpoint_export(gpuq_contact contact, gpuq_contact **out, gpuq_error *err);

#endif
