/* Formulas of arrays: their shapes, and binding their placeholder index. */
#include "daemon/formula/lower/data.h"

#include <string.h>

enum {
    NODES_PER_WORK = 16,   /* that a rebuilding passes over in the time of an addition's walk */
    DEEPEST_BINDERS = 200, /* each using the one before, through definitions; bounds the stack */
};

static const struct data_scope *data_of(const struct lowering *lowering)
{
    return lowering->scope->data;
}

const struct expr_array *lower_array_in(const struct lowering *lowering, uint32_t slot)
{
    return data_of(lowering)->array(data_of(lowering)->context, slot);
}

static expr_id placeholder(struct lowering *lowering)
{
    return build_node(lowering->builder,
                      (struct expr_node){.op = EXPR_INDEX, .slot = PLACEHOLDER_SLOT});
}

static expr_id element_at(struct lowering *lowering, uint32_t slot, expr_id position)
{
    return build_node(lowering->builder,
                      (struct expr_node){.op = EXPR_ELEMENT, .a = position, .slot = slot});
}

static void load(struct lowering *lowering, uint32_t slot)
{
    const struct data_scope *data = data_of(lowering);
    if (!has_failed(lowering))
        lower_check(lowering, data->load(data->context, slot, lowering->builder->err), NULL);
}

expr_id lower_array(struct lowering *lowering, uint32_t slot)
{
    load(lowering, slot);
    return element_at(lowering, slot, placeholder(lowering));
}

expr_id lower_size(struct lowering *lowering, const struct token *token, uint64_t size)
{
    const struct data_scope *data = data_of(lowering);
    struct expr_node leaf = {.op = EXPR_PARAMETER};
    if (!has_failed(lowering))
        lower_check(lowering,
                    data->add_size(data->context, size, &leaf.slot, lowering->builder->err), token);
    return build_node(lowering->builder, leaf);
}

static expr_id rebuild(struct lowering *lowering, const struct token *token, expr_id root,
                       expr_id (*replace)(void *context, expr_id id), void *context)
{
    lowering->work_left -= (double)root / NODES_PER_WORK;
    if (lowering->work_left < 0)
        refuse_at_limit(lowering, token, "the formula has too many reducers and subscripts");
    return build_replacing(lowering->builder, root, replace, context);
}

/* ---- Shapes ---- */

struct shape_search {
    struct lowering *lowering;
    const struct token *token;
    const struct expr_array *found;
    expr_id its_node;
};

static expr_id compare_shape(void *context, expr_id id)
{
    struct shape_search *search = context;
    struct lowering *lowering = search->lowering;
    if (!is_array_valued(lowering, id))
        return id;
    if (!expr_is_whole_array(lowering->builder->graph, id))
        return EXPR_NONE;
    const struct expr_array *own = lower_array_in(lowering, node_at(lowering, id)->slot),
                            *other = search->found ? search->found : own;
    if (own->dims != other->dims ||
        memcmp(own->shape, other->shape, own->dims * sizeof *own->shape) != 0)
        refuse(lowering, search->token,
               "the arrays must have equal shapes, but '%.80s' has %s and '%.80s' has %s",
               own->name, array_shape_words(own).text, other->name, array_shape_words(other).text);
    search->found = own;
    search->its_node = id;
    return id;
}

static struct shape_search search_shape(struct lowering *lowering, const struct token *token,
                                        expr_id value)
{
    struct shape_search search = {lowering, token, NULL, EXPR_NONE};
    if (!has_failed(lowering) && compare_shape(&search, value) == EXPR_NONE)
        rebuild(lowering, token, value, compare_shape, &search);
    return search;
}

const struct expr_array *lower_shape_of(struct lowering *lowering, const struct token *token,
                                        expr_id value)
{
    const struct expr_array *found = search_shape(lowering, token, value).found;
    return has_failed(lowering) ? NULL : found;
}

