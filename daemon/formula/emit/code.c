#include "daemon/formula/emit/plan.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static void *copy_of(struct kernel_code *code, const void *data, size_t size)
{
    void *copy = data && size ? malloc(size) : NULL;
    code->has_failed |= data && size && !copy;
    return copy ? memcpy(copy, data, size) : NULL;
}

static struct code_item *add_item(struct kernel_code *code, struct code_item like)
{
    struct code_item *item = copy_of(code, &like, sizeof like);
    if (item)
        DL_APPEND(code->items, item);
    return item;
}

void code_set(struct kernel_code *code, const char *name, int value)
{
    add_item(code, (struct code_item){ITEM_SETTING, name, .value = value});
}

void code_list(struct kernel_code *code, const char *name, const int *values, size_t count)
{
    struct code_item *item = add_item(code, (struct code_item){ITEM_LIST, name, .count = count});
    if (item)
        item->list = copy_of(code, values, count * sizeof *values);
}

static void add_functions(struct kernel_code *code, enum code_item_kind kind, const char *name,
                          const struct code_roots *given, size_t count)
{
    struct code_item *item = add_item(code, (struct code_item){kind, name, .count = 0});
    if (!item || !(item->functions = calloc(count + 1, sizeof *item->functions))) {
        code->has_failed = true;
        return;
    }
    for (; item->count < count; item->count++) {
        struct code_roots own = given[item->count];
        own.roots = copy_of(code, own.roots, own.count * sizeof *own.roots);
        own.knot_tables = copy_of(code, own.knot_tables, own.count * sizeof *own.knot_tables);
        item->functions[item->count].given = own;
    }
}

void code_function(struct kernel_code *code, const char *name, const struct code_roots *roots)
{
    add_functions(code, ITEM_FUNCTION, name, roots, 1);
}

void code_cases(struct kernel_code *code, const char *name, const struct code_roots *cases,
                size_t count)
{
    add_functions(code, ITEM_CASES, name, cases, count);
}

gpuq_status code_plan(struct kernel_code *code, gpuq_error *err)
{
    code->literals = malloc(FRAME_INLINE_PARAMETERS * sizeof *code->literals);
    code->has_failed |= !code->literals || code->definitions.failed;
    for (struct code_item *item = code->items; item; item = item->next)
        for (size_t i = 0; item->functions && i < item->count && !code->has_failed; i++)
            code->has_failed = !plan_function(&item->functions[i], code);
    return code->has_failed ? error_no_memory(err, "a kernel's code") : GPUQ_OK;
}

void code_release(struct kernel_code *code)
{
    struct code_item *item, *next;
    DL_FOREACH_SAFE (code->items, item, next) {
        for (size_t i = 0; item->functions && i < item->count; i++) {
            struct planned_function *function = &item->functions[i];
            free((void *)function->given.roots);
            free((void *)function->given.knot_tables);
            schedule_release(&function->schedule);
            free(function->plans);
        }
        free(item->functions);
        free(item->list);
        free(item);
    }
    text_free(&code->definitions);
    free(code->literals);
    *code = (struct kernel_code){0};
}
