#include "daemon/integrate/sweep_points/set_kernel.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/enclosure.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/problem/integral_code.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/integrate/sweep/values.h"
#include "proto/common/file_io.h"

#include <stdlib.h>

enum {
    LEAST_SHARED_COST = 4, /* in additions, as are the next three */
    TERM_COST = 4,
    AXIS_COST = 8,
    PLACING_COST = 150,
    MOST_ENCLOSED_OPERATIONS = 1000,
    ENOUGH_TILES = 2048, /* to fill a GPU */
};

#define LOG_OF_NOTHING (-1500.0) /* derived: times any weight, that is below every double */
#define TILE_WORK 3e7            /* in additions, which keeps a tile to a few milliseconds */

/* ---- What items share ---- */

struct sharing {
    struct builder *builder;
    unsigned dims, swept_count, scale_slot;
    bool *is_own; /* by node number: it depends on the item */
    expr_id shared[MOST_ROW_REALS];
    unsigned count;
};

static bool is_swept(const struct sharing *s, uint32_t slot)
{
    return slot < s->swept_count || slot == s->scale_slot;
}

/* False if a swept value is a subscript, a loop's bound or one of a list, which no range can stand
 * for. */
static bool find_own(struct sharing *s)
{
    const struct expr_graph *graph = s->builder->graph;
    bool takes_ranges = true;
    for (expr_id id = 0; (size_t)id < graph->size; id++) {
        const struct expr_node *node = expr_node(graph, id);
        s->is_own[id] = node->op == EXPR_PARAMETER && is_swept(s, node->slot);
        for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            s->is_own[id] |= s->is_own[node->operands[i]];
        const bool picks = node->op == EXPR_PICK || node->op == EXPR_ELEMENT;
        takes_ranges &= !(picks && (node->uses & EXPR_USES_SWEPT)) &&
                        !(s->is_own[id] && node->must_be_whole) &&
                        !(node->op == EXPR_BINDER && (s->is_own[node->b] || s->is_own[node->c]));
    }
    return takes_ranges;
}

static expr_id as_shared(void *context, expr_id id)
{
    struct sharing *s = context;
    const struct expr_node *node = expr_node(s->builder->graph, id);
    if (!node->variables || node->op == EXPR_VARIABLE)
        return id;
    if (s->is_own[id] || node->free_indices)
        return EXPR_NONE;
    unsigned number = 0;
    while (number < s->count && s->shared[number] != id)
        number++;
    const bool is_new = number == s->count;
    if (is_new && (s->dims + s->count + 3 >= MOST_ROW_REALS ||
                   (!(node->uses & EXPR_USES_COSTLY) &&
                    expr_cost(s->builder->graph, &id, 1) < LEAST_SHARED_COST)))
        return id;
    s->shared[number] = id;
    s->count += is_new;
    return expr_variable(s->builder, s->dims + number);
}

static expr_id as_range(void *context, expr_id id)
{
    const struct sharing *s = context;
    const struct expr_node *node = expr_node(s->builder->graph, id);
    if (!s->is_own[id])
        return id;
    return node->op == EXPR_PARAMETER ? expr_variable(s->builder, s->dims + node->slot) : EXPR_NONE;
}

/* ---- The code ---- */

struct points_formulas {
    expr_id terms[1 + MOST_WITNESSES], doubt, is_lost;
    struct sharing sharing;
};

/* The formula's own error; EXPR_NONE if it has only a fixed share. */
static expr_id doubt_of(struct builder *b, const struct analysis *analysis)
{
    const struct range_loss *loss = &analysis->range_loss;
    const expr_id rounding = analysis->integral->rounding.absolute;
    if (loss->error == EXPR_NONE)
        return rounding;
    return BUILD(b, "where(a > 0, a, 0.0) + where(b && c > 0, c, 0.0)",
                 rounding == EXPR_NONE ? build_real(b, 0) : rounding, loss->is_possible,
                 loss->error);
}

/* A condition, from the logarithms of the factors; or EXPR_NONE. */
static expr_id is_far_too_small(struct builder *b, expr_id f, unsigned dims)
{
    bool is_taken = false;
    if (b->status == GPUQ_OK)
        b->status = enclosure_takes(b->graph, &f, 1, MOST_ENCLOSED_OPERATIONS, &is_taken, b->err);
    if (!is_taken)
        return EXPR_NONE;
    struct bounds variables[MOST_ROW_REALS];
    for (unsigned k = 0; k < dims; k++)
        variables[k].lower = variables[k].upper = expr_variable(b, k);
    struct enclosure enclosure = {b, .variables = variables};
    const expr_id log_size = enclosure_logs(&enclosure, f).upper;
    enclosure_release(&enclosure);
    return build_binary(b, EXPR_LESS, log_size, build_real(b, LOG_OF_NOTHING));
}

