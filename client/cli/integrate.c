#include "client/cli/answer.h"
#include "client/cli/files.h"
#include "client/cli/json.h"
#include "client/cli/sweep.h"
#include "client/cli/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static gpuq_status parse_breaks(struct cli *cli, gpuq_integrate_options *options, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_BREAKS);
    gpuq_breaks *breaks = cli_allocate(cli, count, sizeof *breaks);
    if (!breaks)
        return error_no_memory(err, "the break points");
    for (size_t i = 0; i < count; i++) {
        char *variable = option_nth(cli, OPTION_BREAKS, i), *rest = cut_at(variable, '=');
        if (!rest || !*rest)
            return error_set(err, GPUQ_ERR_INVALID, "--breaks %s: write VAR=A,B", variable);
        const char **formulas = cli_allocate(cli, strlen(rest) + 1, sizeof *formulas);
        if (!formulas)
            return error_no_memory(err, "the break points");
        breaks[i] = (gpuq_breaks){.variable = variable, .formulas = formulas};
        for (; rest; rest = cut_at(rest, ','))
            formulas[breaks[i].count++] = rest;
    }
    options->breaks = breaks;
    options->breaks_count = count;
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
    TRY(parse_parameters(cli, &options->parameters, &options->parameter_count, err));
    TRY(parse_method(cli, options, err));
    TRY(parse_breaks(cli, options, err));
    TRY(files_check_output(cli, err));
    return sweep_parse(cli, options, err);
}

static void put_json(const struct cli *cli, const gpuq_integral *integral,
                     const struct sweep_rows *rows)
{
    const char *output = option_value(cli, OPTION_OUTPUT);
    json_open_object(NULL);
    if (rows->swept) {
        json_put_unsigned("items", rows->count);
        json_put_unsigned("missed", integral->missed_items);
        if (!output)
            sweep_put_json(rows);
    } else {
        json_put_double("value", integral->value);
        if (integral->outcome == GPUQ_FIXED)
            json_put_null("error");
        else
            json_put_double("error", integral->error);
    }
    json_put_string("status", gpuq_outcome_name(integral->outcome));
    if (*integral->note)
        json_put_string("message", integral->note);
    json_put_string("method", gpuq_method_name(integral->method));
    json_put_unsigned("evaluations", integral->evaluations);
    if (option_value(cli, OPTION_PER_WORKER))
        json_put_doubles("per_worker", integral->per_worker, integral->per_worker_count);
    if (output)
        json_put_string("output", output);
    answer_put_provenance(PROVENANCE(integral));
    json_close_object();
}

/* A missed tolerance is told even under --quiet. */
static void explain(const struct cli *cli, const gpuq_integral *integral,
                    const struct sweep_rows *rows)
{
    char lead[2 * GPUQ_NUMBER_CHARS] = "", details[6 * GPUQ_NUMBER_CHARS];
    if (rows->swept)
        (void)snprintf(lead, sizeof lead, "%zu item%s, ", rows->count, plural_ending(rows->count));
    else if (integral->outcome != GPUQ_FIXED)
        (void)snprintf(lead, sizeof lead, "error %.2g, ", integral->error);
    (void)snprintf(details, sizeof details, "%s: %s%s, %" PRIu64 " evaluation%s",
                   gpuq_outcome_name(integral->outcome), lead, gpuq_method_name(integral->method),
                   integral->evaluations, plural_ending(integral->evaluations));
    answer_note(cli, details, PROVENANCE(integral));

    if (outcome_is_met(integral->outcome)) {
        if (*integral->note)
            cli_note(cli, "%s", integral->note);
        return;
    }
    fputs("gpuq: the tolerance is not met", stderr);
    if (rows->swept)
        fprintf(stderr, " by %" PRIu64 " item%s", integral->missed_items,
                plural_ending(integral->missed_items));
    fprintf(stderr, ": %s\n",
            *integral->note ? integral->note : gpuq_outcome_name(integral->outcome));
}

static gpuq_status show(struct cli *cli, const gpuq_integrate_options *options,
                        const gpuq_integral *integral, gpuq_error *err)
{
    cli->exit_code = outcome_is_met(integral->outcome) ? 0 : EXIT_TOLERANCE_MISSED;
    struct sweep_rows rows;
    TRY(sweep_gather(cli, options, integral, &rows, err));
    const char *output = option_value(cli, OPTION_OUTPUT);
    if (output)
        TRY(files_save_table(cli, rows.names, rows.columns, rows.swept + SWEEP_RESULT_COLUMNS,
                             rows.count, err));
    if (cli->json) {
        put_json(cli, integral, &rows);
        return GPUQ_OK;
    }
    char text[GPUQ_NUMBER_CHARS];
    if (!output && rows.swept)
        TRY(sweep_print(&rows, err));
    else if (!output)
        puts(gpuq_format_double(integral->value, text));
    for (size_t i = 0; !output && i < integral->per_worker_count; i++)
        printf("worker %zu: %s\n", i + 1, gpuq_format_double(integral->per_worker[i], text));
    explain(cli, integral, &rows);
    return GPUQ_OK;
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    gpuq_integrate_options options = GPUQ_INTEGRATE_OPTIONS();
    struct formulas_and_ranges given;
    TRY(parse_formulas_and_ranges(cli, 0, &given, err));
    TRY(parse(cli, given, &options, err));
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
        "A sweep includes both ends, and several sweeps pair up item by item. -o gets a row for "
        "each item: the swept values, value, error, and 1 or 0 for converged.",
    .examples = "gpuq integrate '4/(1+x^2)' x=0:1\n"
                "gpuq integrate '4/(1+x^2)' x=0:1 --method midpoint --points 1e7 --per-worker\n"
                "gpuq integrate 'exp(-x^2-y^2)' x=0:inf y=0:x --rtol 1e-9\n"
                "gpuq integrate 'exp(-sum(i=1:20, x[i]^2))' x1..x20=0:1\n"
                "gpuq integrate 'x^3/expm1(a*x)' x=0:50 --sweep a=0.5:2:1000 -o planck.npy",
    .options = TAKES(METHOD) | TAKES(RTOL) | TAKES(ATOL) | TAKES(POINTS) | TAKES(MAX_EVALS) |
               TAKES(SEED) | TAKES(BREAKS) | TAKES(SWEEP) | TAKES(PER_WORKER) | TAKES(FILE) |
               TAKES_FILE_FORMAT | TAKES(PARAM) | TAKES(FORMULA_FILE) | TAKES(OUTPUT) |
               TAKES_DAEMON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
