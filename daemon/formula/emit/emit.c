#include "daemon/formula/emit/emitter.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/tables.h"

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
            const struct expr_node *step = &emitter->schedule.steps[at];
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

static void emit_power(const struct emitter *emitter, const struct expr_node *step)
{
    const struct expr_node *exponent = &emitter->schedule.steps[step->b];
    if (expr_is_number_in(exponent, 2, 2))
        emit_text(emitter, "v%d * v%d", step->a, step->a);
    else if (expr_is_multiplied_power(exponent))
        emit_text(emitter, "real_half_powers(v%d, %d)", step->a, (int)(2 * exponent->number));
    else
        emit_text(emitter, "real_pow(v%d, v%d)", step->a, step->b);
}

static void emit_pick(const struct emitter *emitter, const struct expr_node *step, expr_id at)
{
    const struct pick *pick = &emitter->graph->picks[step->slot];
    bool is_variable = pick->kind == EXPR_VARIABLE;
    bool takes_one_lane = is_variable && emitter->outermost_integral != EXPR_NONE;
    emit_text(emitter, takes_one_lane ? "splat(LANE(" : "");
    emit_text(emitter, "%s[%s_slots%d[scalar_choice(LANE(v%d, 0) - %f, %d)]]%s",
              is_variable ? "x" : "splat(env.parameters", emitter->name, at, step->a,
              (double)pick->first, (int)pick->count, is_variable ? "" : ")");
    emit_text(emitter, takes_one_lane ? ", l%d))" : "", emitter->outermost_integral);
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
    [EXPR_MIN] = "real_min(v%d, v%d)",
    [EXPR_MAX] = "real_max(v%d, v%d)",
    [EXPR_WHERE] = "choose(%m, v%d, v%d)",
};

static void emit_value(const struct emitter *emitter, const struct expr_node *step, expr_id at)
{
    switch (step->op) {
    case EXPR_NUMBER:
    case EXPR_REDUCE: /* which has no value in a kernel */
        emit_text(emitter, "splat(%f)", step->op == EXPR_NUMBER ? step->number : NAN);
        break;
    case EXPR_VARIABLE:
        emit_text(emitter, "x[%d]", (int)step->slot);
        break;
    case EXPR_PARAMETER:
        emit_text(emitter, "splat(env.parameters[%d])", (int)step->slot);
        break;
    case EXPR_POWER:
        emit_power(emitter, step);
        break;
    case EXPR_CALL:
        emit_text(emitter, "real_%s(", step->function->name);
        for (int i = 0; step->operands[i] != EXPR_NONE; i++)
            emit_text(emitter, step->operands[i + 1] == EXPR_NONE ? "v%d)" : "v%d, ",
                      step->operands[i]);
        break;
    case EXPR_INTERP:
        table_emit(step, emitter->out);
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
        emit_text(emitter, formats[step->op], step->a, step->b, step->c);
    }
}

/* A step that closes a binder assigns to the total that its opening declared. */
static void emit_step(struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = &emitter->schedule.steps[at];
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
        emit_value(emitter, step, at);
        emit_text(emitter, closes ? ";\n    }\n" : ";\n");
    }
    if (is_truth)
        emit_text(emitter, "    real v%d = real_truth(m%d);\n", at, at);
}

void emit_steps(struct emitter *emitter, expr_id first, expr_id end)
{
    for (expr_id at = first; at < end; at++) {
        const struct expr_node *step = &emitter->schedule.steps[at];
        if (step_opens_integral(step)) {
            emit_integral(emitter, at);
            at = step->d;
        } else if (step->op != EXPR_WATCH) {
            emit_step(emitter, at);
        }
    }
}

static void emit_pick_tables(const struct emitter *emitter)
{
    for (expr_id at = 0; at < emitter->schedule.count; at++) {
        const struct expr_node *step = &emitter->schedule.steps[at];
        if (step->op != EXPR_PICK)
            continue;
        const struct pick *pick = &emitter->graph->picks[step->slot];
        emit_text(emitter, "CONSTANT unsigned short %s_slots%d[] = {", emitter->name, at);
        for (uint32_t k = 0; k < pick->count; k++)
            emit_text(emitter, "%d,", (int)pick->slots[k]);
        emit_text(emitter, "};\n");
    }
}