/* Returns whether the kernel can take them. */
static bool build_formulas(const struct run *run, const struct shared_design *design,
                           struct builder *b, struct points_formulas *out,
                           struct set_kernel *kernel)
{
    const struct integral *integral = run->integral;
    expr_id variables[MOST_ROW_REALS];
    const expr_id jacobian = shared_design_place(design, b, variables);
    expr_id f = expr_substitute(b, integral->integrand, variables, integral->dims);
    if (b->status == GPUQ_OK && !expr_is_number_in(expr_node(b->graph, jacobian), 1, 1))
        f = build_binary(b, EXPR_MULTIPLY, f, jacobian);
    out->doubt = doubt_of(b, run->analysis);
    if (out->doubt != EXPR_NONE)
        out->doubt = BUILD(b, "a*abs(b)", expr_substitute(b, out->doubt, variables, integral->dims),
                           jacobian);
    out->is_lost =
        design->analysis.box.is_infinite ? is_far_too_small(b, f, integral->dims) : EXPR_NONE;
    witnesses_find(b, f, design->channels.count == 0, &kernel->witnesses);

    struct sharing *sharing = &out->sharing;
    *sharing = (struct sharing){b, integral->dims, integral->swept_count,
                                (unsigned)run->batch->swept->count - 1,
                                .is_own = calloc(b->graph->size, sizeof(bool))};
    if (!sharing->is_own && b->status == GPUQ_OK)
        b->status = error_no_memory(b->err, "a sweep");
    const bool is_taken = sharing->is_own && b->status == GPUQ_OK && find_own(sharing);
    for (unsigned i = 0; is_taken && i <= kernel->witnesses.count; i++)
        out->terms[i] =
            build_replacing(b, i == 0 ? f : kernel->witnesses.roots[i - 1], as_shared, sharing);
    kernel->of_ranges = is_taken ? build_replacing(b, f, as_range, sharing) : EXPR_NONE;
    free(sharing->is_own);
    return is_taken;
}

static gpuq_status load(const struct run *run, const struct shared_design *design,
                        const struct points_formulas *formulas, struct set_kernel *out,
                        gpuq_error *err)
{
    const struct integral *integral = run->integral;
    const bool is_rotated = design->rotation != NULL, has_doubt = formulas->doubt != EXPR_NONE;
    expr_id normal[2] = {EXPR_NONE, EXPR_NONE};
    if (is_rotated)
        TRY(rotation_formulas(integral, &normal[0], &normal[1], err));
    struct kernel_code code = integral_code(integral);
    code.swept_count = (unsigned)run->batch->swept->count;
    code_set(&code, "DIMS", (int)integral->dims);
    code_set(&code, "SWEPT", (int)code.swept_count);
    code_set(&code, "SHARED", (int)out->shared_count);
    code_set(&code, "WITNESSES", (int)out->witnesses.count);
    code_set(&code, "WEIGHTED", (int)out->witnesses.weighted_count);
    code_set(&code, "BULK", design->channels.count ? (int)out->witnesses.bulk_count : 0);
    code_set(&code, "HAS_DOUBT", has_doubt);
    code_set(&code, "IS_SHEARED", design->channels.shear != NULL);
    code_set(&code, "IS_ROTATED", is_rotated);
    code_function(&code, "normal_quantile", &(struct code_roots){normal, .count = is_rotated});
    code_function(&code, "normal_probability",
                  &(struct code_roots){normal + 1, .count = is_rotated});
    code_function(&code, "shared_terms",
                  &(struct code_roots){formulas->sharing.shared, .count = out->shared_count});
    code_function(&code, "item_terms",
                  &(struct code_roots){formulas->terms, .count = 1 + out->witnesses.count});
    code_function(&code, "item_doubt",
                  &(struct code_roots){&formulas->doubt, has_doubt, .is_outlined = true});
    code_function(&code, "item_is_lost",
                  &(struct code_roots){&formulas->is_lost, formulas->is_lost != EXPR_NONE,
                                       .is_outlined = true});
    code_reserve(&code, SAMPLING_POINT_ARRAYS * (size_t)integral->dims);
    return code_load(run->job, &code, "daemon/integrate/sweep_points/item_points.cu", SET_ITEMS,
                     &out->kernel, err);
}

static size_t team_threads(const struct run *run)
{
    return pool_of(run->job)->backend == BACKEND_CUDA ? SET_ITEMS : 1;
}

gpuq_status set_kernel_load(const struct run *run, const struct shared_design *design,
                            struct set_kernel *out, gpuq_error *err)
{
    struct expr_graph *graph = run->integral->graph;
    TRY(analysis_find_range_loss(run->analysis, err));
    struct builder builder = {.graph = graph, .err = err};
    struct points_formulas formulas;
    const size_t room = graph_lift_limit(graph);
    const bool is_taken = build_formulas(run, design, &builder, &formulas, out);
    TRY(graph_restore_limit(graph, room, builder.status));
    if (!is_taken)
        return GPUQ_OK;