expr_id lower_keep_shape(struct lowering *lowering, const struct token *token, expr_id operand,
                         expr_id result)
{
    if (!lowering->scope || has_failed(lowering) || !is_array_valued(lowering, operand) ||
        is_array_valued(lowering, result))
        return result;
    struct builder *builder = lowering->builder;
    const struct expr_node node = *node_at(lowering, result);
    if (node.op == EXPR_COMPLEX || node.op == EXPR_LIST)
        return build_binary(builder, node.op, lower_keep_shape(lowering, token, operand, node.a),
                            node.b);
    expr_id array = search_shape(lowering, token, operand).its_node;
    return BUILD(builder, "where(isnan(a), b, b)", array, result);
}

/* ---- Binding the placeholder ---- */

/* A binder's slot is above those of the indices that it uses. So one that used the placeholder may
 * have to move up, and with it those inside it. */
struct index_change {
    struct lowering *lowering;
    const struct token *token;
    expr_id position;
    unsigned moved; /* the slots of the binders around that have moved, and the placeholder's */
    uint8_t new_slots[PLACEHOLDER_SLOT];
    unsigned depth;
};

static unsigned slot_above(unsigned indices)
{
    indices &= ~EACH_ELEMENT;
    return indices ? 32 - (unsigned)__builtin_clz(indices) : 0;
}

static expr_id substitute(void *context, expr_id id);

static expr_id substitute_in_binder(const struct index_change *outer, struct expr_node binder)
{
    struct lowering *lowering = outer->lowering;
    unsigned indices = binder.free_indices & ~outer->moved;
    if (binder.free_indices & EACH_ELEMENT)
        indices |= node_at(lowering, outer->position)->free_indices;
    for (unsigned slot = 0; slot < PLACEHOLDER_SLOT; slot++)
        if ((binder.free_indices & outer->moved) >> slot & 1)
            indices |= 1U << outer->new_slots[slot];

    struct index_change inner = *outer;
    inner.moved &= ~(1U << binder.slot);
    if (slot_above(indices) > binder.slot) {
        inner.moved |= 1U << binder.slot;
        inner.new_slots[binder.slot] = (uint8_t)slot_above(indices);
        binder.slot = slot_above(indices);
    }
    if (binder.slot == PLACEHOLDER_SLOT || inner.depth++ == DEEPEST_BINDERS)
        return refuse_at_limit(lowering, outer->token, "loops and reducers are nested too deeply");
    for (int i = 0; i < MAX_OPERANDS && binder.operands[i] != EXPR_NONE; i++)
        binder.operands[i] =
            rebuild(lowering, outer->token, binder.operands[i], substitute, &inner);
    return build_node(lowering->builder, binder);
}

static expr_id substitute(void *context, expr_id id)
{
    const struct index_change *change = context;
    struct expr_node node = *node_at(change->lowering, id);
    if (!(node.free_indices & change->moved) || has_failed(change->lowering))
        return id;
    if (node.op == EXPR_BINDER)
        return substitute_in_binder(change, node);
    if (node.op != EXPR_INDEX)
        return EXPR_NONE;
    if (node.slot == PLACEHOLDER_SLOT)
        return change->position;
    node.slot = change->new_slots[node.slot];
    return build_node(change->lowering->builder, node);
}

expr_id lower_element_of(struct lowering *lowering, const struct token *token, expr_id value,
                         expr_id position)
{
    if (has_failed(lowering))
        return EXPR_NONE;
    if (!expr_is_whole_array(lowering->builder->graph, value))
        return rebuild(lowering, token, value, substitute,
                       &(struct index_change){lowering, token, position, EACH_ELEMENT, {0}, 0});
    uint32_t slot = node_at(lowering, value)->slot;
    load(lowering, slot);
    return element_at(lowering, slot, position);
}

