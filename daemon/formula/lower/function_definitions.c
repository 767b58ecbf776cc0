/* Functions that a formula defines. A call lowers the body again, with the arguments bound and with
 * the names that the definition saw. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/diff.h"
#include "daemon/formula/lower/lowering.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum {
    DEEPEST_LOWERING = 1000,         /* what the stack can bear, with one more body on top */
    MOST_REMEMBERED_BYTES = 1 << 24, /* beyond that, calls are only slower */
};

/* A call and its value. Recurrences such as T3(x) = 2*x*T2(x) - T1(x) would otherwise take
 * exponential time. */
struct known_call {
    UT_hash_handle hh;
    expr_id value;
    uint32_t key[]; /* the next enum, and then the arguments */
};

/* What a body's value depends on, or the mistakes in it. */
enum {
    KEY_FUNCTION,
    KEY_INNERMOST_INDEX,
    KEY_PLACE,
    KEY_ARGUMENTS,
};

void lower_forget_calls(struct lowering *lowering)
{
    struct known_call *call = lowering->known_calls;
    HASH_CLEAR(hh, lowering->known_calls);
    while (call) {
        struct known_call *next = call->hh.next;
        graph_pace(lowering->builder->graph, NODE_WORK);
        free(call);
        call = next;
    }
}

/* Takes the call. */
static void remember(struct lowering *lowering, struct known_call *call, size_t key_bytes)
{
    if (!has_failed(lowering) && lowering->known_call_bytes < MOST_REMEMBERED_BYTES) {
        lowering->known_call_bytes += sizeof *call + key_bytes;
        HASH_ADD_KEYPTR(hh, lowering->known_calls, call->key, (unsigned)key_bytes, call);
    }
    if (!call->hh.tbl)
        free(call);
}

/* Binds the parameters to `arguments`, or if that is NULL to nothing. */
static void enter_body(struct lowering *lowering, uint32_t number, const uint32_t *arguments,
                       struct call_frame *frame)
{
    struct binding *function = &lowering->bindings[number];
    function->is_called = true;
    *frame = (struct call_frame){lowering->binding_count, number, function->frame, lowering->frame};
    lowering->frame = frame;
    for (const struct syntax *name = function->function->children->next; name; name = name->next) {
        uint32_t same = lower_binding_named(lowering, token_name(name->token).text, false);
        if (same != NO_BINDING && same >= frame->first)
            refuse(lowering, name->token, "two parameters are named '%s'", shown(name->token).text);
        lower_define(lowering, name->token,
                     arguments ? lower_tag_argument(lowering, name->token, (expr_id)*arguments++,
                                                    lowering->bindings[number].function->children)
                               : EXPR_NONE,
                     NULL);
    }
}

static void leave_body(struct lowering *lowering, const struct call_frame *frame)
{
    lower_unbind(lowering, frame->first);
    lowering->frame = frame->caller;
}

static bool check_call(struct lowering *lowering, const struct syntax *call, uint32_t number)
{
    for (const struct call_frame *frame = lowering->frame; frame; frame = frame->outer) {
        if (frame->function != number)
            continue;
        refuse(lowering, call->token, "'%s' calls itself, and recursion is not allowed; %s",
               shown(call->token).text,
               lower_is_callable(token_name(call->token).text)
                   ? "to use the built-in here, give your function another name"
                   : "write a loop, such as prod(i=1:n, ...), or use a new name for each step");
    }
    unsigned wanted = syntax_count(lowering->bindings[number].function->children->next);
    unsigned count = syntax_count(call->children);
    if (count != wanted)
        refuse(lowering, call->token, "%s takes %u argument%s, not %u", shown(call->token).text,
               wanted, wanted == 1 ? "" : "s", count);
    return !has_failed(lowering);
}

static expr_id lower_body(struct lowering *lowering, const struct syntax *call, uint32_t number,
                          const uint32_t *arguments)
{
    unsigned calls = 0, max_depth = lowering->builder->graph->limits.max_depth;
    for (const struct call_frame *open = lowering->frame; open; open = open->caller)
        calls++;
    if (calls >= max_depth || lowering->depth > DEEPEST_LOWERING)
        return refuse_at_limit(lowering, call->token,
                               "functions call each other too deeply: the limit is %u levels",
                               calls);
    struct call_frame frame;
    double outer_repeats = lowering->sure_repeats;
    lowering->sure_repeats = 0; /* the next call may be a known one */
    enter_body(lowering, number, arguments, &frame);
    expr_id value = lower_value(lowering, lowering->bindings[number].function->children);
    leave_body(lowering, &frame);
    lowering->sure_repeats = outer_repeats;
    return value;
}

