#include "daemon/integrate/adaptive/spectrum.h"

#include "daemon/formula/lower/lower.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_HARMONIC = 16,   /* that is followed through a function of a wave */
    MAX_PAIRS = 1 << 17, /* of lines that are mixed in all, which bounds time and memory */
};

/* Derived: frequencies that differ by the rounding of a few constants are meant to be equal. */
#define SAME_FREQUENCY (4 * DBL_EPSILON)

struct lines {
    int count;
    struct spectral_line *items;
};

struct spectrum_reader {
    struct mesh *mesh;
    const struct tail *tail;
    struct builder builder;
    struct lines *of_node; /* without items where it does not oscillate */
    struct spectral_line *scratch;
    int pairs_left;
    bool has_failed;
};

static struct spectral_line no_wave;

static int compare_lines(const void *left, const void *right)
{
    const struct spectral_line *a = left, *b = right;
    return a->far != b->far ? (a->far > b->far) - (a->far < b->far)
                            : (a->near > b->near) - (a->near < b->near);
}

/* Makes *out of the first `count` lines of the scratch. */
static void keep_distinct(struct spectrum_reader *reader, int count, struct lines *out)
{
    struct spectral_line *lines = reader->scratch;
    for (struct spectral_line *line = lines; line < lines + count; line++) {
        if (line->far < 0)
            line->near = -line->near, line->far = -line->far;
        if (line->far <= SAME_FREQUENCY * line->size)
            *line = no_wave;
    }
    qsort(lines, (size_t)count, sizeof *lines, compare_lines);
    int kept = 1;
    for (int i = 1; i < count && kept < SPECTRUM_MAX_LINES; i++) {
        if (lines[i].far - lines[kept - 1].far > SAME_FREQUENCY * lines[i].size)
            lines[kept++] = lines[i];
    }
    struct spectral_line *items = malloc((size_t)kept * sizeof *items);
    if (!items) {
        reader->builder.status = GPUQ_ERR_NOMEM;
        return;
    }
    memcpy(items, lines, (size_t)kept * sizeof *items);
    free(out->items);
    out->items = items;
    out->count = kept;
}

static struct lines or_no_wave(struct lines lines)
{
    return lines.items ? lines : (struct lines){1, &no_wave};
}

static void unite(struct spectrum_reader *reader, struct lines a, struct lines b, struct lines *out)
{
    a = or_no_wave(a), b = or_no_wave(b);
    memcpy(reader->scratch, a.items, (size_t)a.count * sizeof *a.items);
    memcpy(reader->scratch + a.count, b.items, (size_t)b.count * sizeof *b.items);
    reader->pairs_left -= a.count + b.count;
    keep_distinct(reader, a.count + b.count, out);
}

static void mix(struct spectrum_reader *reader, struct lines a, struct lines b, struct lines *out)
{
    a = or_no_wave(a), b = or_no_wave(b);
    int count = 0;
    for (const struct spectral_line *p = a.items; p < a.items + a.count; p++) {
        for (const struct spectral_line *q = b.items; q < b.items + b.count; q++) {
            for (int sign = -1; sign <= 1; sign += 2)
                reader->scratch[count++] = (struct spectral_line){
                    p->near + sign * q->near, p->far + sign * q->far, p->size + q->size};
        }
    }
    reader->pairs_left -= a.count * b.count;
    keep_distinct(reader, count, out);
}

/* Any function of waves has all their sums and differences. This takes the lower orders. */
static void add_harmonics(struct spectrum_reader *reader, struct lines *lines)
{
    struct lines base = {0};
    unite(reader, *lines, (struct lines){0}, &base);
    unite(reader, base, base, lines);
    for (int order = 1; order < MAX_HARMONIC && lines->count < SPECTRUM_MAX_LINES / 2; order++)
        mix(reader, *lines, base, lines);
    free(base.items);
}

/* The watched phase of a periodic operation, if that is endless in this tail. */
static const struct expr_feature *endless_phase(struct spectrum_reader *reader,
                                                const struct expr_node *node)
{
    expr_id g = EXPR_NONE;
    enum feature_place place = FEATURE_AT_INTEGERS;
    if (node->op == EXPR_MODULO) {
        g = build_binary(&reader->builder, EXPR_DIVIDE, node->a, node->b);
    } else if (node->op == EXPR_CALL && node->function->variation == VARIES_IN_STEPS) {
        g = build_formula(&reader->builder, node->function->breaks[0].g, node->function->parameters,
                          node->operands);
    } else if (node->op == EXPR_CALL && function_repeats(node->function)) {
        g = build_formula(&reader->builder, function_phase(node->function),
                          node->function->parameters, node->operands);
        place = FEATURE_PHASE;
    }
    const struct expr_features *features = &reader->mesh->run->analysis->features;
    for (size_t i = 0; g != EXPR_NONE && i < features->count; i++) {
        if (features->items[i].g == g && features->items[i].place == place &&
            reader->tail->is_endless[i])
            return &features->items[i];
    }
    return NULL;
}

