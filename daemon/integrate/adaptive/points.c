#include "daemon/integrate/adaptive/points.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/integrate/adaptive/points_args.cuh"
#include "daemon/integrate/adaptive/spread.h"
#include "daemon/integrate/problem/integral_code.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WARP_TEAM = 32, /* so that even a small round spreads over the device */
    DATA_TEAM = 128,
    LARGE_DATA_TEAM = 512,
};

/* In additions. On a core, lanes with a point each read the data once for all, which is quicker,
 * until a tile takes some 10 ms. */
#define CUDA_SPREAD_COST 4e3
#define CPU_SPREAD_COST 2e7
#define LARGE_DATA_COST 5e5

/* The threads that share one point on CUDA, or 0 if each lane should have its own. Every one of
 * them repeats what lies outside the loops over data. */
static unsigned team_for_point(const struct job *job, double cost, double data_cost)
{
    bool is_cuda = pool_of(job)->backend == BACKEND_CUDA;
    if (data_cost < (is_cuda ? CUDA_SPREAD_COST : CPU_SPREAD_COST) || data_cost < 0.75 * cost)
        return 0;
    return data_cost < LARGE_DATA_COST ? DATA_TEAM : LARGE_DATA_TEAM;
}

static void add_lists(const struct points_kernel *kernel, bool is_of_team, struct kernel_code *code)
{
    struct code_roots *lists = malloc((kernel->list_count + 1) * sizeof *lists);
    size_t most = 0;
    code->has_failed |= !lists;
    for (size_t i = 0; lists && i < kernel->list_count; i++) {
        lists[i] = (struct code_roots){kernel->lists[i].roots, kernel->lists[i].count,
                                       is_of_team ? CODE_TEAM : CODE_PLAIN,
                                       .is_outlined = kernel->list_count > 1};
        most = MAX(most, lists[i].count);
    }
    code_set(code, "TEAM_PER_POINT", is_of_team);
    code_set(code, "MOST_ROOTS", (int)most);
    code_reserve(code, most + 1);
    code_cases(code, "evaluate_list", lists, lists ? kernel->list_count : 0);
    free(lists);
}

static gpuq_status compile(struct job *job, const struct integral *integral,
                           struct points_kernel *kernel, gpuq_error *err)
{
    if (!kernel->costs && !(kernel->costs = malloc(kernel->list_count * sizeof *kernel->costs)))
        return error_no_memory(err, "a kernel");
    const struct pool_info *pool = pool_of(job);
    unsigned team = 0;
    for (size_t i = 0; i < kernel->list_count; i++) {
        const struct root_list *list = &kernel->lists[i];
        if (pool->backend == BACKEND_CUDA)
            spread_long_loops(integral->graph, list->roots, list->count);
        double data_cost;
        kernel->costs[i] =
            expr_cost_with_data(integral->graph, list->roots, list->count, &data_cost);
        team = MAX(team, team_for_point(job, kernel->costs[i], data_cost));
    }
    kernel->tile_points = team ? 1 : pool->backend == BACKEND_CUDA ? WARP_TEAM : pool->lanes;
    struct kernel_code code = integral_code(integral);
    code.fuses = !kernel->is_unfused;
    add_lists(kernel, team > 0, &code);
    return code_load(job, &code, "daemon/integrate/adaptive/points.cu", team ? team : WARP_TEAM,
                     &kernel->kernel, err);
}

gpuq_status points_evaluate(struct job *job, const struct integral *integral,
                            struct points_kernel *kernel, size_t list, const double *x,
                            size_t count, double *out, gpuq_error *err)
{
    if (count == 0)
        return GPUQ_OK;
    if (!kernel->kernel)
        TRY(compile(job, integral, kernel, err));
    size_t width = kernel->tile_points, roots = kernel->lists[list].count;
    size_t tiles = (count + width - 1) / width;
    double *padded = malloc(tiles * width * (1 + roots) * sizeof *padded);
    if (!padded)
        return error_no_memory(err, "samples");
    double *rows = padded + tiles * width;
    for (size_t i = 0; i < tiles * width; i++)
        padded[i] = x[MIN(i, count - 1)];
    const struct points_args args = {(u32)list, (u32)roots};
    const struct launch launch = {.kernel = kernel->kernel,
                                  .args = &args,
                                  .args_size = sizeof args,
                                  .bindings = &integral->bindings,
                                  .tiles = tiles,
                                  .tile_cost =
                                      (double)width * (kernel->costs[list] + (double)roots),
                                  .tile_input = padded,
                                  .tile_input_size = width * sizeof *padded,
                                  .tile_output = rows,
                                  .tile_output_size = width * roots * sizeof *rows};
    gpuq_status status = pool_launch(job, &launch, err);
    for (size_t i = 0; i < count && status == GPUQ_OK; i++) {
        const double *column = rows + (i - i % width) * roots + i % width;
        integral_pace(integral, roots);
        for (size_t k = 0; k < roots; k++)
            *out++ = column[k * width];
    }
    free(padded);
    return status;
}

void points_release(struct points_kernel *kernel)
{
    free(kernel->costs);
}
