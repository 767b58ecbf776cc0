/* What names mean: definitions first, then the request's names, with the constants among them. */
#include "daemon/formula/lower/data.h"
#include "daemon/formula/lower/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct constant {
    const char *name;
    struct compensated value;
} constants[] = {{"pi", {M_PI, 1.2246467991473532e-16, 1e-32}},
                 {"e", {M_E, 1.4456468917292502e-16, 1e-32}},
                 {"inf", {INFINITY, 0, 0}},
                 {"nan", {NAN, 0, 0}}};

static const struct constant *find_constant(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(name, constants[i].name) == 0)
            return &constants[i];
    return NULL;
}

/* FNV-1a, folded. */
static uint32_t *bucket_of(struct lowering *lowering, const char *name, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    graph_pace(lowering->builder->graph, NODE_WORK + length);
    return &lowering->bindings[(hash ^ hash >> 16) & (lowering->binding_capacity - 1)].bucket;
}

static void link_binding(struct lowering *lowering, uint32_t number)
{
    struct binding *binding = &lowering->bindings[number];
    uint32_t *bucket = bucket_of(lowering, binding->name.text, binding->name.length);
    binding->shadowed = *bucket;
    *bucket = number + 1;
}

static gpuq_status grow_bindings(struct lowering *lowering)
{
    uint32_t capacity = lowering->binding_capacity ? 2 * lowering->binding_capacity : 8;
    struct binding *more = realloc(lowering->bindings, capacity * sizeof *more);
    if (!more)
        return error_no_memory(lowering->builder->err, "a formula");
    lowering->bindings = more;
    lowering->binding_capacity = capacity;
    for (uint32_t i = 0; i < capacity; i++) {
        graph_pace(lowering->builder->graph, NODE_WORK);
        more[i].bucket = 0;
    }
    for (uint32_t i = 0; i < lowering->binding_count; i++)
        link_binding(lowering, i);
    return GPUQ_OK;
}

void lower_define(struct lowering *lowering, const struct token *name, expr_id value,
                  const struct syntax *function)
{
    if (has_failed(lowering) || (lowering->binding_count == lowering->binding_capacity &&
                                 !lower_check(lowering, grow_bindings(lowering), NULL)))
        return;
    struct binding *binding = &lowering->bindings[lowering->binding_count];
    *binding = (struct binding){.name = *name,
                                .value = value,
                                .function = function,
                                .frame = lowering->frame,
                                .serial = ++lowering->bindings_made,
                                .innermost_index =
                                    lowering->binding_count ? binding[-1].innermost_index : 0,
                                .bucket = binding->bucket};
    link_binding(lowering, lowering->binding_count++);
}

void lower_bind(struct lowering *lowering, const struct token *name, expr_id value)
{
    value = lower_tag_definition(lowering, name, value);
    lower_define(lowering, name, value, NULL);
    if (!has_failed(lowering) && value != EXPR_NONE && node_at(lowering, value)->op != EXPR_NUMBER)
        lowering->bindings[lowering->binding_count - 1].innermost_index = lowering->bindings_made;
}

void lower_unbind(struct lowering *lowering, uint32_t remaining)
{
    while (lowering->binding_count > remaining) {
        const struct binding *last = &lowering->bindings[--lowering->binding_count];
        *bucket_of(lowering, last->name.text, last->name.length) = last->shadowed;
    }
}

static bool is_in_sight(const struct call_frame *frame, uint32_t number)
{
    for (; frame && number < frame->first; frame = frame->outer)
        if (number > frame->function)
            return false;
    return true;
}

uint32_t lower_binding_named(struct lowering *lowering, const char *name, bool of_function)
{
    if (lowering->binding_count == 0)
        return NO_BINDING;
    for (uint32_t at = *bucket_of(lowering, name, strlen(name)); at > 0;) {
        graph_pace(lowering->builder->graph, NODE_WORK);
        const struct binding *binding = &lowering->bindings[at - 1];
        if (token_is(&binding->name, name) && (binding->function != NULL) == of_function &&
            is_in_sight(lowering->frame, at - 1)) {
            lowering->bindings_read++;
            return at - 1;
        }
        at = binding->shadowed;
    }
    return NO_BINDING;
}

expr_id lower_find_binding(struct lowering *lowering, const char *name)
{
    uint32_t number = lower_binding_named(lowering, name, false);
    return number == NO_BINDING ? EXPR_NONE : lowering->bindings[number].value;
}