expr_id lower_defined_call(struct lowering *lowering, const struct syntax *call, uint32_t number)
{
    if (!check_call(lowering, call, number))
        return EXPR_NONE;
    size_t key_bytes = (KEY_ARGUMENTS + syntax_count(call->children)) * sizeof(uint32_t);
    struct known_call *own = calloc(1, sizeof *own + key_bytes), *known;
    if (!own)
        return mistake_note(&lowering->mistake, GPUQ_ERR_NOMEM, call->token,
                            "out of memory for a formula");
    own->key[KEY_FUNCTION] = lowering->bindings[number].serial;
    own->key[KEY_INNERMOST_INDEX] = lowering->bindings[lowering->binding_count - 1].innermost_index;
    bool is_in_table = lowering->scope && lowering->scope->outer;
    own->key[KEY_PLACE] =
        4 * lowering->open_reducers + 2U * (lowering->open_definitions > 0) + is_in_table;
    uint32_t *next = &own->key[KEY_ARGUMENTS];
    lowering->open_definitions++; /* as which the arguments serve */
    for (const struct syntax *argument = call->children; argument; argument = argument->next)
        *next++ = (uint32_t)lower_value(lowering, argument);
    lowering->open_definitions--;

    HASH_FIND(hh, lowering->known_calls, own->key, (unsigned)key_bytes, known);
    if (known || has_failed(lowering)) {
        free(own);
        return known ? known->value : EXPR_NONE;
    }
    expr_id value = own->value = lower_body(lowering, call, number, &own->key[KEY_ARGUMENTS]);
    remember(lowering, own, key_bytes);
    return value;
}

/* ---- Functions that are never called ---- */

static void check_node(struct lowering *lowering, const struct syntax *node);

static void check_all(struct lowering *lowering, const struct syntax *first)
{
    for (; first; first = first->next)
        check_node(lowering, first);
}

static void check_body(struct lowering *lowering, uint32_t number)
{
    struct call_frame frame;
    enter_body(lowering, number, NULL, &frame);
    check_node(lowering, lowering->bindings[number].function->children);
    leave_body(lowering, &frame);
}

static void check_block(struct lowering *lowering, const struct syntax *part)
{
    uint32_t outer_bindings = lowering->binding_count;
    for (; part->next; part = part->next) {
        if (part->kind == SYNTAX_DEFINITION)
            check_node(lowering, part->children);
        lower_define(lowering, part->token, EXPR_NONE, part->kind == SYNTAX_FUNCTION ? part : NULL);
    }
    check_node(lowering, part);
    lower_end_block(lowering, outer_bindings);
}

/* Finds the mistakes that no arguments could mend: unknown names, and wrong calls. */
static void check_node(struct lowering *lowering, const struct syntax *node)
{
    if (!lower_visit(lowering, node))
        return;
    uint32_t outer_bindings = lowering->binding_count;
    if (node->kind == SYNTAX_BLOCK) {
        check_block(lowering, node->children);
    } else if (node->kind == SYNTAX_BINDER) {
        check_all(lowering, node->children->children);
        lower_define(lowering, node->children->token, EXPR_NONE, NULL);
        check_node(lowering, node->children->next);
        lower_unbind(lowering, outer_bindings);
    } else if (node->kind == SYNTAX_NAME && !node->children) {
        lower_check_name(lowering, node->token);
    } else {
        if (node->kind == SYNTAX_CALL) {
            uint32_t number = lower_binding_named(lowering, token_name(node->token).text, true);
            if (number == NO_BINDING)
                lower_check_built_in_call(lowering, node);
            else
                check_call(lowering, node, number);
        }
        check_all(lowering, node->children);
    }
}

void lower_end_block(struct lowering *lowering, uint32_t outer_bindings)
{
    for (uint32_t i = outer_bindings; i < lowering->binding_count && !has_failed(lowering); i++)
        if (lowering->bindings[i].function && !lowering->bindings[i].is_called)
            check_body(lowering, i);
    lower_unbind(lowering, outer_bindings);
}