/* `head` is the function's signature and first lines, with %s for its name. */
static void emit_function(struct emitter *emitter, const char *head, const expr_id *roots,
                          size_t count)
{
    struct schedule *schedule = &emitter->schedule;
    emitter->spread_loop = emitter->outermost_integral = EXPR_NONE;
    if (schedule_make(schedule, emitter->graph, roots, count)) {
        emit_pick_tables(emitter);
        emit_text(emitter, head, emitter->name);
        if (schedule->integral_cost > 0)
            emit_text(emitter, "    real work_left = splat(INNER_MOST_WORK(%f));\n",
                      schedule->cost);
        emit_steps(emitter, 0, schedule->count);
        for (int i = 0; i < (int)count; i++) {
            expr_id at = schedule->step_of[roots[i]];
            emit_text(emitter, "    out[%d] = v%d;\n", i, at);
            if (emitter->is_exact)
                emit_text(emitter, "    overflow |= o%d;\n", at);
            if (emitter->is_exact && expr_needs_int128(&schedule->steps[at]))
                emit_text(emitter, "    whole_out[%d] = w%d;\n", i, at);
        }
        emit_text(emitter, emitter->is_exact ? "    return overflow;\n}\n" : "}\n");
    } else {
        emitter->out->failed = true;
    }
    schedule_release(schedule);
}

#define REAL_HEAD "DEVICE void %s(const real *x, struct env env, real *out)\n{\n"

void expr_emit_function(const struct expr_graph *graph, const char *name, const expr_id *roots,
                        size_t count, struct text *out)
{
    emit_function(&(struct emitter){.graph = graph, .name = name, .out = out}, REAL_HEAD, roots,
                  count);
}

void expr_emit_team_function(const struct expr_graph *graph, const char *name, const expr_id *roots,
                             size_t count, struct text *out)
{
    emit_function(&(struct emitter){.graph = graph, .name = name, .is_of_team = true, .out = out},
                  REAL_HEAD, roots, count);
}

void expr_emit_exact_function(const struct expr_graph *graph, const char *name,
                              const expr_id *roots, size_t count, struct text *out)
{
    emit_function(&(struct emitter){.graph = graph, .name = name, .is_exact = true, .out = out},
                  "#include \"daemon/device/whole.cuh\"\n"
                  "DEVICE mask %s(const real *x, const whole *whole_x, struct env env, real *out,\n"
                  "               whole *whole_out)\n{\n"
                  "    mask ignored = no_lanes(), overflow = no_lanes();\n",
                  roots, count);
}

static bool is_costly_call(const struct schedule *schedule, const struct expr_node *step)
{
    if (step->op == EXPR_POWER)
        return !expr_is_multiplied_power(&schedule->steps[step->b]);
    return step->op == EXPR_MODULO || step->op == EXPR_INTERP ||
           (step->op == EXPR_CALL && step->function->cost >= COSTLY_CALL);
}

void expr_emit_prologue(const struct expr_graph *graph, const expr_id *roots, size_t count,
                        unsigned parameter_count, struct text *out)
{
    struct emitter emitter = {.graph = graph, .out = out};
    struct schedule *schedule = &emitter.schedule;
    out->failed |= !schedule_make(schedule, graph, roots, count);
    unsigned calls = 0;
    for (expr_id at = 0; at < schedule->count && calls <= MOST_INLINED_CALLS; at++) {
        graph_pace(graph, NODE_WORK);
        calls += is_costly_call(schedule, &schedule->steps[at]);
    }
    emit_text(&emitter,
              "#undef FORMULA_PARAMETERS\n#define FORMULA_PARAMETERS %d\n%s"
              "#include \"daemon/formula/functions/maths.cuh\"\n",
              (int)parameter_count,
              calls > MOST_INLINED_CALLS ? "#define FORMULA_HAS_MANY_CALLS\n" : "");
    const struct function_family *last = NULL; /* the JIT drops any other repeat */
    for (const struct expr_node *step = schedule->steps; step < schedule->steps + schedule->count;
         step++) {
        graph_pace(graph, NODE_WORK);
        if (expr_reads_table(step))
            emit_text(&emitter, "#include \"daemon/formula/tables/tables.cuh\"\n");
        if (step->op == EXPR_INDEX && step->binds == BINDS_DATA)
            emit_text(&emitter, "#include \"daemon/formula/emit/data_loop.cuh\"\n");
        if (step_opens_integral(step))
            emit_text(&emitter, "#include \"daemon/formula/functions/exponential.cuh\"\n"
                                "#include \"daemon/quadrature/inner.cuh\"\n");
        if (step->op == EXPR_CALL && function_family_of(step->function) != last) {
            last = function_family_of(step->function);
            emit_text(&emitter, "#include \"%s\"\n", last->kernel_file);
        }
    }
    schedule_release(schedule);
}
