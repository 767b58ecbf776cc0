/* Code in which integers stay exact. Those that fit a double are computed as doubles. */
#include "daemon/formula/emit/emitter.h"

static const struct expr_node *step_at(const struct emitter *emitter, expr_id at)
{
    return &emitter->schedule.steps[at];
}

static bool is_wide_step(const struct emitter *emitter, expr_id at)
{
    return at != EXPR_NONE && expr_is_wide(step_at(emitter, at));
}

static void emit_as_whole(const struct emitter *emitter, expr_id at)
{
    emit(emitter, is_wide_step(emitter, at) ? "w%d" : "whole_from_real(v%d, &ignored)", at);
}

static void emit_whole_call(const struct emitter *emitter, const char *function, expr_id a,
                            expr_id b)
{
    emit(emitter, "whole_%s(", function);
    emit_as_whole(emitter, a);
    if (b != EXPR_NONE) {
        emit(emitter, ", ");
        emit_as_whole(emitter, b);
    }
}

/* Only the branch that where() takes counts, and the right of && or || only if it matters. */
static void emit_inherited_overflow(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    emit(emitter, "    mask o%d = ", at);
    if (step->op == EXPR_WHERE)
        emit(emitter, "o%d | (%m & o%d) | (mask_not(%m) & o%d)", step->a, step->a, step->b, step->a,
             step->c);
    else if (step->op == EXPR_AND || step->op == EXPR_OR)
        emit(emitter, step->op == EXPR_AND ? "o%d | (%m & o%d)" : "o%d | (mask_not(%m) & o%d)",
             step->a, step->a, step->b);
    else if (step->a == EXPR_NONE)
        emit(emitter, "no_lanes()");
    else
        emit(emitter, step->b == EXPR_NONE ? "o%d" : "o%d | o%d", step->a, step->b);
    emit(emitter, ";\n");
}

/* Ends a call. A check whose result is ignored costs nothing. */
static void emit_overflow_argument(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    bool may_fail = step->bits > MAX_SAFE_INTEGER_BITS || step->op == EXPR_MODULO;
    emit(emitter, may_fail ? ", &o%d)" : ", &ignored)", at);
}

static void emit_whole_value(const struct emitter *emitter, expr_id at)
{
    static const char *const operations[EXPR_MODULO + 1] = {
        [EXPR_NEGATE] = "negate",     [EXPR_ADD] = "add",       [EXPR_SUBTRACT] = "subtract",
        [EXPR_MULTIPLY] = "multiply", [EXPR_MODULO] = "modulo",
    };
    const struct expr_node *step = step_at(emitter, at);
    if (step->op == EXPR_NUMBER) {
        text_printf(emitter->out, "whole_splat((i64)%lluULL, %lluULL)", (u64)step->exact.high,
                    step->exact.low);
    } else if (step->op == EXPR_VARIABLE) {
        emit(emitter, "wide_x[%d]", (int)step->slot);
    } else if (step->op == EXPR_WHERE) {
        emit(emitter, "whole_choose(%m, ", step->a);
        emit_as_whole(emitter, step->b);
        emit(emitter, ", ");
        emit_as_whole(emitter, step->c);
        emit(emitter, ")");
    } else {
        bool is_function = step->op == EXPR_CALL;
        emit_whole_call(emitter,
                        is_function ? expr_functions[step->function].name : operations[step->op],
                        step->a, step->b);
        if (is_call(step, FUNCTION_MIN) || is_call(step, FUNCTION_MAX))
            emit(emitter, ")");
        else
            emit_overflow_argument(emitter, at);
    }
}

/* Rounding keeps order, so the doubles decide unless they are equal, and then both are whole. That
 * also compares a wide integer with a double exactly. */
