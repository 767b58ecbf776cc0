#include "daemon/reduce/walk.h"

#include "daemon/device/exact_digits.cuh"
#include "daemon/engine/head_memory.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/inner_failures.h"
#include "daemon/formula/passes/precompute.h"
#include "daemon/request/kernels.h"
#include "daemon/store/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ITEMS = 8,           /* with doubles, four loads of 16 bytes in flight for each thread */
    MAX_BATCH_BYTES = 128,   /* of a thread, which holds them in registers */
    MAX_BATCH_COST = 800,    /* unrolling beyond this only adds to the compile time */
    LIGHT_COST = 20,         /* see tallies.cu */
    GPU_TILE = 4096,         /* small enough to spread a million elements over a GPU */
    MAX_TILE_COST = 1 << 20, /* for each thread */
    RUN_TILES = 1 << 14,     /* of a range whose tiles have outputs, in one launch */
};

struct element_walk {
    struct elements *elements;
    const struct walk_order *order;
    const struct pool_info *pool;
    /* The values, and then the filter. With inner integrals, each of the two is followed by the
     * condition that one has missed its tolerance. */
    expr_id roots[WALK_MAX_VALUES + 3];
    unsigned root_count, first_of_filter;
    bool has_integrals;
    double cost;
    unsigned items, run; /* on CUDA: see elements.cuh */

    int sources[WALK_MAX_VARIABLES];
    struct buffer *buffers[FRAME_MAX_BUFFERS];
    unsigned buffer_count;
    size_t element_bytes, widest_bytes;
    uint64_t tiles, tiles_before;
};

unsigned walk_value(struct walk_order *order, expr_id value)
{
    if (value == EXPR_NONE)
        return 0;
    for (unsigned i = 0; i < order->value_count; i++)
        if (order->values[i] == value)
            return i;
    order->values[order->value_count] = value;
    return order->value_count++;
}

size_t walk_scratch_limit(const struct elements *elements)
{
    const struct pool_info *pool = pool_of(elements->job);
    if (pool->backend != BACKEND_CUDA)
        return 1 << 20; /* about a core's own cache */
    /* Leave room for the kernel's static arrays, and on a large GPU for three teams. */
    size_t room = pool->max_scratch_bytes - 1024;
    return room < 72 << 10 ? room : 72 << 10;
}

/* ---- Inner integrals ---- */

expr_id walk_bounded(const struct elements *elements, expr_id root, struct builder *builder)
{
    bool is_cuda = pool_of(elements->job)->backend == BACKEND_CUDA;
    expr_id bounded = expr_bound_bodies(builder, root, is_cuda ? MATHS_OF_CUDA : MATHS_OF_CPU);
    return bounded == EXPR_NONE ? root : bounded;
}

/* An integral that is the same for all rows is left to the host. */
static gpuq_status add_roots(struct element_walk *walker, const expr_id *written, unsigned count,
                             gpuq_error *err)
{
    const struct elements *elements = walker->elements;
    expr_id *roots = walker->roots + walker->root_count;
    memcpy(roots, written, count * sizeof *roots);
    walker->root_count += count;
    if (!walker->has_integrals || count == 0)
        return GPUQ_OK;
    struct builder builder = {.graph = elements->graph, .err = err};
    for (unsigned i = 0; i < count; i++)
        roots[i] = walk_bounded(elements, roots[i], &builder);
    TRY(builder.status);
    TRY(expr_precompute(names_evaluator(elements->names), roots, count, names_add_argument_to,
                        elements->names, err));
    expr_id missed = build_real(&builder, 0);
    for (unsigned i = 0; i < count; i++) {
        expr_id own = expr_inner_miss(&builder, roots[i]);
        missed = own == EXPR_NONE ? missed : build_binary(&builder, EXPR_OR, missed, own);
    }
    walker->roots[walker->root_count++] = missed;
    return builder.status;
}

