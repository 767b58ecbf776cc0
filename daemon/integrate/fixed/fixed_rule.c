/* The midpoint, trapezoid, Simpson and Gauss-Legendre rules: the host side of fixed_rule.cu. */
#include "daemon/device/exact_sum.h"
#include "daemon/integrate/fixed/gauss_legendre.h"
#include "daemon/integrate/method/method.h"
#include "daemon/integrate/problem/integral_code.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_PANEL_NODES = 256, /* more Gauss nodes are shared among equal panels */
    DEFAULT_GAUSS_NODES = 64,
    WANTED_TILES = 2048, /* enough to fill a GPU evenly */
    MIN_CPU_RUN = 32,    /* below this, handing out tiles costs more than their work */
};

static const double DEFAULT_POINTS = 1e6, MAX_POINTS = 0x1p52;
static const double POINT_COST = 4, CHEAP_COST = 20, MAX_RUN_COST = 32768;

_Static_assert(RULE_MIDPOINT == GPUQ_METHOD_MIDPOINT && RULE_TRAPEZOID == GPUQ_METHOD_TRAPEZOID &&
                   RULE_SIMPSON == GPUQ_METHOD_SIMPSON && RULE_GAUSS == GPUQ_METHOD_GAUSS,
               "the kernel takes a method's number as its rule");

struct fixed_rule {
    struct run *run;
    const struct integral *integral;
    gpuq_method method;
    bool is_mapped;
    struct fixed_rule_args args;
    struct launch launch;
    struct gauss_node *gauss; /* room for two rules */
};

static uint64_t default_points(gpuq_method method, unsigned dims)
{
    uint64_t points = (uint64_t)(pow(DEFAULT_POINTS, 1.0 / dims) + 1e-6);
    if (method == GPUQ_METHOD_GAUSS && points > DEFAULT_GAUSS_NODES)
        return DEFAULT_GAUSS_NODES;
    if (method == GPUQ_METHOD_SIMPSON)
        points -= points % 2;
    return points < 2 ? 2 : points;
}

static void lay_out_gauss(struct fixed_rule *rule, uint64_t nodes)
{
    uint64_t panels = (nodes + MAX_PANEL_NODES - 1) / MAX_PANEL_NODES;
    unsigned each = (unsigned)(nodes / panels), count = each;
    rule->args.intervals = (double)panels;
    rule->args.panel_nodes = each;
    rule->args.long_panels = (double)(nodes % panels);
    gauss_legendre(each, rule->gauss);
    if (nodes % panels) {
        gauss_legendre(each + 1, rule->gauss + each);
        count += each + 1;
    }
    rule->launch.input = rule->gauss;
    rule->launch.input_size = count * sizeof rule->gauss[0];
}

static gpuq_status lay_out_points(struct fixed_rule *rule, const struct goal *goal, gpuq_error *err)
{
    unsigned dims = rule->integral->dims;
    uint64_t points = goal->points ? goal->points : default_points(rule->method, dims);
    if (rule->method == GPUQ_METHOD_SIMPSON && points < 2)
        return error_set(err, GPUQ_ERR_INVALID, "Simpson's rule needs at least 2 intervals");
    bool has_ends = rule->method == GPUQ_METHOD_TRAPEZOID || rule->method == GPUQ_METHOD_SIMPSON;
    double nodes = (double)points + has_ends, total = 1;
    for (unsigned k = 0; k < dims; k++)
        total *= nodes;
    if (total > MAX_POINTS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "%" PRIu64
                         " points on each of %u axes make %.3g in all; the limit is %.3g",
                         points, dims, total, MAX_POINTS);
    if (goal->max_evaluations && (uint64_t)total > goal->max_evaluations)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the rule has %.0f points, more than max-evals (%" PRIu64 ")", total,
                         goal->max_evaluations);
    rule->args = (struct fixed_rule_args){
        .points = (u64)total,
        .nodes = nodes,
        .intervals = (double)points,
        .simpson_end = (double)(points % 2 ? points - 3 : points),
    };
    if (rule->method == GPUQ_METHOD_GAUSS)
        lay_out_gauss(rule, points);
    return GPUQ_OK;
}

/* This fixes the order of additions, so it may depend on the request and the back end alone. */
static void lay_out_tiles(struct fixed_rule *rule)
{
    const struct pool_info *pool = pool_of(rule->run->job);
    uint64_t stride = (uint64_t)pool->team * pool->lanes;
    double run = (double)rule->args.points / (double)(stride * WANTED_TILES);
    run = fmax(run, pool->backend == BACKEND_CPU ? MIN_CPU_RUN : 1);
    run = fmin(run, fmin(FIXED_RULE_MAX_RUN, MAX_RUN_COST / (1 + rule->integral->cost)));
    rule->args.run = run < 1 ? 1 : (int)run;
    uint64_t tile_points = stride * (uint64_t)rule->args.run;
    rule->launch.tiles = (rule->args.points + tile_points - 1) / tile_points;
    rule->launch.tile_cost = (double)tile_points * (rule->integral->cost + POINT_COST);
}

static gpuq_status find_kernel(struct fixed_rule *rule, bool probes, gpuq_error *err)
{
    struct kernel_code code = integral_code(rule->integral);
    code_set(&code, "RULE", (int)rule->method);
    code_set(&code, "MAPPED", rule->is_mapped);
    code_set(&code, "IS_CHEAP", rule->integral->cost <= CHEAP_COST);
    code_set(&code, "PROBE", probes);
    integral_add_axes(rule->integral, &code);
    code_reserve(&code, 2 * (size_t)rule->integral->dims); /* a point, and its nodes */
    return code_load(rule->run->job, &code, "daemon/integrate/fixed/fixed_rule.cu", 0,
                     &rule->launch.kernel, err);
}

