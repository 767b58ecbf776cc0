/* Loop bounds and subscripts. Inside kept loops they are worked out for every value of the indices,
 * so that a kernel never meets a bound or a name that has not been checked. */
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/data.h"
#include "daemon/formula/lower/diff.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PICKED = 4096,
    MOST_NAMES_AMONG_ELEMENTS = 32,
    LOOKUP_WORK = 20,
};

#define LARGEST_INDEX 1e15

/* A pass over all the values of one expression. */
struct index_scan {
    struct lowering *lowering;
    expr_id id;
    const struct token *token;
    const char *what;
    unsigned indices; /* those that it depends on, directly or through their bounds */
    double index[MAX_KEPT_LOOPS];
    struct interval range;
    bool *is_taken; /* NULL, or by value from range.lower, once that is known */
};

static void refuse_as_too_long(const struct index_scan *scan)
{
    refuse_at_limit(scan->lowering, scan->token,
                    "%s takes too long to work out: it is too complex, or its loops are too long",
                    scan->what);
}

static void check_is_known(const struct index_scan *scan)
{
    struct lowering *lowering = scan->lowering;
    unsigned uses = node_at(lowering, scan->id)->uses;
    unsigned free_indices = node_at(lowering, scan->id)->free_indices;
    if ((uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER | EXPR_USES_INTEGRAL)) ||
        (free_indices & EACH_ELEMENT))
        refuse(lowering, scan->token, "%s may use only numbers, parameters and loop indices",
               scan->what);
    if (uses & EXPR_USES_SWEPT)
        refuse(lowering, scan->token, "%s cannot depend on a parameter that is swept", scan->what);
    /* The evaluator would take a binder inside for one of those around it. */
    if ((uses & EXPR_USES_BINDER) && free_indices)
        lower_demand_unrolling(lowering, free_indices, scan->token);
    else if ((uses & EXPR_USES_BINDER) &&
             expr_cost(lowering->builder->graph, &scan->id, 1) > lowering->work_left)
        refuse_as_too_long(scan);
}

static double value_of(struct index_scan *scan, expr_id id)
{
    struct lowering *lowering = scan->lowering;
    if (node_at(lowering, id)->op == EXPR_NUMBER)
        return node_at(lowering, id)->number;
    double before = lowering->evaluator->work;
    double value = evaluate_real(lowering->evaluator, id, scan->index);
    lowering->work_left -= lowering->evaluator->work - before;
    if (lowering->work_left < 0)
        refuse_as_too_long(scan);
    return value;
}

static void note_value(struct index_scan *scan)
{
    double value = value_of(scan, scan->id);
    if (value != floor(value))
        refuse(scan->lowering, scan->token, "%s must be a whole number", scan->what);
    if (fabs(value) > LARGEST_INDEX)
        refuse_at_limit(scan->lowering, scan->token, "%s must be finite, and at most 1e15 in size",
                        scan->what);
    if (has_failed(scan->lowering))
        return;
    scan->range = hull(scan->range, interval_of(value));
    if (scan->is_taken)
        scan->is_taken[(size_t)(value - scan->range.lower)] = true;
}

/* Goes through the open loops from number `slot` inwards. */
static void scan_from(struct index_scan *scan, unsigned slot)
{
    struct lowering *lowering = scan->lowering;
    while (slot < lowering->loop_count && !(scan->indices >> slot & 1))
        slot++;
    if (slot == lowering->loop_count) {
        note_value(scan);
        return;
    }
    double *index = &scan->index[slot], last = value_of(scan, lowering->loops[slot].upper);
    *index = value_of(scan, lowering->loops[slot].lower);
    while (*index <= last && !has_failed(lowering)) {
        scan_from(scan, slot + 1);
        ++*index;
    }
}

static struct index_scan scan_values(struct lowering *lowering, expr_id id,
                                     const struct token *token, const char *what)
{
    struct index_scan scan = {lowering, id, token, what, .range = INTERVAL_NOTHING};
    if (!has_failed(lowering))
        check_is_known(&scan);
    if (has_failed(lowering))
        return scan;
    lower_note_whole(lowering, id);
    scan.indices = node_at(lowering, id)->free_indices;
    /* An inner loop that is empty for some of the outer indices keeps those from being used. */
    for (unsigned slot = lowering->loop_count; scan.indices && slot-- > 0;) {
        unsigned in_bounds = node_at(lowering, lowering->loops[slot].lower)->free_indices |
                             node_at(lowering, lowering->loops[slot].upper)->free_indices;
        if (in_bounds)
            scan.indices |= in_bounds | 1U << slot;
    }
    scan_from(&scan, 0);
    return scan;
}

