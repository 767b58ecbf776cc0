/* Memory for turning one message into plain structs, or the other way, and the parts that several
 * requests share. Start from {0}. A failed allocation sticks, and gives NULL. */
#ifndef GPUQ_SERVER_EDGE_SCRATCH_H
#define GPUQ_SERVER_EDGE_SCRATCH_H

#include "daemon/server/call.h"

struct scratch {
    struct scratch_block *blocks;
    bool failed;
};

/* Zeroed. NULL also if `count` is 0. */
void *scratch_array(struct scratch *scratch, size_t count, size_t size);

/* A copy of at most `max_size` bytes, as valid UTF-8. NULL counts as "". Never gives NULL. */
char *scratch_text(struct scratch *scratch, const char *text, size_t max_size);

/* For a repeated field: `count` messages of one type, each with its defaults. */
void *scratch_messages(struct scratch *scratch, const ProtobufCMessageDescriptor *type,
                       size_t count);

/* A repeated field whose length is not known at first. */
struct scratch_list {
    struct scratch *scratch;
    void **items;
    size_t count, capacity;
};

void scratch_list_add(struct scratch_list *list, void *item);

/* A repeated field of the lines of `text`. */
char **scratch_lines(struct scratch *scratch, const struct text *text, size_t *count);

struct formula_setting scratch_setting(struct scratch *scratch, const struct call *call,
                                       Gpuq__Wire__Parameter *const *parameters, size_t count);

struct range *scratch_ranges(struct scratch *scratch, Gpuq__Wire__Range *const *ranges,
                             size_t count);

gpuq_status scratch_check(const struct scratch *scratch, gpuq_error *err);

/* Frees it, and passes `status` on. */
gpuq_status scratch_end(struct scratch *scratch, gpuq_status status);

#endif
