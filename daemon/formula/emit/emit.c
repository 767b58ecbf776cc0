/* The C of one function. */
#include "daemon/formula/emit/emitter.h"

#include "daemon/formula/functions/functions.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

static void add_integer(struct text *out, int64_t value)
{
    char digits[24], *first = digits + sizeof digits;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (value < 0)
        *--first = '-';
    text_append(out, first, (size_t)(digits + sizeof digits - first));
}

/* Exactly, and without printf's radix character, which follows the locale. */
static void add_double(struct text *out, double value)
{
    if (isnan(value)) {
        text_add(out, "REAL_NAN");
        return;
    }
    if (signbit(value))
        text_add(out, "-");
    double size = fabs(value);
    if (isinf(size)) {
        text_add(out, "REAL_INFINITY");
    } else if (size < 0x1p53 && size == floor(size)) {
        add_integer(out, (int64_t)size);
        text_add(out, ".0");
    } else {
        int exponent;
        u64 digits = (u64)ldexp(frexp(size, &exponent), 53);
        int zeros = __builtin_ctzll(digits);
        text_printf(out, "0x%llxp%d", digits >> zeros, exponent - 53 + zeros);
    }
}

void emit_text(const struct emitter *emitter, const char *format, ...)
{
    struct text *out = emitter->out;
    graph_pace(emitter->graph, 4 * NODE_WORK);
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        text_append(out, format, (size_t)(mark - format));
        if (mark[1] == 'd') {
            add_integer(out, va_arg(arguments, int));
        } else if (mark[1] == 's') {
            text_add(out, va_arg(arguments, const char *));
        } else if (mark[1] == 'f') {
            add_double(out, va_arg(arguments, double));
        } else {
            int at = va_arg(arguments, int);
            const struct expr_node *step = step_at(emitter, at);
            if (mark[1] == 'm')
                emit_text(emitter, step->type == TYPE_BOOL ? "m%d" : "(v%d != 0.0)", at);
            else
                emit_text(emitter,
                          expr_needs_int128(step) ? "w%d" : "whole_from_real(v%d, &ignored)", at);
        }
    }
    va_end(arguments);
    text_add(out, format);
}

/* A compiler that knew an argument might fold a library's function, with other last bits. */
static void emit_number(const struct emitter *emitter, double number, bool is_argument)
{
    emit_text(emitter, is_argument ? "opaque(splat(%f))" : "splat(%f)", number);
}

static void emit_pick(const struct emitter *emitter, const struct expr_node *step, expr_id at)
{
    const struct pick *pick = &emitter->graph->picks[step->slot];
    bool is_variable = pick->kind == EXPR_VARIABLE;
    bool takes_one_lane = is_variable && emitter->outermost_integral != EXPR_NONE;
    emit_text(emitter, takes_one_lane ? "splat(LANE(" : "");
    emit_text(emitter, is_variable ? "x[" : "splat(parameter_of_item(env, %d, ",
              pick->uses & EXPR_USES_SWEPT ? (int)emitter->code->swept_count : 0);
    emit_text(emitter, "slots%d_%d[scalar_choice(LANE(v%d, 0) - %f, %d)]%s",
              emitter->function_count, at, step->a, (double)pick->first, (int)pick->count,
              is_variable ? "]" : "))");
    emit_text(emitter, takes_one_lane ? ", l%d))" : "", emitter->outermost_integral);
}

static void emit_table(const struct emitter *emitter, const struct expr_node *step)
{
    if (step->axes == 1)
        emit_text(emitter, "real_line_table(v%d, env.tables[%d], %d, %d)", step->a, (int)step->slot,
                  step->degree, step->slopes[0]);
    else
        emit_text(emitter, "real_grid_table(v%d, v%d, env.tables[%d], %d, %d, %d)", step->a,
                  step->b, (int)step->slot, step->degree, step->slopes[0], step->slopes[1]);
}

/* Of the operands, in order. */
static const char *const formats[EXPR_WHERE + 1] = {
    [EXPR_NEGATE] = "-v%d",
    [EXPR_ABS] = "real_abs(v%d)",
    [EXPR_FLOAT] = "v%d",
    [EXPR_NOT] = "mask_not(%m)",
    [EXPR_LESS] = "v%d < v%d",
    [EXPR_LESS_EQUAL] = "v%d <= v%d",
    [EXPR_EQUAL] = "v%d == v%d",
    [EXPR_NOT_EQUAL] = "v%d != v%d",
    [EXPR_AND] = "%m & %m",
    [EXPR_OR] = "%m | %m",
    [EXPR_ADD] = "v%d + v%d",
    [EXPR_SUBTRACT] = "v%d - v%d",
    [EXPR_MULTIPLY] = "v%d * v%d",
    [EXPR_DIVIDE] = "v%d / v%d",
    [EXPR_MODULO] = "real_modulo(v%d, v%d)",
    [EXPR_POWER] = "real_pow(v%d, v%d)",
    [EXPR_MIN] = "real_min(v%d, v%d)",
    [EXPR_MAX] = "real_max(v%d, v%d)",
    [EXPR_WHERE] = "choose(%m, v%d, v%d)",
};