expr_id lower_loop_over_data(struct lowering *lowering, const struct token *token,
                             enum expr_op combine, expr_id term, uint64_t count)
{
    if (has_failed(lowering))
        return EXPR_NONE;
    unsigned slot = slot_above(node_at(lowering, term)->free_indices);
    if (slot == PLACEHOLDER_SLOT)
        return refuse_at_limit(lowering, token, "loops and reducers are nested too deeply");
    struct expr_node index = {.op = EXPR_INDEX, .slot = slot, .number = (double)count - 1};
    struct expr_node binder = {.op = EXPR_BINDER,
                               .binds = BINDS_DATA,
                               .combine = combine,
                               .slot = slot,
                               .number = (double)count};
    binder.a = lower_element_of(lowering, token, term, build_node(lowering->builder, index));
    binder.b = build_integer(lowering->builder, int128_from_i64(0));
    binder.c = lower_size(lowering, token, count - 1);
    return build_node(lowering->builder, binder);
}

/* ---- Where an array is expected ---- */

static bool find_array(struct lowering *lowering, const struct token *token, const char *name,
                       uint32_t *slot)
{
    const struct data_scope *data = data_of(lowering);
    if (has_failed(lowering))
        return false;
    gpuq_status status = data->find_array(data->context, name, false, slot, lowering->builder->err);
    return status != GPUQ_ERR_NOT_FOUND && lower_check(lowering, status, token);
}

static expr_id row_as_array(void *context, expr_id id)
{
    struct lowering *lowering = context;
    const struct expr_scope *scope = lowering->scope;
    const struct expr_node *node = node_at(lowering, id);
    if (node->op != EXPR_VARIABLE)
        return node->uses & EXPR_USES_VARIABLE ? EXPR_NONE : id;
    struct expr_rows rows;
    uint32_t slot;
    return scope->find_rows(scope->context, node->slot, &rows) && rows.array &&
                   find_array(lowering, NULL, rows.array, &slot)
               ? lower_array(lowering, slot)
               : id;
}

expr_id lower_rows_as_arrays(struct lowering *lowering, expr_id value)
{
    return lowering->scope->find_rows && expr_varies(lowering->builder->graph, value)
               ? rebuild(lowering, NULL, value, row_as_array, lowering)
               : value;
}

bool lower_names_array(struct lowering *lowering, const struct token *name, expr_id *value)
{
    if (!lowering->scope || has_failed(lowering))
        return false;
    const struct name_text text = token_name(name);
    *value = lower_find_binding(lowering, text.text);
    if (*value != EXPR_NONE) {
        *value = lower_rows_as_arrays(lowering, *value);
        return is_array_valued(lowering, *value);
    }
    uint32_t slot;
    if (find_array(lowering, name, text.text, &slot))
        *value = element_at(lowering, slot, placeholder(lowering));
    return *value != EXPR_NONE;
}

/* No variable has a place in such an argument, so an array of the same name comes first. */
static gpuq_status find_array_first(void *context, const char *name, bool shadows_only,
                                    struct expr_symbol *symbol, gpuq_error *err)
{
    const struct expr_scope *outer = context;
    const struct data_scope *data = outer->data;
    gpuq_status status = outer->find(outer->context, name, shadows_only, symbol, err);
    if (status != GPUQ_OK || symbol->op != EXPR_VARIABLE)
        return status;
    struct expr_rows rows;
    if (outer->find_rows) /* which notes that it was not wanted as a variable */
        outer->find_rows(outer->context, symbol->slot, &rows);
    uint32_t slot;
    status = data->find_array(data->context, name, shadows_only, &slot, err);
    if (status == GPUQ_OK)
        *symbol = (struct expr_symbol){.op = EXPR_ELEMENT, .slot = slot};
    return status == GPUQ_ERR_NOT_FOUND ? GPUQ_OK : status;
}

static void list_outer_names(void *context, void (*offer)(void *to, const char *name), void *to)
{
    const struct expr_scope *outer = context;
    outer->list(outer->context, offer, to);
}

static bool find_outer_rows(void *context, uint32_t variable, struct expr_rows *rows)
{
    const struct expr_scope *outer = context;
    return outer->find_rows(outer->context, variable, rows);
}

