/* Each wave is half the sum of a signal that turns one way and its conjugate, so a product of waves
 * is a sum of terms that turn at whole multiples of the phases. */
#include "daemon/integrate/sweep/lines.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PHASES = 6,
    MOST_TERMS = 2 * SWEEP_MAX_LINES,
    MOST_POWER = 16,
    MOST_WAVY_NODES = 256,
};

/* A Bessel function as the real part of its signal, the imaginary part, and the size of that. */
static const struct cylinder_wave {
    const char *name, *quadrature, *size;
} cylinder_waves[] = {
    {"jn", "yn(a, abs(b))*where(b < 0 && a%2 == 0, -1, 1)", "1/sqrt(abs(b))"},
    {"yn", "-jn(a, b)", "1/sqrt(abs(b))"},
    {"jv", "yv(a, b)", "1/sqrt(abs(b))"},
    {"yv", "-jv(a, b)", "1/sqrt(abs(b))"},
    {"spherical_jn", "spherical_yn(a, b)", "1/abs(b)"},
    {"spherical_yn", "-spherical_jn(a, b)", "1/abs(b)"},
};

struct wave_phase {
    expr_id argument;
    bool is_in_amplitude; /* a Bessel function's signal turns by itself */
};

/* (real + i imag) exp(i times . phases), in which EXPR_NONE is zero. */
struct wave_term {
    int8_t times[MOST_PHASES];
    expr_id real, imag, size;
};

struct wave_sum {
    size_t count;
    struct wave_term terms[MOST_TERMS];
};

struct line_reader {
    struct builder *builder;
    struct wave_sum **of; /* by node; NULL for one without waves */
    struct wave_phase phases[MOST_PHASES];
    size_t phase_count, wavy_count;
    expr_id is_early, sides;
    bool has_failed;
};

static expr_id product(struct builder *b, expr_id one, expr_id other)
{
    return other == EXPR_NONE ? other : derivative_times(b, one, other);
}

static void add_term(struct line_reader *reader, struct wave_sum *sum, struct wave_term term)
{
    struct builder *b = reader->builder;
    for (struct wave_term *old = sum->terms; old < sum->terms + sum->count; old++) {
        if (memcmp(old->times, term.times, sizeof term.times) != 0)
            continue;
        old->real = derivative_sum(b, EXPR_ADD, old->real, term.real);
        old->imag = derivative_sum(b, EXPR_ADD, old->imag, term.imag);
        old->size = derivative_sum(b, EXPR_ADD, old->size, term.size);
        return;
    }
    reader->has_failed |= sum->count == MOST_TERMS;
    if (!reader->has_failed)
        sum->terms[sum->count++] = term;
}

static struct wave_sum sum_of(const struct line_reader *reader, expr_id id)
{
    if (reader->of[id])
        return *reader->of[id];
    return (struct wave_sum){1, {{{0}, id, EXPR_NONE, build_unary(reader->builder, EXPR_ABS, id)}}};
}

static struct wave_sum multiplied(struct line_reader *reader, const struct wave_sum *one,
                                  const struct wave_sum *other)
{
    struct builder *b = reader->builder;
    struct wave_sum sum = {0};
    for (const struct wave_term *p = one->terms; p < one->terms + one->count; p++) {
        for (const struct wave_term *q = other->terms; q < other->terms + other->count; q++) {
            struct wave_term term = {
                .real = derivative_sum(b, EXPR_SUBTRACT, product(b, p->real, q->real),
                                       product(b, p->imag, q->imag)),
                .imag = derivative_sum(b, EXPR_ADD, product(b, p->real, q->imag),
                                       product(b, p->imag, q->real)),
                .size = product(b, p->size, q->size)};
            for (int k = 0; k < MOST_PHASES; k++)
                term.times[k] = (int8_t)(p->times[k] + q->times[k]);
            add_term(reader, &sum, term);
        }
    }
    return sum;
}