expr_id lower_look_up(struct lowering *lowering, const struct token *token, const char *name)
{
    expr_id defined = has_failed(lowering) ? EXPR_NONE : lower_find_binding(lowering, name);
    if (has_failed(lowering) || defined != EXPR_NONE)
        return defined;

    const struct expr_scope *scope = lowering->scope;
    /* Backticks reach a resident array that a constant hides. */
    const struct constant *constant = token->is_quoted ? NULL : find_constant(name);
    struct expr_symbol symbol = {0};
    gpuq_status status =
        scope ? scope->find(scope->context, name, constant != NULL, &symbol, lowering->builder->err)
              : GPUQ_ERR_NOT_FOUND;
    if (status == GPUQ_ERR_NOT_FOUND)
        return constant ? build_compensated(lowering->builder, constant->value) : EXPR_NONE;
    if (!lower_check(lowering, status, token))
        return EXPR_NONE;
    if (symbol.op == EXPR_ELEMENT)
        return lower_array(lowering, symbol.slot);
    struct expr_node leaf = {.op = symbol.op,
                             .slot = symbol.slot,
                             .bits = symbol.integer_bits,
                             .uses = symbol.is_swept ? EXPR_USES_SWEPT : 0};
    expr_id value = build_node(lowering->builder, leaf);
    leaf.slot++;
    return symbol.is_complex ? build_binary(lowering->builder, EXPR_COMPLEX, value,
                                            build_node(lowering->builder, leaf))
                             : value;
}

static void offer_known_names(const struct lowering *lowering, struct suggestion *nearest)
{
    if (lowering->scope)
        lowering->scope->list(lowering->scope->context, suggestion_offer, nearest);
    struct pacer *pacer = &lowering->builder->graph->pacer;
    for (uint32_t i = 0; i < lowering->binding_count && !pacer_has_failed(pacer); i++) {
        pacer_count(pacer, SUGGESTION_WORK);
        if (!lowering->bindings[i].function && is_in_sight(lowering->frame, i))
            suggestion_offer(nearest, token_name(&lowering->bindings[i].name).text);
    }
    /* Any one letter is as near to "e" as to another. */
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strlen(nearest->wanted) > 1 || strcasecmp(nearest->wanted, constants[i].name) == 0)
            suggestion_offer(nearest, constants[i].name);
}

static bool is_out_of_sight(struct lowering *lowering, const char *name)
{
    const struct call_frame *frame = lowering->frame;
    lowering->frame = NULL;
    bool is_bound = lower_binding_named(lowering, name, false) != NO_BINDING;
    lowering->frame = frame;
    return is_bound;
}

static expr_id refuse_unknown(struct lowering *lowering, const struct token *token,
                              const char *name)
{
    struct excerpt safe = excerpt_of(name, strlen(name));
    bool is_function =
        lower_is_callable(name) || lower_binding_named(lowering, name, true) != NO_BINDING;
    if (token_is(token, name) && is_function)
        return refuse(lowering, token, "unknown name '%s'; the function needs parentheses: %s(...)",
                      safe.text, safe.text);

    if (is_out_of_sight(lowering, name))
        return refuse(lowering, token,
                      "unknown name '%s': a function sees only the names before its definition; "
                      "define '%s' first, or make it an argument",
                      safe.text, safe.text);

    struct suggestion nearest = {.wanted = name};
    offer_known_names(lowering, &nearest);
    if (token_is(token, name) && strcasecmp(nearest.best, name) != 0 &&
        lower_advise_on_name(lowering, token))
        return EXPR_NONE;
    if (!nearest.best[0])
        return refuse(lowering, token, "unknown name '%s'", safe.text);
    const char *quote = expr_is_name(nearest.best) ? "'" : "`";
    return refuse(lowering, token, "unknown name '%s'; did you mean %s%s%s?", safe.text, quote,
                  excerpt_of(nearest.best, strlen(nearest.best)).text, quote);
}

expr_id lower_resolve(struct lowering *lowering, const struct token *token, const char *name)
{
    expr_id value = lower_look_up(lowering, token, name);
    return value != EXPR_NONE || has_failed(lowering) ? value
                                                      : refuse_unknown(lowering, token, name);
}

struct name_search {
    const struct token *wanted;
    size_t offered;
    bool is_found;
};

static void note_offered(void *to, const char *name)
{
    struct name_search *search = to;
    search->offered++;
    search->is_found |= token_is(search->wanted, name);
}

void lower_check_name(struct lowering *lowering, const struct token *token)
{
    const struct name_text name = token_name(token);
    if (lower_binding_named(lowering, name.text, false) != NO_BINDING)
        return;
    struct name_search search = {.wanted = token};
    if (lowering->scope)
        lowering->scope->list(lowering->scope->context, note_offered, &search);
    lowering->visits_left -= (double)search.offered / TOKEN_WORK;
    if (!search.is_found)
        lower_resolve(lowering, token, name.text);
}

expr_id lower_name(struct lowering *lowering, const struct syntax *name)
{
    const struct token *token = name->token;
    expr_id value = name->children ? lower_component(lowering, name)
                                   : lower_resolve(lowering, token, token_name(token).text);
    if (value == EXPR_NONE && !has_failed(lowering))
        value = lower_subscripted(lowering, name);
    /* A definition may hold rows: what counts is where it is used. */
    bool is_bare = !lowering->open_reducers && !lowering->open_definitions;
    if (wants_reducers(lowering) && is_bare && expr_varies(lowering->builder->graph, value))
        return refuse(lowering, token,
                      "'%s' has a value for each row, so it must be inside a reducer, such as "
                      "sum(...) or mean(...)",
                      shown(token).text);
    return value;
}