static gpuq_status list_roots(struct element_walk *walker, gpuq_error *err)
{
    const struct walk_order *order = walker->order;
    const struct expr_graph *graph = walker->elements->graph;
    const expr_id filter = walker->elements->filter;
    unsigned uses = filter == EXPR_NONE ? 0 : expr_node(graph, filter)->uses;
    for (unsigned i = 0; i < order->value_count; i++)
        uses |= expr_node(graph, order->values[i])->uses;
    walker->has_integrals = uses & EXPR_USES_INTEGRAL;
    TRY(add_roots(walker, order->values, order->value_count, err));
    walker->first_of_filter = walker->root_count;
    TRY(add_roots(walker, &filter, filter != EXPR_NONE, err));
    return walker->has_integrals ? misses_mend(walker->elements, order, err) : GPUQ_OK;
}

/* ---- The generated code ---- */

static gpuq_status add_array(struct element_walk *walker, unsigned slot, gpuq_error *err)
{
    _Static_assert(FROM_bool == (int)GPUQ_BOOL && FROM_float64 == (int)GPUQ_FLOAT64,
                   "an array's type is its source");
    const struct array *array = names_array(walker->elements->names, slot);
    if (walker->buffer_count == FRAME_MAX_BUFFERS)
        return error_set(err, GPUQ_ERR_LIMIT, "one pass can read %d arrays at most",
                         FRAME_MAX_BUFFERS - 1);
    walker->sources[slot] = (int)array->dtype;
    walker->buffers[walker->buffer_count++] = array->shards;
    size_t size = dtype_size(array->dtype);
    walker->element_bytes += size;
    walker->widest_bytes = size > walker->widest_bytes ? size : walker->widest_bytes;
    return GPUQ_OK;
}

/* Lists the arrays that this walk reads, which may be fewer than the request names. */
static gpuq_status list_variables(struct element_walk *walker, gpuq_error *err)
{
    const struct elements *elements = walker->elements;
    uint64_t used = 0;
    _Static_assert(WALK_MAX_VARIABLES < 63, "each variable has a bit of its own");
    for (unsigned i = 0; i < walker->root_count; i++)
        used |= expr_node(elements->graph, walker->roots[i])->variables;
    for (unsigned slot = 0; slot < names_variable_count(elements->names); slot++)
        if ((used >> slot & 1) && names_array(elements->names, slot))
            TRY(add_array(walker, slot, err));
    if (elements->has_range)
        walker->sources[elements->range_slot] = FROM_RANGE;
    return GPUQ_OK;
}

static void choose_batch(struct element_walk *walker)
{
    unsigned items = MAX_ITEMS;
    while (items > 1 && (items * walker->cost > MAX_BATCH_COST ||
                         items * walker->element_bytes > MAX_BATCH_BYTES ||
                         items * walker->order->value_count * sizeof(double) > MAX_BATCH_BYTES))
        items /= 2;
    size_t run = walker->widest_bytes ? 16 / walker->widest_bytes : 1;
    walker->items = items;
    walker->run = run < items ? (unsigned)run : items;
}

static void define_for_compiler(const struct element_walk *walker, struct text *out)
{
    text_add(out, "#define ARRAYS(X)");
    for (unsigned slot = 0, buffer = WORK_BUFFER; slot < WALK_MAX_VARIABLES; slot++)
        if (walker->sources[slot] != FROM_NOWHERE && walker->sources[slot] != FROM_RANGE)
            text_printf(out, " X(%u, %u, %s)", slot, ++buffer,
                        dtype_name((gpuq_dtype)walker->sources[slot]));
    text_printf(out, "\n#define IS_LIGHT %d\n",
                walker->cost <= LIGHT_COST && walker->element_bytes <= sizeof(double));
}