static struct spectral_line line_of(struct spectrum_reader *reader,
                                    const struct expr_feature *phase)
{
    long double advances[2];
    for (int i = 0; i < 2; i++) {
        int octave = i * SPECTRUM_OCTAVES;
        advances[i] =
            oscillation_phase(reader->mesh, reader->tail, phase,
                              tail_octave(reader->tail, octave + 1)) -
            oscillation_phase(reader->mesh, reader->tail, phase, tail_octave(reader->tail, octave));
        reader->has_failed |= !isfinite((double)advances[i]);
    }
    return reader->has_failed
               ? no_wave
               : (struct spectral_line){advances[0], advances[1], fabsl(advances[1])};
}

static void read_node(struct spectrum_reader *reader, const struct expr_node *node,
                      const struct expr_feature *phase, const struct lines *in, struct lines *out)
{
    const struct expr_node *exponent =
        node->op == EXPR_POWER ? expr_node(reader->builder.graph, node->b) : NULL;
    if (phase) {
        struct spectral_line line = line_of(reader, phase);
        unite(reader, (struct lines){1, &line}, (struct lines){1, &line}, out);
        if (phase->place == FEATURE_PHASE && !node->function->has_mean && !in[0].items &&
            !in[1].items)
            return;
    } else if (node->op == EXPR_ADD || node->op == EXPR_SUBTRACT) {
        unite(reader, in[0], in[1], out);
        return;
    } else if (node->op == EXPR_MULTIPLY || node->op == EXPR_NEGATE || node->op == EXPR_FLOAT ||
               (node->op == EXPR_DIVIDE && !in[1].items)) {
        mix(reader, in[0], in[1], out);
        return;
    } else if (exponent && expr_is_number_in(exponent, 1, MAX_HARMONIC) &&
               exponent->number == floor(exponent->number)) {
        for (int i = 0; i < (int)exponent->number; i++)
            mix(reader, *out, in[0], out);
        return;
    }
    for (int i = 0; i < MAX_OPERANDS; i++)
        unite(reader, *out, in[i], out);
    add_harmonics(reader, out);
}

static void add_amplitude(struct spectrum *spectrum, expr_id id)
{
    for (int i = 0; i < spectrum->amplitude_count; i++) {
        if (spectrum->amplitudes[i] == id)
            return;
    }
    if (spectrum->amplitude_count < SPECTRUM_MAX_AMPLITUDES)
        spectrum->amplitudes[spectrum->amplitude_count++] = id;
}

static void read_nodes(struct spectrum_reader *reader, const bool *reached, expr_id root,
                       struct spectrum *out)
{
    const struct expr_graph *graph = reader->builder.graph;
    for (expr_id id = 0; id <= root; id++) {
        const struct expr_node node = *expr_node(graph, id); /* the graph may grow */
        if (!reached[id] || !node.variables)
            continue;
        const struct expr_feature *phase = endless_phase(reader, &node);
        struct lines in[MAX_OPERANDS] = {{0}};
        bool has_waves = false;
        for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++) {
            in[i] = reader->of_node[node.operands[i]];
            has_waves |= in[i].items != NULL;
        }
        for (int i = 0; has_waves && i < MAX_OPERANDS; i++) {
            if (!in[i].items && expr_varies(graph, node.operands[i]) &&
                !expr_node(graph, node.operands[i])->free_indices)
                add_amplitude(out, node.operands[i]);
        }
        if (phase || has_waves)
            read_node(reader, &node, phase, in, &reader->of_node[id]);
        if (reader->has_failed || reader->pairs_left < 0 || reader->builder.status != GPUQ_OK)
            return;
    }
    struct lines whole = or_no_wave(reader->of_node[root]);
    out->count = whole.count;
    memcpy(out->lines, whole.items, (size_t)whole.count * sizeof *whole.items);
}

void spectrum_find(struct mesh *mesh, const struct tail *tail, struct spectrum *out)
{
    const struct integral *integral = mesh->run->integral;
    expr_id root = integral->integrand;
    gpuq_error ignored;
    struct spectrum_reader reader = {
        mesh, tail, {integral->graph, &ignored, GPUQ_OK}, .pairs_left = MAX_PAIRS};
    reader.of_node = calloc((size_t)root + 1, sizeof *reader.of_node);
    reader.scratch = malloc(sizeof *reader.scratch * 2 * SPECTRUM_MAX_LINES * SPECTRUM_MAX_LINES);
    bool *reached = NULL;
    out->count = out->amplitude_count = 0;
    if (reader.of_node && reader.scratch &&
        graph_reach(integral->graph, &root, 1, REACH_ALL, &reached, &ignored) == GPUQ_OK)
        read_nodes(&reader, reached, root, out);
    if (!reached || reader.builder.status == GPUQ_ERR_NOMEM)
        mesh_end(mesh, END_OUT_OF_MEMORY, tail_end(tail));
    for (expr_id id = 0; reader.of_node && id <= root; id++)
        free(reader.of_node[id].items);
    free(reader.of_node);
    free(reader.scratch);
    free(reached);
}