/* `text` makes a part of each term from that part and `with`. */
static void add_scaled(struct line_reader *reader, struct wave_sum *sum,
                       const struct wave_sum *from, const char *text, expr_id with)
{
    struct builder *b = reader->builder;
    for (size_t i = 0; i < from->count; i++) {
        struct wave_term term = from->terms[i];
        term.real = term.real == EXPR_NONE ? EXPR_NONE : BUILD(b, text, term.real, with);
        term.imag = term.imag == EXPR_NONE ? EXPR_NONE : BUILD(b, text, term.imag, with);
        term.size = build_unary(b, EXPR_ABS, BUILD(b, text, term.size, with));
        add_term(reader, sum, term);
    }
}

/* From half of its signal. */
static struct wave_sum wave_of(struct line_reader *reader, struct wave_phase phase,
                               struct wave_term half)
{
    size_t k = 0;
    while (k < reader->phase_count && (reader->phases[k].argument != phase.argument ||
                                       reader->phases[k].is_in_amplitude != phase.is_in_amplitude))
        k++;
    struct wave_sum sum = {2, {half, half}};
    if ((reader->has_failed |= k == MOST_PHASES))
        return sum;
    reader->phases[k] = phase;
    reader->phase_count += k == reader->phase_count;
    sum.terms[0].times[k] = 1;
    sum.terms[1].times[k] = -1;
    sum.terms[1].imag = derivative_sum(reader->builder, EXPR_SUBTRACT, EXPR_NONE, half.imag);
    return sum;
}

/* A damped wave is early until its argument is past `least` in size. */
static void note_centre(struct line_reader *reader, expr_id argument, expr_id least)
{
    reader->is_early = BUILD(reader->builder, "a || abs(b) < c", reader->is_early, argument, least);
    reader->sides = BUILD(reader->builder, "1.5*a + (b > 0)", reader->sides, argument);
}

/* Up to the square of its order, a Bessel function's phase is still far from its argument. */
static bool read_wave(struct line_reader *reader, expr_id id, const struct expr_node *node,
                      struct wave_sum *out)
{
    struct builder *b = reader->builder;
    bool is_cosine = expr_calls(node, "cos"), is_sinc = expr_calls(node, "sinc");
    if (is_cosine || is_sinc || expr_calls(node, "sin")) {
        expr_id half = is_sinc ? BUILD(b, "0.5/a", node->a) : build_real(b, 0.5);
        *out = wave_of(reader, (struct wave_phase){node->a, false},
                       (struct wave_term){{0},
                                          is_cosine ? half : EXPR_NONE,
                                          is_cosine ? EXPR_NONE : build_unary(b, EXPR_NEGATE, half),
                                          build_unary(b, EXPR_ABS, half)});
        if (is_sinc)
            note_centre(reader, node->a, build_real(b, 1));
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(cylinder_waves); i++) {
        const struct cylinder_wave *wave = &cylinder_waves[i];
        if (!expr_calls(node, wave->name) || expr_varies(b->graph, node->a))
            continue;
        *out = wave_of(
            reader, (struct wave_phase){node->b, true},
            (struct wave_term){{0},
                               BUILD(b, "a/2", id),
                               BUILD(b, "a/2", BUILD(b, wave->quadrature, node->a, node->b)),
                               BUILD(b, wave->size, node->a, node->b)});
        note_centre(reader, node->b, BUILD(b, "1 + a*a", node->a));
        return true;
    }
    return false;
}