void emit_value(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    const struct step_plan *plan = &emitter->function->plans[at];
    if (plan->product != EXPR_NONE) {
        const struct fused_sum sum = plan_fused_sum(emitter->function, at);
        emit_text(emitter, "multiply_add(%sv%d, v%d, %sv%d)", sum.negates_a ? "-" : "", sum.a,
                  sum.b, sum.negates_c ? "-" : "", sum.c);
        return;
    }
    switch (step->op) {
    case EXPR_NUMBER:
    case EXPR_REDUCE: /* which has no value in a kernel */
        emit_number(emitter, step->op == EXPR_NUMBER ? step->number : NAN, plan->is_argument);
        break;
    case EXPR_VARIABLE:
        emit_text(emitter, "x[%d]", (int)step->slot);
        break;
    case EXPR_PARAMETER:
        emit_text(emitter, "splat(env.%s[%d])",
                  step->slot < emitter->code->swept_count ? "swept" : "parameters",
                  (int)step->slot);
        break;
    case EXPR_CALL:
        emit_text(emitter, "real_%s(", step->function->name);
        for (int i = 0; step->operands[i] != EXPR_NONE; i++)
            emit_text(emitter, step->operands[i + 1] == EXPR_NONE ? "v%d)" : "v%d, ",
                      step->operands[i]);
        break;
    case EXPR_INTERP:
        emit_table(emitter, step);
        break;
    case EXPR_ELEMENT:
        emit_element(emitter, step);
        break;
    case EXPR_IS_NAN:
        emit_text(emitter, step->slot ? "missed%d > 0.0" : "is_nan(v%d)", step->a);
        break;
    case EXPR_PICK:
        emit_pick(emitter, step, at);
        break;
    default:
        if (step->op == EXPR_POWER && step->b == EXPR_NONE)
            emit_text(emitter, "real_half_powers(v%d, %d)", step->a, (int)(2 * step->number));
        else if (step->op == EXPR_DIVIDE && step->b == EXPR_NONE)
            emit_text(emitter, "v%d / %f", step->a, step->number);
        else
            emit_text(emitter, formats[step->op], step->a, step->b, step->c);
    }
}

/* A step that closes a binder assigns to the total that its opening declared. */
static void emit_step(struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    bool closes = step_closes_binder(step), is_truth = step->type == TYPE_BOOL;
    if (step->op == EXPR_INDEX) {
        emit_binder_opening(emitter, at);
    } else if (emit_data_loop_closing(emitter, at)) {
        return;
    } else if (!emitter->is_exact || !emit_whole_step(emitter, at)) {
        emit_text(emitter,
                  is_truth ? "    mask m%d = "
                  : closes ? "    v%d = "
                           : "    real v%d = ",
                  at);
        emit_value(emitter, at);
        emit_text(emitter, closes ? ";\n    }\n" : ";\n");
    }
    if (is_truth)
        emit_text(emitter, "    real v%d = real_truth(m%d);\n", at, at);
}

void emit_steps(struct emitter *emitter, expr_id first, expr_id end)
{
    for (expr_id at = first; at < end; at++) {
        const struct expr_node *step = step_at(emitter, at);
        if (step_opens_integral(step)) {
            emit_integral(emitter, at);
            at = step->d;
        } else if (!emitter->function->plans[at].is_dropped) {
            emit_step(emitter, at);
        }
    }
}

static void emit_pick_tables(const struct emitter *emitter)
{
    for (expr_id at = 0; at < emitter->function->schedule.count; at++) {
        const struct expr_node *step = step_at(emitter, at);
        if (step->op != EXPR_PICK)
            continue;
        const struct pick *pick = &emitter->graph->picks[step->slot];
        emit_text(emitter, "CONSTANT unsigned short slots%d_%d[] = {", emitter->function_count, at);
        for (uint32_t k = 0; k < pick->count; k++)
            emit_text(emitter, "%d,", (int)pick->slots[k]);
        emit_text(emitter, "};\n");
    }
}

static void emit_head(const struct emitter *emitter, const char *name, int number)
{
    emit_text(emitter, "%s %s %s", emitter->function->given.is_outlined ? "OUTLINED" : "DEVICE",
              emitter->is_exact ? "mask" : "void", name);
    emit_text(emitter, number < 0 ? "" : "_%d", number);
    emit_text(emitter, emitter->is_exact
                           ? "(const real *x, const whole *whole_x, struct env env, real *out,\n"
                             "    whole *whole_out)\n{\n"
                             "    mask ignored = no_lanes(), overflow = no_lanes();\n"
                           : "(const real *x, struct env env, real *out)\n{\n");
}

static void emit_output(const struct emitter *emitter, int root)
{
    const int *knot_tables = emitter->function->given.knot_tables;
    const expr_id at = plan_root_step(emitter->function, (size_t)root);
    if (knot_tables && knot_tables[root] >= 0)
        emit_text(emitter, "    out[%d] = real_knot_position(env.tables[%d], v%d);\n", root,
                  knot_tables[root], at);
    else
        emit_text(emitter, "    out[%d] = v%d;\n", root, at);
    if (emitter->is_exact)
        emit_text(emitter, "    overflow |= o%d;\n", at);
    if (emitter->is_exact && expr_needs_int128(step_at(emitter, at)))
        emit_text(emitter, "    whole_out[%d] = w%d;\n", root, at);
}

void emit_function(struct emitter *emitter, const char *name, int number,
                   const struct planned_function *function)
{
    const struct schedule *schedule = &function->schedule;
    emitter->function = function;
    emitter->function_count++;
    emitter->is_exact = function->given.kind == CODE_EXACT;
    emitter->is_of_team = function->given.kind == CODE_TEAM;
    emitter->spread_loop = emitter->outermost_integral = EXPR_NONE;
    emit_pick_tables(emitter);
    emit_head(emitter, name, number);
    if (schedule->integral_cost > 0)
        emit_text(emitter, "    real work_left = splat(INNER_MOST_WORK(%f));\n", schedule->cost);
    emit_steps(emitter, 0, schedule->count);
    for (int i = 0; i < (int)function->given.count; i++)
        emit_output(emitter, i);
    emit_text(emitter, emitter->is_exact ? "    return overflow;\n}\n" : "}\n");
}
