#include "daemon/formula/emit/emitter.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum {
    COSTLY_CALL = 20,
    MOST_INLINED_CALLS = 24,
};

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

void emit(const struct emitter *emitter, const char *format, ...)
{
    struct text *out = emitter->out;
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
            emit(emitter, is_truth(&emitter->schedule.steps[at]) ? "m%d" : "(v%d != 0.0)", at);
        }
    }
    va_end(arguments);
    text_add(out, format);
}

static void emit_truth(const struct emitter *emitter, const struct expr_node *step)
{
    static const char *const formats[EXPR_CALL + 1] = {
        [EXPR_NOT] = "mask_not(%m)",
        [EXPR_LESS] = "v%d < v%d",
        [EXPR_LESS_EQUAL] = "v%d <= v%d",
        [EXPR_EQUAL] = "v%d == v%d",
        [EXPR_NOT_EQUAL] = "v%d != v%d",
        [EXPR_AND] = "%m & %m",
        [EXPR_OR] = "%m | %m",
        [EXPR_CALL] = "is_nan(v%d)",
    };
    emit(emitter, formats[step->op], step->a, step->b);
}

static void emit_power(const struct emitter *emitter, const struct expr_node *step)
{
    const struct expr_node *exponent = &emitter->schedule.steps[step->b];
    if (exponent->op == EXPR_NUMBER && exponent->number == 2)
        emit(emitter, "v%d * v%d", step->a, step->a);
    else if (exponent->op == EXPR_NUMBER && is_multiplied_power(exponent->number))
        emit(emitter, "real_half_powers(v%d, %d)", step->a, (int)(2 * exponent->number));
    else
        emit(emitter, "real_pow(v%d, v%d)", step->a, step->b);
}

static void emit_pick(const struct emitter *emitter, const struct expr_node *step, expr_id at)
{
    const struct pick *pick = &emitter->graph->picks[step->slot];
    bool is_variable = pick->kind == EXPR_VARIABLE;
    emit(emitter, "%s[%s_slots%d[special_choice(LANE(v%d, 0) - %f, %d)]]%s",
         is_variable ? "x" : "splat(env.parameters", emitter->name, at, step->a,
         (double)pick->first, (int)pick->count, is_variable ? "" : ")");
}

static void emit_value(const struct emitter *emitter, const struct expr_node *step, expr_id at)
{
    static const char *const formats[EXPR_WHERE + 1] = {
        [EXPR_NEGATE] = "-v%d",
        [EXPR_ADD] = "v%d + v%d",
        [EXPR_SUBTRACT] = "v%d - v%d",
        [EXPR_MULTIPLY] = "v%d * v%d",
        [EXPR_DIVIDE] = "v%d / v%d",
        [EXPR_MODULO] = "real_modulo(v%d, v%d)",
        [EXPR_WHERE] = "choose(%m, v%d, v%d)",
    };
    switch (step->op) {
    case EXPR_NUMBER:
    case EXPR_REDUCE: /* which has no value in a kernel */
        emit(emitter, "splat(%f)", step->op == EXPR_NUMBER ? step->number : NAN);
        break;
    case EXPR_VARIABLE:
        emit(emitter, "x[%d]", (int)step->slot);
        break;
    case EXPR_PARAMETER:
        emit(emitter, "splat(env.parameters[%d])", (int)step->slot);
        break;
    case EXPR_POWER:
        emit_power(emitter, step);
        break;
    case EXPR_CALL:
        emit(emitter, step->b == EXPR_NONE ? "real_%s(v%d)" : "real_%s(v%d, v%d)",
             expr_functions[step->function].name, step->a, step->b);
        break;
    case EXPR_INTERP:
        emit(emitter, "real_interp(v%d, env.tables[%d])", step->a, (int)step->slot);
        break;
    case EXPR_PICK:
        emit_pick(emitter, step, at);
        break;
    default:
        emit(emitter, formats[step->op], step->a, step->b, step->c);
    }
}

void emit_loop_total(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *steps = emitter->schedule.steps;
    expr_id end = steps[at].d;
    emit(emitter, "    real v%d = splat(%d.0);\n", end, steps[end].op == EXPR_PRODUCT_LOOP);
}