    const unsigned terms = 1 + out->witnesses.count;
    const double axis_cost =
        AXIS_COST + (design->channels.count || design->rotation ? PLACING_COST : 0);
    out->shared_count = formulas.sharing.count;
    out->point_cost = expr_cost(graph, formulas.terms, terms) + TERM_COST * terms +
                      (expr_cost(graph, formulas.sharing.shared, out->shared_count) +
                       axis_cost * run->integral->dims) /
                          SET_ITEMS;
    out->least_level = ilogb((double)team_threads(run) * pool_of(run->job)->lanes);
    const double doubt_cost =
        formulas.doubt == EXPR_NONE ? 0 : expr_cost(graph, &formulas.doubt, 1);
    if (SET_ITEMS * (ldexp(out->point_cost, out->least_level) + 2 * DOUBTED_POINTS * doubt_cost) >
        TILE_WORK)
        return GPUQ_OK;
    return load(run, design, &formulas, out, err);
}

/* ---- Launches ---- */

static int choose_tile_bits(const struct set_kernel *kernel, const struct points_draw *draw,
                            size_t sets)
{
    const int aligned = draw->from_level == NO_LEVEL ? draw->level : draw->from_level;
    const double affordable = log2(TILE_WORK / (SET_ITEMS * kernel->point_cost));
    const double filling = draw->level + log2((double)(sets * SAMPLING_REPLICATES) / ENOUGH_TILES);
    const double bits =
        fmin(fmin(affordable, fmax(filling, 8)), fmin(aligned, SAMPLING_MAX_TILE_BITS));
    return (int)fmax(bits, kernel->least_level);
}

static void take_tiles(const struct points_draw *draw, const struct launch *launch, size_t sets)
{
    const struct item_points_args *args = launch->args;
    const size_t words = launch->tile_output_size / sizeof(double) / SET_ITEMS;
    const double *drawn = launch->tile_output;
    for (u64 tile = args->first_tile; tile < args->first_tile + launch->tiles; tile++) {
        const size_t first = tile / SAMPLING_REPLICATES % sets * SET_ITEMS;
        for (size_t item = first; item < first + SET_ITEMS; item++, drawn += words)
            if (item < draw->items)
                draw->take(draw->context, item, tile % SAMPLING_REPLICATES, drawn);
    }
}

gpuq_status set_kernel_draw(struct run *run, struct shared_design *design,
                            const struct set_kernel *kernel, const struct points_draw *draw,
                            gpuq_error *err)
{
    const size_t sets = (draw->items + SET_ITEMS - 1) / SET_ITEMS, dims = run->integral->dims;
    struct item_points_args args = {
        .first_index = draw->from_level == NO_LEVEL ? 0 : 1ULL << draw->from_level,
        .tile_bits = (u32)choose_tile_bits(kernel, draw, sets),
        .items = (u32)draw->items,
        .placing_rows = design->placing_rows,
        .is_mapped = design->channels.count,
        .weight = design->weight,
    };
    design->input.size = (INPUT_SHAPES + design->placing_rows) * dims * sizeof(double);
    text_append(&design->input, draw->swept,
                draw->items * run->batch->swept->count * sizeof(double));
    TRY(text_check(&design->input, "a sweep", err));
    const u64 points = (1ULL << draw->level) - args.first_index;
    const u64 tiles = (points >> args.tile_bits) * sets * SAMPLING_REPLICATES;
    struct launch launch = {
        .kernel = kernel->kernel,
        .args = &args,
        .args_size = sizeof args,
        .bindings = &run->integral->bindings,
        .buffers = &design->channels.device_maps,
        .buffer_count = design->channels.count,
        .scratch_bytes = team_threads(run) * POINT_ROW_REALS(dims, kernel->shared_count) *
                         pool_of(run->job)->lanes * sizeof(double),
        .tile_cost = ldexp(SET_ITEMS * kernel->point_cost, (int)args.tile_bits),
        .input = design->input.data,
        .input_size = design->input.size,
        .tile_output_size = SET_ITEMS * DRAWN_WORDS_WITH(kernel->witnesses.count) * sizeof(double),
    };
    const size_t at_once = smaller(tiles, MOST_DRAWN_BYTES / launch.tile_output_size);
    if (!(launch.tile_output = malloc(at_once * launch.tile_output_size)))
        return error_no_memory(err, "a sweep");
    gpuq_status status = GPUQ_OK;
    for (; args.first_tile < tiles && status == GPUQ_OK; args.first_tile += launch.tiles) {
        launch.tiles = smaller(tiles - args.first_tile, at_once);
        if ((status = pool_launch(run->job, &launch, err)) == GPUQ_OK)
            take_tiles(draw, &launch, sets);
        integral_pace(run->integral, launch.tiles * launch.tile_output_size / 2);
    }
    free(launch.tile_output);
    run->estimate.evaluations += status == GPUQ_OK ? points * SAMPLING_REPLICATES * draw->items : 0;
    return status;
}
