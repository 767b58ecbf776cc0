#include "client/cli/answer.h"
#include "client/cli/files.h"
#include "client/cli/integral_json.h"
#include "client/cli/integral_table.h"
#include "client/cli/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Every --breaks, or every --pv. */
static gpuq_status parse_points(struct cli *cli, enum option_id id, const gpuq_breaks **out,
                                size_t *count, gpuq_error *err)
{
    *count = option_count(cli, id);
    gpuq_breaks *breaks = cli_allocate(cli, *count, sizeof *breaks);
    if (!breaks)
        return error_no_memory(err, "the points");
    for (size_t i = 0; i < *count; i++) {
        char *variable = option_nth(cli, id, i), *rest = cut_at(variable, '=');
        if (!rest || !*rest)
            return error_set(err, GPUQ_ERR_INVALID, "--%s %s: write VAR=A,B", option_specs[id].name,
                             variable);
        const char **formulas = cli_allocate(cli, strlen(rest) + 1, sizeof *formulas);
        if (!formulas)
            return error_no_memory(err, "the points");
        breaks[i] = (gpuq_breaks){.variable = variable, .formulas = formulas};
        for (; rest; rest = cut_at(rest, ','))
            formulas[breaks[i].count++] = rest;
    }
    *out = breaks;
    return GPUQ_OK;
}

static gpuq_status parse_grads(struct cli *cli, gpuq_integrate_options *options, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_GRAD), most = 0;
    for (size_t i = 0; i < count; i++)
        most += strlen(option_nth(cli, OPTION_GRAD, i));
    const char **names = cli_allocate(cli, most, sizeof *names);
    if (!names)
        return error_no_memory(err, "the derivatives");
    for (size_t i = 0; i < count; i++) {
        for (char *name = option_nth(cli, OPTION_GRAD, i), *rest; name; name = rest) {
            rest = cut_at(name, ',');
            name = trim_spaces(name);
            if (!*name)
                return error_set(err, GPUQ_ERR_INVALID, "--grad lacks a name: write --grad a,b");
            names[options->grad_count++] = name;
        }
    }
    options->grads = names;
    return GPUQ_OK;
}

static gpuq_status parse_method(const struct cli *cli, gpuq_integrate_options *options,
                                gpuq_error *err)
{
    const char *name = option_value(cli, OPTION_METHOD);
    while (name && strcmp(name, gpuq_method_name(options->method)) != 0)
        options->method++; /* the name is one of the option's choices */
    TRY(option_real(cli, OPTION_RTOL, &options->rtol, err));
    if (option_value(cli, OPTION_RTOL) && options->rtol == 0)
        options->rtol = GPUQ_NO_RTOL;
    TRY(option_real(cli, OPTION_ATOL, &options->atol, err));
    TRY(option_whole(cli, OPTION_POINTS, 1, &options->points, err));
    TRY(option_whole(cli, OPTION_MAX_EVALS, 1, &options->max_evaluations, err));
    return option_whole(cli, OPTION_SEED, 0, &options->seed, err);
}

static gpuq_status parse(struct cli *cli, struct formulas_and_ranges given,
                         gpuq_integrate_options *options, gpuq_error *err)
{
    if (given.formula_count > 1)
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%s' is not a range: write VAR=LO:HI, and put the formula in quotes",
                         given.formulas[1]);
    if (!given.range_count)
        return error_set(err, GPUQ_ERR_INVALID, "a range is missing: add one such as x=0:1");
    options->formula = given.formulas[0];
    options->ranges = given.ranges;
    options->range_count = given.range_count;
    options->per_worker = option_value(cli, OPTION_PER_WORKER) != NULL;
    options->any_shape = 1;
    options->log = option_value(cli, OPTION_LOG) != NULL;
    struct known_parameters known;
    TRY(parse_parameters(cli, &known, err));
    SET_PARAMETERS(*options, known);
    TRY(parse_method(cli, options, err));
    TRY(parse_points(cli, OPTION_BREAKS, &options->breaks, &options->breaks_count, err));
    TRY(parse_points(cli, OPTION_PV, &options->poles, &options->poles_count, err));
    TRY(parse_grads(cli, options, err));
    TRY(files_check_output(cli, err));
    return sweep_parse(cli, known, options, err);
}

/* NaN if any is. */
static double largest_error(const gpuq_integral *integral)
{
    double largest = 0;
    for (size_t i = 0; i < integral->components && !isnan(largest); i++)
        if (!(integral->estimates->errors[i] <= largest))
            largest = integral->estimates->errors[i];
    return largest;
}

