/* The daemon's own formulas are parsed once: preparing a request builds dozens of them. */
#include "daemon/formula/lower/lowering.h"

#include <stdlib.h>
#include <uthash.h>

struct own_tree {
    struct syntax_tree tree;
    UT_hash_handle hh;
    char text[];
};

/* The engine thread's. Their texts are constants of the program, so they are few. */
static struct own_tree *own_trees;

static gpuq_status add(struct own_tree *own, size_t length, gpuq_error *err)
{
    TRY(syntax_parse(own->text, UINT32_MAX, lower_is_callable, &(struct pacer){0}, &own->tree,
                     err));
    HASH_ADD(hh, own_trees, text, (unsigned)length, own);
    return own->hh.tbl ? GPUQ_OK : error_no_memory(err, "a formula");
}

gpuq_status lower_own_tree(const char *text, const struct syntax_tree **out, gpuq_error *err)
{
    size_t length = strlen(text);
    struct own_tree *own;
    HASH_FIND(hh, own_trees, text, (unsigned)length, own);
    if (!own) {
        if (!(own = calloc(1, sizeof *own + length + 1)))
            return error_no_memory(err, "a formula");
        memcpy(own->text, text, length);
        gpuq_status status = add(own, length, err);
        if (status != GPUQ_OK) {
            syntax_release(&own->tree);
            free(own);
            return status;
        }
    }
    *out = &own->tree;
    return GPUQ_OK;
}
