/* A request that has been read, rewritten and bounded, so that only the integrating is left. It is
 * made anew, or is the kept one of an earlier request: the two cannot be told apart. */
#ifndef GPUQ_INTEGRATE_PREPARED_H
#define GPUQ_INTEGRATE_PREPARED_H

#include "daemon/integrate/inner/appeals.h"
#include "daemon/integrate/outputs/parts.h"
#include "daemon/request/kept.h"

struct prepared {
    struct kept_form form;
    struct outputs outputs; /* whose goal is the caller's to set */
    struct appeals appeals;
    bool may_be_kept;
};

void prepared_make_key(struct job *job, const struct integrate_request *request, struct text *key);

/* A kept one that holds for this request; or NULL. */
struct prepared *prepared_find(struct job *job, const struct integrate_request *request,
                               const struct text *key);

/* The two stages of a new one, between which the caller sets the outputs' method. Close it even on
 * a failure. */
gpuq_status prepared_read(struct job *job, const struct integrate_request *request, bool is_literal,
                          struct prepared **out, gpuq_error *err);
gpuq_status prepared_complete(struct prepared *prepared, const struct integrate_request *request,
                              struct text *remarks, gpuq_error *err);

/* Keeps it if it can, unless the key is NULL. Takes NULL. */
void prepared_close(struct prepared *prepared, const struct text *key);

#endif