/* A missed tolerance is told even under --quiet. */
static void explain(const struct cli *cli, bool is_sweep, const gpuq_integral *integral)
{
    char lead[2 * GPUQ_NUMBER_CHARS] = "", details[6 * GPUQ_NUMBER_CHARS];
    if (is_sweep)
        (void)snprintf(lead, sizeof lead, "%zu item%s, ", integral->items,
                       plural_ending(integral->items));
    else if (integral->outcome != GPUQ_FIXED)
        (void)snprintf(lead, sizeof lead, "%serror %.2g, ", integral->is_vector ? "largest " : "",
                       largest_error(integral));
    (void)snprintf(details, sizeof details, "%s: %s%s, %" PRIu64 " evaluation%s",
                   gpuq_outcome_name(integral->outcome), lead, gpuq_method_name(integral->method),
                   integral->evaluations, plural_ending(integral->evaluations));
    answer_note(cli, details, PROVENANCE(integral));
    answer_note_remarks(cli, integral->remarks, integral->remark_count);

    if (outcome_is_met(integral->outcome)) {
        if (*integral->note)
            cli_note(cli, "%s", integral->note);
        return;
    }
    fputs("gpuq: the tolerance is not met", stderr);
    if (is_sweep)
        fprintf(stderr, " by %" PRIu64 " item%s", integral->missed_items,
                plural_ending(integral->missed_items));
    fprintf(stderr, ": %s\n",
            *integral->note ? integral->note : gpuq_outcome_name(integral->outcome));
}

static gpuq_status show(struct cli *cli, const gpuq_integrate_options *options,
                        const gpuq_integral *integral, gpuq_error *err)
{
    cli->exit_code = outcome_is_met(integral->outcome) ? 0 : EXIT_TOLERANCE_MISSED;
    const char *output = option_value(cli, OPTION_OUTPUT);
    if (output)
        TRY(integral_save(cli, options, integral, err));
    if (cli->json) {
        integral_put_json(options, integral, output);
        return GPUQ_OK;
    }
    if (!output)
        TRY(integral_print(cli, options, integral, err));
    char text[GPUQ_NUMBER_CHARS];
    for (size_t i = 0; !output && i < integral->per_worker_count; i++)
        printf("worker %zu: %s\n", i + 1, gpuq_format_double(integral->per_worker[i], text));
    explain(cli, options->sweep_count > 0, integral);
    return GPUQ_OK;
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    gpuq_integrate_options options = GPUQ_INTEGRATE_OPTIONS();
    struct formulas_and_ranges given;
    TRY(parse_formulas_and_ranges(cli, 0, &given, err));
    TRY(parse(cli, given, &options, err));
    given.integral = &options;
    TRY(answer_prepare(cli, &given, &options.timeout_ms, &options.on_progress, err));
    gpuq_integral *integral;
    TRY(gpuq_integrate(cli->client, &options, &integral, err));
    cli_progress_clear();
    gpuq_status status = show(cli, &options, integral, err);
    gpuq_free(integral);
    return status;
}

const struct cli_command command_integrate = {
    .name = "integrate",
    .arguments = "EXPR VAR=LO:HI...",
    .summary = "integrate a formula, to a tolerance or by a fixed rule",
    .description =
        "Integrates EXPR over the ranges, the outermost first. A limit is a formula, and may use "
        "inf, parameters and earlier variables. x1..x20=0:1 gives twenty variables one range.\n"
        "The value goes to standard output; its error, the method and the back end go to standard "
        "error. If the tolerance is not met, the best estimate is printed and the exit code is 3.\n"
        "EXPR may be complex, as exp(1j*k*x) is, and may have several components, as [f, x*f] and "
        "vector(k=0:9, x^k*f) have. Each component and derivative meets the tolerance.\n"
        "A sweep includes both ends, which after log: are values and not exponents. Several sweeps "
        "pair up item by item, unless --grid is given. -o gets a row for each item and component: "
        "the swept values, the component's number, value, error, each derivative and its error, "
        "and 1 or 0 for converged.",
    .examples = "gpuq integrate '4/(1+x^2)' x=0:1\n"
                "gpuq integrate '4/(1+x^2)' x=0:1 --method midpoint --points 1e7 --per-worker\n"
                "gpuq integrate 'exp(-x^2-y^2)' x=0:inf y=0:x --rtol 1e-9\n"
                "gpuq integrate 'exp(-sum(i=1:20, x[i]^2))' x1..x20=0:1\n"
                "gpuq integrate 'x^3/expm1(a*x)' x=0:50 --sweep a=0.5:2:1000 -o planck.npy\n"
                "gpuq integrate 'x^a' x=0:b --sweep a=0.5,1,2 --sweep b=log:0.1:100:4 --grid\n"
                "gpuq integrate 'f = exp(-z*x); [f, x*f]' x=0:inf --param z=2+0.1j\n"
                "gpuq integrate 'exp(-a*x^2)' x=0:b --param a=0.5 --param b=2 --grad a,b\n"
                "gpuq integrate 'exp(-x^2)/(x-0.7)' x=-inf:inf --pv x=0.7\n"
                "gpuq integrate '1000*log(x)-x' x=0:inf --log",
    .options = TAKES(METHOD) | TAKES(RTOL) | TAKES(ATOL) | TAKES(POINTS) | TAKES(MAX_EVALS) |
               TAKES(SEED) | TAKES(BREAKS) | TAKES(PV) | TAKES(LOG) | TAKES(GRAD) | TAKES(SWEEP) |
               TAKES(GRID) | TAKES(PER_WORKER) | TAKES(FILE) | TAKES_FILE_FORMAT | TAKES(PARAM) |
               TAKES(FORMULA_FILE) | TAKES(OUTPUT) | TAKES_DAEMON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
