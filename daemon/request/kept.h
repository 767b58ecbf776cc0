/* Requests in the form that their jobs had brought them to before any work began, kept for the next
 * of the same user that is written alike. A form serves one job at a time, so several may have one
 * key. No result is kept. */
#ifndef GPUQ_REQUEST_KEPT_H
#define GPUQ_REQUEST_KEPT_H

#include "daemon/request/request.h"
#include "proto/common/text.h"

/* The first member of what is kept. Set the first group, and leave the rest zero. */
struct kept_form {
    void (*destroy)(struct kept_form *form);
    size_t bytes;

    struct kept_shelf *shelf;
    struct kept_form *prev, *next, *prev_alike, *next_alike;
};

/* Begins a key with all that a setting adds to its formulas, but for the parameters' values. */
void kept_key_begin(struct job *job, const char *kind, const struct formula_setting *setting,
                    struct text *key);
void kept_key_add_text(struct text *key, const char *text);
void kept_key_add_number(struct text *key, uint64_t number);

/* The caller owns it from then on. It is the one that was kept last under that key; or NULL. */
struct kept_form *kept_take(const struct text *key);

/* Destroys it instead if there is no room. It must hold nothing of the job's. */
void kept_put(struct job *job, const struct text *key, struct kept_form *form);

#endif