static expr_id lower_with_arrays_first(struct lowering *lowering, const struct syntax *argument)
{
    const struct expr_scope *around = lowering->scope;
    struct expr_scope outer = around->outer ? *around->outer : *around;
    const struct expr_scope inner = {.context = &outer,
                                     .find = find_array_first,
                                     .list = list_outer_names,
                                     .data = outer.data,
                                     .find_rows = outer.find_rows ? find_outer_rows : NULL,
                                     .outer = &outer};
    lowering->scope = &inner;
    expr_id value = lower_rows_as_arrays(lowering, lower_value(lowering, argument));
    lowering->scope = around;
    return value;
}

expr_id lower_array_argument(struct lowering *lowering, const struct token *function,
                             const struct syntax *argument)
{
    expr_id value;
    bool is_name = argument->kind == SYNTAX_NAME && !argument->children;
    if (is_name && lower_names_array(lowering, argument->token, &value))
        return value;
    if (is_name && lower_find_binding(lowering, token_name(argument->token).text) == EXPR_NONE)
        return refuse(lowering, argument->token, "%s needs arrays, and there is none named '%s'",
                      shown(function).text, shown(argument->token).text);
    value = lower_with_arrays_first(lowering, argument);
    if (is_array_valued(lowering, value))
        return value;
    return refuse(lowering, argument->token,
                  "%s needs an array here, or a formula of arrays, and this is %s",
                  shown(function).text,
                  lower_length(lowering, value) > 0 ? "a list; arrays come from --file or put"
                                                    : "one number");
}

expr_id lower_len(struct lowering *lowering, const struct syntax *call)
{
    const struct syntax *argument = call->children;
    if (!argument || (argument->next && argument->next->next))
        return refuse(lowering, call->token,
                      "len takes an array, and perhaps an axis: len(d) or len(Q, 1)");
    const struct expr_array *array = lower_shape_of(
        lowering, argument->token, lower_array_argument(lowering, call->token, argument));
    expr_id axis = argument->next ? lower_node(lowering, argument->next) : EXPR_NONE;
    if (!array || has_failed(lowering))
        return EXPR_NONE;
    double number = axis == EXPR_NONE                            ? 0
                    : node_at(lowering, axis)->op == EXPR_NUMBER ? node_at(lowering, axis)->number
                                                                 : NAN;
    if (!(number >= 0 && number < array->dims && number == floor(number)))
        return refuse(lowering, argument->next ? argument->next->token : argument->token,
                      "len needs the number of an axis, from 0, and '%.80s' has the shape %s",
                      array->name, array_shape_words(array).text);
    return lower_size(lowering, call->token, array->shape[(unsigned)number]);
}

/* ---- Where none is ---- */

/* The first use of the name that no reducer, table or definition encloses. */
static const struct token *find_bare_use(const struct syntax *node, const char *name)
{
    if (node->kind == SYNTAX_NAME && !node->children)
        return token_is(node->token, name) ? node->token : NULL;
    bool takes_arrays = node->kind == SYNTAX_CALL && node->children && !node->children->next &&
                        lower_is_reducer(token_name(node->token).text);
    if (takes_arrays || node->kind == SYNTAX_DEFINITION)
        return NULL;
    if (node->kind == SYNTAX_CALL && node->children && lower_is_table(token_name(node->token).text))
        return find_bare_use(node->children, name);
    for (const struct syntax *child = node->children; child; child = child->next) {
        const struct token *found = find_bare_use(child, name);
        if (found)
            return found;
    }
    return NULL;
}

expr_id lower_refuse_bare_array(struct lowering *lowering, const struct syntax *formula,
                                expr_id value)
{
    if (!lowering->scope || has_failed(lowering) || !is_array_valued(lowering, value))
        return value;
    const struct syntax *last = formula;
    if (formula->kind == SYNTAX_BLOCK)
        for (last = formula->children; last->next;)
            last = last->next;
    const struct expr_array *array = lower_shape_of(lowering, last->token, value);
    if (!array)
        return EXPR_NONE;
    const struct token *use = find_bare_use(formula, array->name);
    return refuse(lowering, use ? use : last->token,
                  "'%.80s' is an array, and one number is needed here: put it inside sum, prod, "
                  "mean, min or max, take an element, as in %.80s[0], or make it a table, as in "
                  "interp(x, XS, YS)",
                  array->name, array->name);
}