static void emit_whole_comparison(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    bool is_order = step->op == EXPR_LESS || step->op == EXPR_LESS_EQUAL;
    bool is_swapped = step->op == EXPR_LESS_EQUAL;
    emit(emitter, "    mask m%d = %s(", at, step->op == EXPR_NOT_EQUAL ? "mask_not" : "");
    if (is_order)
        emit(emitter, "(v%d < v%d) | ", step->a, step->b);
    emit(emitter, "((v%d == v%d) & %s(", step->a, step->b, is_swapped ? "mask_not" : "");
    emit_whole_call(emitter, is_order ? "less" : "equal", is_swapped ? step->b : step->a,
                    is_swapped ? step->a : step->b);
    emit(emitter, "))));\n    real v%d = real_truth(m%d);\n", at, at);
}

static void emit_loop_opening(const struct emitter *emitter, expr_id at)
{
    expr_id end = step_at(emitter, at)->d;
    emit_loop_total(emitter, at);
    emit(emitter, "    mask o%d = no_lanes(), o%d = no_lanes();\n", at, end);
    if (is_wide_step(emitter, end))
        emit(emitter, "    whole w%d = whole_from_real(v%d, &ignored);\n", end, end);
    emit_loop_head(emitter, at);
}

static void emit_loop_closing(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    emit(emitter, "    o%d |= o%d;\n", at, step->a);
    if (!expr_is_wide(step)) {
        emit_real_step(emitter, at);
        return;
    }
    emit(emitter, "    w%d = ", at);
    emit_whole_call(emitter, step->op == EXPR_SUM_LOOP ? "add" : "multiply", at, step->a);
    emit_overflow_argument(emitter, at);
    emit(emitter, ";\n    }\n    v%d = whole_to_real(w%d);\n", at, at);
}

static void emit_exact_step(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    if (step->op == EXPR_INDEX) {
        emit_loop_opening(emitter, at);
        return;
    }
    if (is_loop(step)) {
        emit_loop_closing(emitter, at);
        return;
    }
    emit_inherited_overflow(emitter, at);
    bool has_wide_operand = is_wide_step(emitter, step->a) || is_wide_step(emitter, step->b);
    bool is_wide_remainder = step->op == EXPR_MODULO && step->is_integer && has_wide_operand;
    if (step->op >= EXPR_LESS && step->op <= EXPR_NOT_EQUAL && has_wide_operand) {
        emit_whole_comparison(emitter, at);
    } else if ((expr_is_wide(step) && step->op != EXPR_REDUCE) || is_wide_remainder) {
        emit(emitter, "    whole w%d = ", at);
        emit_whole_value(emitter, at);
        emit(emitter, ";\n    real v%d = whole_to_real(w%d);\n", at, at);
    } else {
        emit_real_step(emitter, at);
    }
}

static void emit_results(const struct emitter *emitter, const expr_id *roots, size_t count)
{
    emit(emitter, "    mask overflow = no_lanes();\n");
    for (size_t i = 0; i < count; i++) {
        expr_id at = emitter->schedule.step_of[roots[i]];
        emit(emitter, "    out[%d] = v%d;\n    overflow |= o%d;\n", (int)i, at, at);
        if (is_wide_step(emitter, at))
            emit(emitter, "    wide_out[%d] = w%d;\n", (int)i, at);
    }
    emit(emitter, "    return overflow;\n}\n");
}

void expr_emit_exact_function(const struct expr_graph *graph, const char *name,
                              const expr_id *roots, size_t count, struct text *out)
{
    struct emitter emitter = {.graph = graph, .name = name, .out = out};
    if (emitter_open(&emitter, roots, count)) {
        emit(&emitter,
             "#include \"daemon/device/whole.cuh\"\n"
             "DEVICE mask %s(const real *x, const whole *wide_x, struct env env, real *out,\n"
             "               whole *wide_out)\n{\n    mask ignored = no_lanes();\n",
             name);
        for (expr_id at = 0; at < emitter.schedule.count; at++)
            emit_exact_step(&emitter, at);
        emit_results(&emitter, roots, count);
    }
    schedule_release(&emitter.schedule);
}