static gpuq_status find_kernel(const struct element_walk *walker, struct kernel **kernel,
                               gpuq_error *err)
{
    const struct elements *elements = walker->elements;
    const struct walk_order *order = walker->order;
    const unsigned slots = names_variable_count(elements->names);
    struct kernel_code code = {.graph = elements->graph,
                               .parameter_count = names_bindings(elements->names).parameter_count};
    code_reserve(&code, 2 * (size_t)(WALK_MAX_VARIABLES + WALK_MAX_VALUES)); /* wide integers */
    code_set(&code, "VARIABLE_COUNT", (int)slots);
    code_set(&code, "RANGE_SLOT", (int)(elements->has_range ? elements->range_slot : slots));
    code_set(&code, "VALUE_COUNT", (int)order->value_count);
    code_set(&code, "HAS_FILTER", elements->filter != EXPR_NONE);
    code_set(&code, "HAS_INNER_INTEGRALS", walker->has_integrals);
    code_set(&code, "CUDA_ITEMS", (int)walker->items);
    code_set(&code, "CUDA_RUN", (int)walker->run);
    code_list(&code, "variable_sources", walker->sources, slots);
    code_function(&code, "filter",
                  &(struct code_roots){walker->roots + walker->first_of_filter,
                                       walker->root_count - walker->first_of_filter,
                                       .kind = CODE_EXACT});
    code_function(&code, "values",
                  &(struct code_roots){walker->roots, walker->first_of_filter, .kind = CODE_EXACT});
    define_for_compiler(walker, code_definitions(&code));
    if (order->describe)
        order->describe(order->context, &code);
    return code_load(elements->job, &code, order->file, 0, kernel, err);
}

/* ---- The launch ---- */

/* Few elements get small tiles, to spread over a GPU's multiprocessors. Tiles that have outputs do
 * not, as their size decides how a product rounds. */
static uint32_t tile_elements(const struct element_walk *walker)
{
    const struct pool_info *pool = walker->pool;
    bool wants_many = pool->backend == BACKEND_CUDA && !walker->order->output_words;
    uint32_t size = wants_many ? GPU_TILE : ARRAY_BLOCK;
    unsigned items = pool->backend == BACKEND_CUDA ? walker->items : 1;
    while (size > pool->team * pool->lanes * items &&
           (size * walker->cost > (double)MAX_TILE_COST * pool->team ||
            (wants_many && walker->elements->count <= (uint64_t)size / 2 * pool->multiprocessors)))
        size /= 2;
    return size;
}

static void on_step(void *context, uint64_t tiles_done)
{
    struct element_walk *walker = context;
    const struct elements *elements = walker->elements;
    if (walker->order->on_step)
        walker->order->on_step(walker->order->context);
    double walks =
        elements->walks_done + (double)(walker->tiles_before + tiles_done) / (double)walker->tiles;
    struct progress progress = {.fraction = fmin(1, walks / elements->walks_expected),
                                .value = NAN,
                                .error = NAN,
                                .evaluations = (uint64_t)(walks * (double)elements->count)};
    job_progress(elements->job, &progress);
}

static gpuq_status launch_checked(const struct element_walk *walker, const struct launch *launch,
                                  gpuq_error *err)
{
    TRY(pool_launch(walker->elements->job, launch, err));
    u64 overflow = launch->words[walker->order->args->overflow_at];
    if (overflow)
        return error_set(err, GPUQ_ERR_INVALID,
                         "at index %" PRId64 ", an integer overflows 128 bits or is taken modulo "
                         "0; float(x) makes the arithmetic approximate instead",
                         elements_index(walker->elements, ~overflow));
    bool has_missed = launch->words[walker->order->args->overflow_at + 1];
    return has_missed && !walker->order->lists_misses ? misses_meet(walker->elements->misses, err)
                                                      : GPUQ_OK;
}

/* `earlier` is room for a copy of the words, which a launch overwrites. */
static gpuq_status launch_run(struct element_walk *walker, struct launch *launch, u64 *earlier,
                              gpuq_error *err)
{
    const struct walk_order *order = walker->order;
    order->args->first_index = walker->tiles_before * order->args->tile_elements;
    order->args->count = walker->elements->count - order->args->first_index;
    memcpy(earlier, launch->words, word_layout_size(&launch->layout) * sizeof *earlier);
    TRY(launch_checked(walker, launch, err));
    word_layout_combine(&launch->layout, launch->words, earlier);
    walker->tiles_before += launch->tiles;
    return order->on_outputs(order->context, launch->tile_output, launch->tiles, err);
}

