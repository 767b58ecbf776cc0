/* The steps of exact code whose integers a double cannot hold. */
#include "daemon/formula/emit/emitter.h"

#include <assert.h>

/* Only the branch that where() takes counts, and the right of && or || only if it matters. */
static void emit_inherited_overflow(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    emit_text(emitter, step_closes_binder(step) ? "    o%d = " : "    mask o%d = ", at);
    if (step->op == EXPR_WHERE)
        emit_text(emitter, "o%d | (%m & o%d) | (mask_not(%m) & o%d)", step->a, step->a, step->b,
                  step->a, step->c);
    else if (step->op == EXPR_AND || step->op == EXPR_OR)
        emit_text(emitter, step->op == EXPR_AND ? "o%d | (%m & o%d)" : "o%d | (mask_not(%m) & o%d)",
                  step->a, step->a, step->b);
    else
        for (int i = 0; i == 0 || step->operands[i - 1] != EXPR_NONE; i++)
            emit_text(emitter, step->operands[i] == EXPR_NONE ? "no_lanes()" : "o%d | ",
                      step->operands[i]);
    emit_text(emitter, ";\n");
}

static void emit_whole_value(const struct emitter *emitter, expr_id at)
{
    static const char *const formats[EXPR_MAX + 1] = {
        [EXPR_NEGATE] = "whole_negate(%w",         [EXPR_ABS] = "whole_abs(%w",
        [EXPR_ADD] = "whole_add(%w, %w",           [EXPR_SUBTRACT] = "whole_subtract(%w, %w",
        [EXPR_MULTIPLY] = "whole_multiply(%w, %w", [EXPR_MODULO] = "whole_modulo(%w, %w",
        [EXPR_MIN] = "whole_min(%w, %w)",          [EXPR_MAX] = "whole_max(%w, %w)",
    };
    const struct expr_node *step = step_at(emitter, at);
    if (step->op == EXPR_NUMBER) {
        text_printf(emitter->out, "whole_splat((i64)%lluULL, %lluULL)", (u64)step->exact.high,
                    step->exact.low);
    } else if (step->op == EXPR_VARIABLE) {
        emit_text(emitter, "whole_x[%d]", (int)step->slot);
    } else if (step->op == EXPR_WHERE) {
        emit_text(emitter, "whole_choose(%m, %w, %w)", step->a, step->b, step->c);
    } else {
        assert(step->op <= EXPR_MAX);
        emit_text(emitter, formats[step->op], step->a, step->b);
        /* A check whose result is ignored costs nothing. */
        if (step->op != EXPR_MIN && step->op != EXPR_MAX)
            emit_text(emitter, whole_step_may_fail(step) ? ", &o%d)" : ", &ignored)", at);
    }
}

/* Rounding keeps order, so the doubles decide unless they are equal, and then both are whole. That
 * also compares a large integer with a double exactly. */
static void emit_whole_comparison(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    expr_id a = step->a, b = step->b;
    emit_text(emitter, "    mask m%d = %s(", at, step->op == EXPR_NOT_EQUAL ? "mask_not" : "");
    if (step->op == EXPR_LESS)
        emit_text(emitter, "(v%d < v%d) | ((v%d == v%d) & whole_less(%w, %w))", a, b, a, b, a, b);
    else if (step->op == EXPR_LESS_EQUAL)
        emit_text(emitter, "(v%d < v%d) | ((v%d == v%d) & mask_not(whole_less(%w, %w)))", a, b, a,
                  b, b, a);
    else
        emit_text(emitter, "(v%d == v%d) & whole_equal(%w, %w)", a, b, a, b);
    emit_text(emitter, ");\n");
}

bool emit_whole_step(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    emit_inherited_overflow(emitter, at);
    const enum exact_way way = plan_exact_way(&emitter->function->schedule, at);
    if (way == EXACT_BY_COMPARING_WHOLES)
        emit_whole_comparison(emitter, at);
    if (way != EXACT_BY_WHOLES)
        return way != EXACT_BY_REALS;
    bool closes = step_closes_binder(step);
    emit_text(emitter, closes ? "    w%d = " : "    whole w%d = ", at);
    emit_whole_value(emitter, at);
    emit_text(emitter, ";\n    %s v%d = whole_to_real(w%d);\n", closes ? "}" : "real", at, at);
    return true;
}