struct interval lower_bound_range(struct lowering *lowering, expr_id bound,
                                  const struct token *token)
{
    return scan_values(lowering, bound, token, "a loop's bound").range;
}

struct interval lower_subscript_range(struct lowering *lowering, expr_id subscript,
                                      const struct token *token)
{
    return scan_values(lowering, subscript, token, "a subscript").range;
}

struct numbered_name {
    char text[MAX_NAME_BYTES + 24];
};

static struct numbered_name numbered_name(const struct token *stem, double number)
{
    struct numbered_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*s%lld", (int)stem->length, stem->text,
                   (i64)number);
    return name;
}

/* What x3 stands for, or else the element of the array x. */
static expr_id resolve_element(struct lowering *lowering, const struct syntax *name,
                               double subscript)
{
    const struct numbered_name full = numbered_name(name->token, subscript);
    expr_id value = lower_look_up(lowering, name->token, full.text), array;
    if (value != EXPR_NONE)
        return value;
    return lower_names_array(lowering, name->token, &array)
               ? lower_checked_element(lowering, name, array,
                                       build_real(lowering->builder, subscript), EXPR_NONE)
               : lower_resolve(lowering, name->token, full.text);
}

/* False unless the names are all real variables, or all parameters. The lowest is always taken,
 * and stands in for those that are not. */
static bool fill_pick(struct lowering *lowering, const struct syntax *name, const bool *is_taken,
                      struct pick *pick)
{
    for (uint32_t k = 0; k < pick->count; k++) {
        expr_id id = resolve_element(lowering, name, (double)(pick->first + (is_taken[k] ? k : 0)));
        if (has_failed(lowering))
            return false;
        const struct expr_node *leaf = node_at(lowering, id);
        if (k == 0)
            pick->kind = leaf->op == EXPR_PARAMETER ? EXPR_PARAMETER : EXPR_VARIABLE;
        if (leaf->op != pick->kind || expr_is_integer(leaf))
            return false;
        pick->slots[k] = leaf->slot;
        pick->uses |= leaf->uses;
        pick->variables |= leaf->variables;
    }
    return true;
}

static expr_id build_pick(struct index_scan *scan, const struct syntax *written)
{
    const struct token *name = written->token;
    struct lowering *lowering = scan->lowering;
    unsigned free_indices = node_at(lowering, scan->id)->free_indices;
    double span = scan->range.upper - scan->range.lower + 1;
    if (span > MOST_PICKED)
        return lower_demand_unrolling(lowering, free_indices, name);
    bool is_taken[MOST_PICKED] = {0};
    scan->is_taken = is_taken;
    scan_from(scan, 0);
    scan->is_taken = NULL;
    lowering->work_left -= LOOKUP_WORK * span;

    struct pick pick = {.first = (int64_t)scan->range.lower, .count = (uint32_t)span};
    gpuq_error *err = lowering->builder->err;
    pick.slots = calloc(pick.count, sizeof *pick.slots);
    if (!pick.slots)
        return mistake_note(&lowering->mistake, GPUQ_ERR_NOMEM, name,
                            "out of memory for a formula");
    if (has_failed(lowering) || !fill_pick(lowering, written, is_taken, &pick)) {
        free(pick.slots);
        return lower_demand_unrolling(lowering, free_indices, name);
    }
    struct expr_node node = {.op = EXPR_PICK, .a = scan->id};
    lower_check(lowering, graph_add_pick(lowering->builder->graph, &pick, &node.slot, err), name);
    return build_node(lowering->builder, node);
}

/* ---- Names among elements: x[3] is x3 where that exists, also if x is an array ---- */

struct numbered_names {
    const struct token *stem;
    struct interval range;
    size_t count;
    double numbers[MOST_NAMES_AMONG_ELEMENTS];
};

static void offer_number(void *to, const char *name)
{
    struct numbered_names *found = to;
    if (strncmp(name, found->stem->text, found->stem->length) != 0)
        return;
    double number = (double)strtoll(name + found->stem->length, NULL, 10);
    if (fabs(number) > LARGEST_INDEX || !contains(found->range, number) ||
        strcmp(name, numbered_name(found->stem, number).text) != 0)
        return;
    if (found->count < MOST_NAMES_AMONG_ELEMENTS)
        found->numbers[found->count] = number;
    found->count++;
}