/* Applies the factors that the kernel leaves out, with the exponent apart, as their product may be
 * beyond a double where the integral is not. */
static double scale_sum(const struct fixed_rule *rule, const u64 *sum)
{
    long double factor = 1;
    int power = FIXED_RULE_HEADROOM_BITS;
    for (unsigned k = 0; k < rule->integral->dims; k++) {
        const struct axis *axis = &rule->integral->axes[k];
        long double width =
            rule->is_mapped ? 1 : (long double)axis->upper_value - axis->lower_value;
        int exponent;
        factor = frexpl(factor * width / rule->args.intervals, &exponent);
        power += exponent;
    }
    return (double)(2 * factor * exact_sum_round_scaled(sum, power - 1)) + 0.0; /* never -0 */
}

/* Evaluates again, one by one, the points of the first run that went wrong. */
static gpuq_status name_bad_point(struct fixed_rule *rule, u64 first, gpuq_error *err)
{
    const struct pool_info *pool = pool_of(rule->run->job);
    uint64_t left = (rule->args.points - first - 1) / ((uint64_t)pool->team * pool->lanes) + 1;
    size_t probe_doubles = 1 + rule->integral->dims;
    struct launch *launch = &rule->launch;
    TRY(find_kernel(rule, true, err));
    rule->args.first_probed = first;
    launch->tiles = left < (uint64_t)rule->args.run ? left : (uint64_t)rule->args.run;
    launch->tile_output_size = probe_doubles * sizeof(double);
    double *probes = launch->tile_output = malloc(launch->tiles * launch->tile_output_size);
    if (!probes)
        return error_no_memory(err, "a rule's points");
    launch->words = NULL;
    launch->layout = (struct word_layout){0};
    launch->on_step = NULL;
    gpuq_status status = pool_launch(rule->run->job, launch, err);
    for (size_t i = 0; status == GPUQ_OK && i < launch->tiles; i++) {
        const double *probe = probes + i * probe_doubles;
        if (!isfinite(probe[0]))
            run_end(rule->run, isnan(probe[0]) ? END_UNDEFINED : END_INFINITE, probe + 1);
    }
    free(probes);
    return status;
}

static void on_step(void *context, uint64_t tiles_done)
{
    const struct fixed_rule *rule = context;
    double fraction = (double)tiles_done / (double)rule->launch.tiles;
    rule->run->estimate.evaluations = (uint64_t)(fraction * (double)rule->args.points);
    run_report(rule->run, fraction);
}

/* `words` has a set for each worker if their shares are wanted. */
static gpuq_status sum_points(struct fixed_rule *rule, double *shares, u64 *words, gpuq_error *err)
{
    TRY(find_kernel(rule, false, err));
    rule->launch.layout = (struct word_layout){.exact_sums = 1, .maxima = 1};
    rule->launch.words = words;
    rule->launch.per_worker = shares != NULL;
    rule->launch.on_step = on_step;
    rule->launch.context = rule;
    TRY(pool_launch(rule->run->job, &rule->launch, err));

    u64 first_bad = words[FIXED_RULE_FIRST_BAD_RUN];
    for (unsigned worker = 0; shares && worker < pool_of(rule->run->job)->workers; worker++) {
        const u64 *own = words + worker * FIXED_RULE_WORDS;
        shares[worker] = scale_sum(rule, own);
        if (worker > 0)
            exact_sum_merge(words, own);
        if (!first_bad)
            first_bad = own[FIXED_RULE_FIRST_BAD_RUN];
    }
    double value = scale_sum(rule, words);
    if (first_bad && !isfinite(value))
        TRY(name_bad_point(rule, ~first_bad, err));
    rule->run->estimate.value = value;
    rule->run->estimate.evaluations = rule->args.points;
    run_end(rule->run, isfinite(value) ? END_FIXED : END_TOO_LARGE, NULL);
    return GPUQ_OK;
}

static gpuq_status apply_rule(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    const struct integral *integral = run->integral;
    const struct goal *goal = run->goal;
    struct gauss_node gauss[2 * MAX_PANEL_NODES + 1];
    struct fixed_rule rule = {
        .run = run, .integral = integral, .method = goal->method, .gauss = gauss};
    rule.launch = (struct launch){
        .args = &rule.args, .args_size = sizeof rule.args, .bindings = &integral->bindings};
    run->estimate.error = NAN;
    TRY(lay_out_points(&rule, goal, err));
    lay_out_tiles(&rule);
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++) {
        if (axis->lower_value == axis->upper_value) {
            run->estimate.value = 0;
            run_end(run, END_FIXED, NULL);
            return GPUQ_OK;
        }
        rule.is_mapped |= !isfinite(axis->lower_value) || !isfinite(axis->upper_value);
    }

    size_t sets = goal->per_worker ? pool_of(run->job)->workers : 1;
    u64 *words = malloc(sets * FIXED_RULE_WORDS * sizeof *words);
    if (!words)
        return error_no_memory(err, "a rule's sums");
    gpuq_status status = sum_points(&rule, goal->per_worker, words, err);
    free(words);
    return status;
}

const struct method fixed_rule_method = {sizeof(struct run), .advance = apply_rule};