/* A range may have any number of tiles, so their outputs are taken a run at a time. */
static gpuq_status launch_runs(struct element_walk *walker, struct launch *launch, gpuq_error *err)
{
    uint64_t run = launch->shard_tiles || walker->tiles < RUN_TILES ? walker->tiles : RUN_TILES;
    launch->tile_output_size = walker->order->output_words * sizeof(double);
    TRY(head_memory_take(walker->elements->job, run * launch->tile_output_size, err));
    launch->tile_output = calloc(run + 1, launch->tile_output_size);
    u64 *earlier = calloc(word_layout_size(&launch->layout), sizeof *earlier);
    gpuq_status status =
        launch->tile_output && earlier ? GPUQ_OK : error_no_memory(err, "the results of tiles");
    while (walker->tiles_before < walker->tiles && status == GPUQ_OK) {
        uint64_t left = walker->tiles - walker->tiles_before;
        launch->tiles = left < run ? left : run;
        status = launch_run(walker, launch, earlier, err);
    }
    free(launch->tile_output);
    free(earlier);
    head_memory_give(walker->elements->job, run * launch->tile_output_size);
    return status;
}

static gpuq_status launch_walk(struct element_walk *walker, struct kernel *kernel, gpuq_error *err)
{
    const struct walk_order *order = walker->order;
    const struct elements *elements = walker->elements;
    uint32_t tile = tile_elements(walker);
    const struct mended_rows *mended = &elements->misses->mended;
    const uint32_t mended_rows = walker->has_integrals && !order->lists_misses ? mended->count : 0;
    *order->args =
        (struct walk){.count = elements->count,
                      .range_first = elements->range_first,
                      .tile_elements = tile,
                      .overflow_at = (u32)(word_layout_size(&order->layout) - order->layout.maxima),
                      .mended_rows = mended_rows};
    walker->tiles = (elements->count + tile - 1) / tile;

    bool follows_shards = elements->has_arrays || order->follows_shards;
    struct bindings bindings = names_bindings(elements->names);
    struct launch launch = {.kernel = kernel,
                            .args = order->args,
                            .args_size = order->args_size,
                            .bindings = &bindings,
                            .buffers = walker->buffers,
                            .buffer_count = walker->buffer_count,
                            .scratch_bytes = order->scratch_bytes,
                            .tiles = walker->tiles,
                            .shard_tiles = follows_shards ? ARRAY_BLOCK / tile : 0,
                            .tile_cost = tile * walker->cost,
                            /* A wide square is 12 additions. */
                            .max_team_tiles = EXACT_MAX_STEP_VALUES / 16 / tile,
                            .input = mended_rows ? mended->rows : NULL,
                            .input_size =
                                mended_rows * (2 + (size_t)order->value_count) * sizeof(double),
                            .layout = order->layout,
                            .words = order->words,
                            .per_worker = order->lists_misses,
                            .on_step = on_step,
                            .context = walker};
    return order->output_words ? launch_runs(walker, &launch, err)
                               : launch_checked(walker, &launch, err);
}

gpuq_status walk_run(struct elements *elements, const struct walk_order *order, gpuq_error *err)
{
    if (!elements->count)
        return GPUQ_OK;
    struct element_walk walker = {.elements = elements,
                                  .order = order,
                                  .pool = pool_of(elements->job),
                                  .buffers = {[WORK_BUFFER] = order->work},
                                  .buffer_count = WORK_BUFFER + 1};
    TRY(list_roots(&walker, err));
    walker.cost = order->cost + expr_cost(elements->graph, walker.roots, walker.root_count);
    TRY(list_variables(&walker, err));
    choose_batch(&walker);

    struct kernel *kernel;
    TRY(find_kernel(&walker, &kernel, err));
    TRY(launch_walk(&walker, kernel, err));
    elements->walks_done++;
    return GPUQ_OK;
}
