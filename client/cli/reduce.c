#include "client/cli/answer.h"
#include "client/cli/files.h"
#include "client/cli/json.h"
#include "client/cli/parameters.h"
#include "client/cli/results.h"
#include "client/cli/values.h"

#include <stdio.h>
#include <unistd.h>

static gpuq_status parse_axis(const struct cli *cli, gpuq_reduce_options *options, gpuq_error *err)
{
    const char *text = option_value(cli, OPTION_AXIS);
    if (!text)
        return GPUQ_OK;
    bool negative = text[0] == '-';
    uint64_t axis;
    if (parse_count(text + negative, "--axis", &axis, NULL) != GPUQ_OK ||
        axis > GPUQ_MAX_ARRAY_DIMS)
        return error_set(err, GPUQ_ERR_INVALID, "--axis: '%s' is not the number of an axis", text);
    options->has_axis = 1;
    options->axis = negative ? -(int32_t)axis : (int32_t)axis;
    return GPUQ_OK;
}

static gpuq_status parse(struct cli *cli, struct formulas_and_ranges given,
                         gpuq_reduce_options *options, gpuq_error *err)
{
    if (given.range_count > 1)
        return error_set(err, GPUQ_ERR_INVALID,
                         "`reduce` takes one range, but has those of %s and %s",
                         given.ranges[0].variable, given.ranges[1].variable);
    options->formulas = given.formulas;
    options->formula_count = given.formula_count;
    options->range = given.range_count ? given.ranges : NULL;
    options->where = option_value(cli, OPTION_WHERE);
    options->by = option_value(cli, OPTION_BY);
    options->allow_missed = 1;
    struct known_parameters known;
    TRY(parse_parameters(cli, &known, err));
    SET_PARAMETERS(*options, known);
    TRY(answer_inner_rtol(cli, &options->rtol, err));
    TRY(parse_axis(cli, options, err));
    return files_check_output(cli, err);
}

static void put_json(struct cli *cli, const char *const *formulas, const gpuq_reduction *reduction,
                     const char *output)
{
    json_open_object(NULL);
    json_open_list("results");
    for (size_t i = 0; i < reduction->count; i++) {
        json_open_object(NULL);
        json_put_string("expr", formulas[i]);
        result_put_json(reduction->results[i], !output);
        json_close_object();
    }
    json_close_list();
    if (output)
        json_put_string("output", output);
    answer_show_report(cli, reduction->report);
    answer_put_provenance(PROVENANCE(reduction));
    json_close_object();
}

/* Among several results, a vector always has its formula above it. A scalar has its formula beside
 * it only on a terminal, so that a script reads one number a line. */
static gpuq_status print(const char *const *formulas, const gpuq_reduction *reduction,
                         gpuq_error *err)
{
    for (size_t i = 0; i < reduction->count; i++) {
        const gpuq_result *result = reduction->results[i];
        if (reduction->count > 1 && result->kind != GPUQ_SCALAR)
            printf("%s:\n", formulas[i]);
        else if (reduction->count > 1 && isatty(STDOUT_FILENO))
            printf("%s = ", formulas[i]);
        TRY(result_print(result, err));
    }
    return GPUQ_OK;
}

static gpuq_status show(struct cli *cli, const char *const *formulas,
                        const gpuq_reduction *reduction, gpuq_error *err)
{
    const char *output = option_value(cli, OPTION_OUTPUT);
    if (output)
        TRY(files_save_reduction(cli, formulas, reduction, err));
    if (cli->json) {
        put_json(cli, formulas, reduction, output);
        return GPUQ_OK;
    }
    if (!output)
        TRY(print(formulas, reduction, err));
    answer_note(cli, "", PROVENANCE(reduction));
    answer_show_report(cli, reduction->report);
    return GPUQ_OK;
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    gpuq_reduce_options options = GPUQ_REDUCE_OPTIONS();
    struct formulas_and_ranges given;
    TRY(parse_formulas_and_ranges(cli, 0, &given, err));
    TRY(parse(cli, given, &options, err));
    TRY(answer_prepare(cli, &given, &options.timeout_ms, &options.on_progress, err));
    gpuq_reduction *reduction;
    TRY(gpuq_reduce(cli->client, &options, &reduction, err));
    cli_progress_clear();
    gpuq_status status = show(cli, options.formulas, reduction, err);
    gpuq_free(reduction);
    return status;
}

const struct cli_command command_reduce = {
    .name = "reduce",
    .arguments = "EXPR... [VAR=LO:HI]",
    .summary = "sum, average or count over arrays or a range, exactly",
    .description =
        "Computes every EXPR in one pass: over the range, which includes both ends, or else over "
        "the arrays that the formulas name. Sums are correctly rounded.\n"
        "The reducers are sum prod mean var std min max argmin argmax count any all norm median "
        "quantile hist, and nansum nanmean nanvar nanstd nanmin nanmax nanmedian. Arithmetic on "
        "their results is allowed.\n"
        "If an integral inside a formula misses --rtol, the best values are printed and the exit "
        "code is 3.",
    .examples =
        "gpuq reduce 'sum(1/n^2)' n=1:1e8\n"
        "gpuq reduce 'mean(price)' 'quantile(price,0.99)' --where 'qty>0' --file trades.csv\n"
        "gpuq reduce 'sum(x*y)' --file x=a.npy --file y=b.npy\n"
        "gpuq reduce 'hist(sin(n),-1,1,20)' n=1:1e6\n"
        "gpuq reduce 'sum(n)' n=1:100 --by 'n%3'",
    .options = TAKES(WHERE) | TAKES(BY) | TAKES(AXIS) | TAKES(RTOL) | TAKES(FILE) |
               TAKES_FILE_FORMAT | TAKES(PARAM) | TAKES(FORMULA_FILE) | TAKES(OUTPUT) |
               TAKES_DAEMON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
