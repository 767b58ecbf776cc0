/* Planning and writing a formula's code takes longer than a small launch. So the graph keeps a note
 * of each source, by all that the code was made from. */
#include "daemon/request/kernels.h"

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/emit/plan.h"
#include "daemon/formula/graph/notes.h"
#include "daemon/formula/interpret/program.h"

#include <string.h>
#include <sys/param.h>

struct source_note {
    size_t literal_count;
    double literals[]; /* and then the source */
};

static gpuq_status write_program(void *context, struct kernel_program *out, gpuq_error *err)
{
    struct kernel_code *code = context;
    if (!code->literals)
        TRY(code_plan(code, err));
    out->thread_reals = program_write(code, &out->bytes);
    return text_check(&out->bytes, "a kernel's program", err);
}

static void add_bytes(struct text *key, const void *bytes, size_t size)
{
    text_append(key, &size, sizeof size);
    if (size > 0)
        text_append(key, bytes, size);
}

_Static_assert(sizeof(struct code_roots) == 40 && sizeof(struct kernel_code) == 96,
               "a new field that changes the source must go into the key");

/* Returns the newest node that the code uses. */
static expr_id make_key(const struct kernel_code *code, struct text *key)
{
    const size_t settings[] = {code->parameter_count, code->swept_count, code->fuses,
                               code->reserved_reals};
    expr_id newest = EXPR_NONE;
    add_bytes(key, settings, sizeof settings);
    add_bytes(key, code->definitions.data, code->definitions.size);
    for (const struct code_item *item = code->items; item; item = item->next) {
        const int64_t head[] = {item->kind, item->value, (int64_t)item->count};
        add_bytes(key, head, sizeof head);
        add_bytes(key, item->name, strlen(item->name));
        add_bytes(key, item->list, item->list ? item->count * sizeof *item->list : 0);
        for (size_t i = 0; item->functions && i < item->count; i++) {
            const struct code_roots *own = &item->functions[i].given;
            add_bytes(key, (const int[]){(int)own->kind, own->is_outlined}, 2 * sizeof(int));
            add_bytes(key, own->roots, own->count * sizeof *own->roots);
            add_bytes(key, own->knot_tables, own->knot_tables ? own->count * sizeof(int) : 0);
            for (size_t k = 0; k < own->count; k++)
                newest = MAX(newest, own->roots[k]);
        }
    }
    return newest;
}

static gpuq_status write_note(struct kernel_code *code, struct text *note, gpuq_error *err)
{
    TRY(code_plan(code, err));
    text_append(note, &(struct source_note){code->literal_count}, sizeof(struct source_note));
    text_append(note, code->literals, code->literal_count * sizeof *code->literals);
    emit_code(code, note);
    return text_check(note, "a kernel's source", err);
}

static gpuq_status load(struct job *job, struct kernel_code *code, struct kernel_recipe recipe,
                        struct graph_note *own, struct kernel **out, gpuq_error *err)
{
    if (code->has_failed || code->definitions.failed)
        return error_no_memory(err, "a kernel's code");
    own->newest = make_key(code, &own->key);
    TRY(text_check(&own->key, "a kernel's code", err));
    const char *bytes = graph_find_note(code->graph, &own->key);
    if (!bytes) {
        TRY(write_note(code, &own->value, err));
        bytes = own->value.data;
        graph_offer_note(code->graph, own);
    }
    const struct source_note *note = (const struct source_note *)bytes;
    recipe.generated = (const char *)(note->literals + note->literal_count);
    recipe.parameter_count = code->parameter_count;
    recipe.literals = note->literals;
    recipe.literal_count = (unsigned)note->literal_count;
    recipe.write_program = write_program;
    recipe.context = code;
    return pool_kernel(job, &recipe, out, err);
}

gpuq_status code_load(struct job *job, struct kernel_code *code, const char *file, unsigned team,
                      struct kernel **out, gpuq_error *err)
{
    struct graph_note note = {0};
    gpuq_status status =
        load(job, code, (struct kernel_recipe){file, .team = team}, &note, out, err);
    text_free(&note.key);
    text_free(&note.value);
    code_release(code);
    return status;
}