void emit_loop_head(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = &emitter->schedule.steps[at];
    emit(emitter,
         "    NO_UNROLL\n"
         "    for (double i%d = loop_bound(v%d), n%d = loop_bound(v%d); i%d <= n%d; i%d++) {\n"
         "    real v%d = splat(i%d);\n",
         at, step->b, at, step->c, at, at, at, at, at);
}

void emit_real_step(const struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = &emitter->schedule.steps[at];
    if (step->op == EXPR_INDEX) {
        emit_loop_total(emitter, at);
        emit_loop_head(emitter, at);
    } else if (is_loop(step)) {
        emit(emitter, "    v%d %s= v%d;\n    }\n", at, step->op == EXPR_SUM_LOOP ? "+" : "*",
             step->a);
    } else if (is_truth(step)) {
        emit(emitter, "    mask m%d = ", at);
        emit_truth(emitter, step);
        emit(emitter, ";\n    real v%d = real_truth(m%d);\n", at, at);
    } else {
        emit(emitter, "    real v%d = ", at);
        emit_value(emitter, step, at);
        emit(emitter, ";\n");
    }
}

bool emitter_open(struct emitter *emitter, const expr_id *roots, size_t count)
{
    if (!schedule_make(&emitter->schedule, emitter->graph, roots, count)) {
        emitter->out->failed = true;
        return false;
    }
    for (expr_id at = 0; at < emitter->schedule.count; at++) {
        const struct expr_node *step = &emitter->schedule.steps[at];
        if (step->op != EXPR_PICK)
            continue;
        const struct pick *pick = &emitter->graph->picks[step->slot];
        emit(emitter, "CONSTANT unsigned short %s_slots%d[] = {", emitter->name, at);
        for (uint32_t k = 0; k < pick->count; k++)
            emit(emitter, "%d,", (int)pick->slots[k]);
        emit(emitter, "};\n");
    }
    return true;
}

void expr_emit_function(const struct expr_graph *graph, const char *name, const expr_id *roots,
                        size_t count, struct text *out)
{
    struct emitter emitter = {.graph = graph, .name = name, .out = out};
    if (emitter_open(&emitter, roots, count)) {
        emit(&emitter, "DEVICE void %s(const real *x, struct env env, real *out)\n{\n", name);
        for (expr_id at = 0; at < emitter.schedule.count; at++)
            emit_real_step(&emitter, at);
        for (size_t i = 0; i < count; i++)
            emit(&emitter, "    out[%d] = v%d;\n", (int)i, emitter.schedule.step_of[roots[i]]);
        emit(&emitter, "}\n");
    }
    schedule_release(&emitter.schedule);
}

static bool is_costly_call(const struct schedule *schedule, const struct expr_node *step)
{
    if (step->op == EXPR_POWER) {
        const struct expr_node *exponent = &schedule->steps[step->b];
        return exponent->op != EXPR_NUMBER || !is_multiplied_power(exponent->number);
    }
    return step->op == EXPR_MODULO || step->op == EXPR_INTERP ||
           (step->op == EXPR_CALL && expr_functions[step->function].cost >= COSTLY_CALL);
}

static bool has_many_calls(const struct expr_graph *graph, const expr_id *roots, size_t count,
                           struct text *out)
{
    if (!graph->has_loops && graph->total_cost <= COSTLY_CALL * MOST_INLINED_CALLS)
        return false;
    struct schedule schedule;
    out->failed |= !schedule_make(&schedule, graph, roots, count);
    unsigned calls = 0;
    for (expr_id at = 0; at < schedule.count; at++)
        calls += is_costly_call(&schedule, &schedule.steps[at]);
    schedule_release(&schedule);
    return calls > MOST_INLINED_CALLS;
}

void expr_emit_prologue(const struct expr_graph *graph, const expr_id *roots, size_t count,
                        unsigned parameter_count, struct text *out)
{
    emit(&(struct emitter){.out = out},
         "#undef FORMULA_PARAMETERS\n#define FORMULA_PARAMETERS %d\n%s#include "
         "\"daemon/formula/functions/maths.cuh\"\n",
         (int)parameter_count,
         has_many_calls(graph, roots, count, out) ? "#define FORMULA_HAS_MANY_CALLS\n" : "");
}