/* Returns false if the node is no polynomial in the waves of its operands. */
static bool read_polynomial(struct line_reader *reader, const struct expr_node *node,
                            struct wave_sum *out)
{
    const struct wave_sum *waves = reader->of[node->a];
    const struct wave_sum first = sum_of(reader, node->a);
    const struct wave_sum second = sum_of(reader, node->b == EXPR_NONE ? node->a : node->b);
    const struct expr_node *power =
        expr_node(reader->builder->graph, node->operands[node->op == EXPR_POWER]);
    if (node->op == EXPR_POWER && expr_is_number_in(power, 1, MOST_POWER) &&
        power->number == floor(power->number)) {
        *out = first;
        for (int left = (int)power->number - 1; left > 0; left--)
            *out = multiplied(reader, out, &first);
    } else if (node->op == EXPR_MULTIPLY) {
        *out = multiplied(reader, &first, &second);
    } else if (expr_is_sum(node)) {
        *out = first;
        add_scaled(reader, out, &second, node->op == EXPR_ADD ? "a" : "-a", node->a);
    } else if (node->op == EXPR_NEGATE || node->op == EXPR_FLOAT) {
        add_scaled(reader, out, &first, node->op == EXPR_FLOAT ? "a" : "-a", node->a);
    } else if (node->op == EXPR_DIVIDE && !reader->of[node->b]) {
        add_scaled(reader, out, &first, "a/b", node->b);
    } else if (node->op == EXPR_WHERE && !waves) {
        const struct wave_sum third = sum_of(reader, node->c);
        add_scaled(reader, out, &second, "where(b, a, 0.0)", node->a);
        add_scaled(reader, out, &third, "where(b, 0.0, a)", node->a);
    } else {
        return false;
    }
    return true;
}

static void read_node(struct line_reader *reader, expr_id id)
{
    const struct expr_node node = *expr_node(reader->builder->graph, id);
    bool has_waves = false, is_wave = node.op == EXPR_CALL && function_repeats(node.function) &&
                                      node.function->variation != VARIES_IN_STEPS;
    for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++)
        has_waves |= reader->of[node.operands[i]] != NULL;
    if (!node.variables || !(node.is_seamless ? reader->of[node.c] != NULL : has_waves || is_wave))
        return;
    struct wave_sum *sum = reader->of[id] = calloc(1, sizeof *sum);
    if (!sum)
        reader->builder->status = error_no_memory(reader->builder->err, "a formula");
    else if (node.is_seamless)
        *sum = *reader->of[node.c];
    else if (node.free_indices || ++reader->wavy_count > MOST_WAVY_NODES ||
             !(has_waves ? read_polynomial(reader, &node, sum) : read_wave(reader, id, &node, sum)))
        reader->has_failed = true;
}

/* Of those phases that turn in the amplitude, or of the others. Like powers of the variable are
 * gathered first, so that a slow beat keeps its digits. */
static expr_id phase_of(struct line_reader *reader, const struct wave_term *term, bool in_amplitude)
{
    struct builder *b = reader->builder;
    expr_id rest = EXPR_NONE, sums[3] = {EXPR_NONE, EXPR_NONE, EXPR_NONE};
    for (size_t k = 0; k < reader->phase_count; k++) {
        const struct wave_phase *phase = &reader->phases[k];
        if (term->times[k] == 0 || phase->is_in_amplitude != in_amplitude)
            continue;
        expr_id times = build_real(b, term->times[k]), parts[3];
        if (!expr_expand_quadratic(b, phase->argument, 0, parts)) {
            rest = derivative_sum(b, EXPR_ADD, rest, product(b, phase->argument, times));
            continue;
        }
        for (int i = 0; i < 3; i++)
            sums[i] = derivative_sum(b, EXPR_ADD, sums[i], product(b, parts[i], times));
    }
    expr_id x = expr_variable(b, 0), sum = sums[2];
    for (int i = 1; i >= 0; i--)
        sum = derivative_sum(b, EXPR_ADD, product(b, sum, x), sums[i]);
    return derivative_sum(b, EXPR_ADD, sum, rest);
}

expr_id rate_or_nan(struct builder *builder, const struct integral *integral, expr_id root)
{
    gpuq_error ignored;
    struct builder own = {builder->graph, &ignored, builder->status};
    expr_id rate = expr_derivative(&own, integral->evaluator->tables, root, expr_variable(&own, 0));
    return own.status == GPUQ_OK ? rate : build_real(builder, NAN);
}