static struct numbered_names find_numbered_names(struct lowering *lowering,
                                                 const struct token *stem, struct interval range)
{
    struct numbered_names found = {.stem = stem, .range = range};
    lowering->scope->list(lowering->scope->context, offer_number, &found);
    for (uint32_t i = 0; i < lowering->binding_count; i++) {
        graph_pace(lowering->builder->graph, TOKEN_WORK);
        const struct name_text name = token_name(&lowering->bindings[i].name);
        if (lower_binding_named(lowering, name.text, false) == i)
            offer_number(&found, name.text);
    }
    return found;
}

static expr_id mix_names_and_elements(struct lowering *lowering, const struct syntax *name,
                                      expr_id array, expr_id subscript,
                                      const struct numbered_names *names)
{
    struct builder *builder = lowering->builder;
    expr_id is_named[MOST_NAMES_AMONG_ELEMENTS], any = EXPR_NONE;
    for (size_t i = 0; i < names->count; i++) {
        is_named[i] =
            build_binary(builder, EXPR_EQUAL, subscript, build_real(builder, names->numbers[i]));
        any = i ? build_binary(builder, EXPR_OR, any, is_named[i]) : is_named[i];
    }
    expr_id value = lower_checked_element(lowering, name, array, subscript, any);
    for (size_t i = 0; i < names->count; i++) {
        expr_id named = resolve_element(lowering, name, names->numbers[i]);
        value = lower_apply(
            lowering, name->token,
            (struct expr_node){.op = EXPR_WHERE, .operands = {is_named[i], named, value}});
    }
    return value;
}

/* Gives EXPR_NONE without failing where it is mostly names that the subscript picks. */
static expr_id lower_moving_element(struct lowering *lowering, const struct syntax *name,
                                    expr_id array, expr_id subscript)
{
    const struct expr_array *form = lower_shape_of(lowering, name->token, array);
    if (!form)
        return EXPR_NONE;
    const struct expr_node *node = node_at(lowering, subscript);
    bool is_of_loops = !(node->uses & USES_UNKNOWNS) && !(node->free_indices & EACH_ELEMENT);
    struct numbered_names names = find_numbered_names(
        lowering, name->token, between(0, is_of_loops ? INFINITY : (double)form->count - 1));
    if (names.count > 0 && !is_of_loops)
        return refuse(lowering, name->token,
                      "this could mean an element of '%s' or the name '%s'; rename one of them",
                      shown(name->token).text, numbered_name(name->token, names.numbers[0]).text);
    if (names.count > 0)
        names =
            find_numbered_names(lowering, name->token,
                                lower_subscript_range(lowering, subscript, name->children->token));
    bool are_all_names =
        names.count > 0 && (double)names.count > names.range.upper - names.range.lower;
    return are_all_names || names.count > (form->dims == 1 ? MOST_NAMES_AMONG_ELEMENTS : 0)
               ? EXPR_NONE
               : mix_names_and_elements(lowering, name, array, subscript, &names);
}

expr_id lower_subscripted(struct lowering *lowering, const struct syntax *name)
{
    expr_id subscript = lower_node(lowering, name->children), array;
    if (has_failed(lowering))
        return EXPR_NONE;
    const struct expr_node *node = node_at(lowering, subscript);
    bool moves = node->free_indices || (node->uses & USES_UNKNOWNS);
    if ((moves || name->children->next) && lower_names_array(lowering, name->token, &array)) {
        expr_id element = name->children->next
                              ? lower_checked_element(lowering, name, array, subscript, EXPR_NONE)
                              : lower_moving_element(lowering, name, array, subscript);
        if (element != EXPR_NONE)
            return element;
    }
    if (name->children->next)
        return refuse(lowering, name->token,
                      "only an array takes several subscripts, and there is none named '%s'",
                      shown(name->token).text);
    struct index_scan scan = scan_values(lowering, subscript, name->children->token, "a subscript");
    if (has_failed(lowering))
        return EXPR_NONE;
    if (is_empty(scan.range)) /* in a loop that never runs */
        return subscript;
    if (scan.range.lower == scan.range.upper)
        return resolve_element(lowering, name, scan.range.lower);
    return build_pick(&scan, name);
}
