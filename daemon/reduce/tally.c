#include "daemon/reduce/tally.h"

#include <stdlib.h>

#define NAME_PREFIX(kind, prefix, unused) [kind] = #prefix,
static const char *const prefixes[] = {TALLY_KINDS(NAME_PREFIX, )};

static bool same_setting(const struct tally *tally, const union tally_setting *other)
{
    if (tally->kind == TALLY_HISTOGRAM) {
        const struct histogram_setting *a = &tally->setting.histogram, *b = &other->histogram;
        return HISTOGRAM_EDGE(a, 0) == HISTOGRAM_EDGE(b, 0) && a->last_edge == b->last_edge &&
               a->bins == b->bins;
    }
    if (tally->kind == TALLY_WINDOW) {
        const struct window_setting *a = &tally->setting.window, *b = &other->window;
        return a->part == b->part && a->prefix[0] == b->prefix[0] && a->prefix[1] == b->prefix[1] &&
               a->low == b->low && a->span == b->span && a->list_size == b->list_size;
    }
    return !tally->has_setting;
}

gpuq_status tallies_add(struct tally_list *list, struct tally_request request, struct tally **out,
                        gpuq_error *err)
{
    struct tally **link = &list->first;
    for (; (*out = *link); link = &(*link)->next)
        if ((*out)->kind == request.kind && (*out)->value == request.value &&
            (*out)->flags == request.flags && same_setting(*out, request.setting))
            return GPUQ_OK;

    struct tally *tally = calloc(1, sizeof *tally);
    if (!tally)
        return error_no_memory(err, "a reducer");
    tally->kind = request.kind;
    tally->value = request.value;
    tally->flags = request.flags;
    tally->parts = elements_parts(list->elements, request.value);
    tally->is_integer = request.value != EXPR_NONE &&
                        expr_is_integer(expr_node(list->elements->graph, request.value));
    tally->has_setting = request.setting != NULL;
    if (request.setting)
        tally->setting = *request.setting;
    *out = *link = tally;
    return GPUQ_OK;
}

void tallies_clear(struct tally_list *list)
{
    while (list->first) {
        struct tally *tally = list->first;
        list->first = tally->next;
        free(tally->counts);
        free(tally);
    }
}

void kernel_tallies_add(struct kernel_tallies *tallies, const struct tally *tally, unsigned setting,
                        struct walk_order *order)
{
    const unsigned number = tallies->count++;
    tallies->kinds[number] = (int)tally->kind;
    tallies->values[number] = (int)walk_value(order, tally->value);
    tallies->parts[number] = (int)tally->parts;
    tallies->flags[number] = (int)tally->flags;
    tallies->settings[number] = (int)setting;
}

void kernel_tallies_describe(const struct kernel_tallies *tallies, struct kernel_code *code)
{
    code_set(code, "TALLIES_IN_KERNEL", (int)tallies->count);
    code_list(code, "tally_kinds", tallies->kinds, tallies->count);
    code_list(code, "tally_values", tallies->values, tallies->count);
    code_list(code, "tally_parts", tallies->parts, tallies->count);
    code_list(code, "tally_flags", tallies->flags, tallies->count);
    code_list(code, "tally_settings", tallies->settings, tallies->count);

    struct text *out = code_definitions(code);
    text_add(out, "#define TALLIES(X)");
    for (unsigned i = 0; i < tallies->count; i++)
        text_printf(out, " X(%s, %u, %d, %d, %d, %d)", prefixes[tallies->kinds[i]], i,
                    tallies->values[i], tallies->parts[i], tallies->flags[i], tallies->settings[i]);
    text_add(out, "\n");
}

static double extreme_part(const struct tally *tally, u64 key)
{
    if (key == ~0ULL || !key)
        return NAN;
    return double_of_key(tally->flags & TALLY_LEAST ? ~key : key);
}

void tally_set_extreme(struct tally *tally, const u64 *keys)
{
    struct number *number = &tally->number, part;
    number_set_double(number, extreme_part(tally, keys[0]));
    number->is_integer = tally->is_integer;
    for (unsigned i = 1; i < tally->parts; i++) {
        number_set_double(&part, extreme_part(tally, keys[i]));
        dyadic_add(&number->exact, &number->exact, &part.exact);
    }
}