/* A term and its conjugate make a line. */
static struct wave_line line_of(struct line_reader *reader, const struct integral *integral,
                                const struct wave_term *term, bool is_mean)
{
    struct builder *b = reader->builder;
    expr_id turn = phase_of(reader, term, false), value = term->real, size = build_real(b, 0);
    if (turn != EXPR_NONE)
        value = derivative_sum(b, EXPR_SUBTRACT, product(b, term->real, build_call(b, "cos", turn)),
                               product(b, term->imag, build_call(b, "sin", turn)));
    for (size_t k = 0; k < reader->phase_count; k++)
        if (term->times[k] != 0)
            size = BUILD(b, "a + abs(b*c)", size, build_real(b, term->times[k]),
                         reader->phases[k].argument);
    expr_id phase =
        derivative_or_zero(b, derivative_sum(b, EXPR_ADD, turn, phase_of(reader, term, true)));
    return (struct wave_line){
        derivative_or_zero(b, is_mean ? value : product(b, value, build_real(b, 2))),
        {[LINE_ENVELOPE] = term->size,
         [LINE_PHASE] = phase,
         [LINE_FREQUENCY] = rate_or_nan(b, integral, phase),
         [LINE_PHASE_SIZE] = size,
         [LINE_IS_EARLY] = reader->is_early,
         [LINE_SIDES] = reader->sides}};
}

static void list_lines(struct line_reader *reader, const struct integral *integral,
                       struct wave_lines *out)
{
    const struct wave_sum *sum = reader->of[integral->integrand];
    for (const struct wave_term *term = sum->terms; term < sum->terms + sum->count; term++) {
        int k = 0;
        while (k < MOST_PHASES && term->times[k] == 0)
            k++;
        bool is_mean = k == MOST_PHASES;
        if (is_mean ? term->real != EXPR_NONE : term->times[k] > 0)
            out->items[out->count++] = line_of(reader, integral, term, is_mean);
    }
}

/* Steps that repeat, and the phases of inner integrals, are waves that this does not read. */
static bool has_plain_waves(const struct analysis *analysis)
{
    const struct expr_features *features = &analysis->features;
    bool has_any = false;
    for (const struct expr_feature *item = features->items;
         item < features->items + features->count; item++) {
        has_any |= item->place == FEATURE_PHASE;
        if (expr_node(analysis->integral->graph, item->g)->uses & EXPR_USES_PERIODIC)
            return false;
    }
    return has_any && !features->misses_phases && !analysis->integral->graph->has_integrals;
}

void lines_find(struct builder *builder, const struct analysis *analysis, struct wave_lines *out)
{
    const expr_id root = analysis->integral->integrand;
    out->count = 0;
    bool *reached = NULL;
    if (builder->status != GPUQ_OK || !has_plain_waves(analysis))
        return;
    builder->status =
        graph_reach(builder->graph, &root, 1, REACH_PLAIN_FORMS, &reached, builder->err);
    struct line_reader reader = {builder, calloc((size_t)root + 1, sizeof(struct wave_sum *)),
                                 .is_early = BUILD(builder, "a > 0", build_real(builder, 0)),
                                 .sides = build_real(builder, 0)};
    if (!reader.of)
        builder->status = error_no_memory(builder->err, "a formula");
    for (expr_id id = 0;
         reader.of && id <= root && builder->status == GPUQ_OK && !reader.has_failed; id++)
        if (reached[id])
            read_node(&reader, id);
    if (reader.of && reader.of[root] && builder->status == GPUQ_OK && !reader.has_failed)
        list_lines(&reader, analysis->integral, out);
    for (expr_id id = 0; reader.of && id <= root; id++)
        free(reader.of[id]);
    free(reader.of);
    free(reached);
}
