#include "client/cli/answer.h"

#include "client/cli/files.h"
#include "client/cli/json.h"

#include <stdio.h>

gpuq_status answer_prepare(struct cli *cli, const struct formulas_and_ranges *asked,
                           uint64_t *timeout_ms, gpuq_progress_fn **on_progress, gpuq_error *err)
{
    TRY(cli_connect(cli, err));
    TRY(files_attach(cli, asked, err));
    *timeout_ms = cli_timeout_ms(cli); /* what the uploads have left */
    *on_progress = cli_progress(cli);
    return GPUQ_OK;
}

void answer_put_provenance(struct provenance provenance)
{
    json_put_string("backend", provenance.backend);
    json_put_unsigned("workers", provenance.workers);
    json_put_double("seconds", provenance.seconds);
}

void answer_note(const struct cli *cli, const char *details, struct provenance provenance)
{
    cli_note(cli, "%s%s%s, %zu worker%s, %s", details, *details ? "; " : "", provenance.backend,
             provenance.workers, plural_ending(provenance.workers),
             duration_text(provenance.seconds).text);
}

bool outcome_is_met(gpuq_outcome outcome)
{
    return outcome == GPUQ_CONVERGED || outcome == GPUQ_FIXED;
}

void answer_put_remarks(const char *const *remarks, size_t count)
{
    if (!count)
        return;
    json_open_list("notes");
    for (size_t i = 0; i < count; i++)
        json_put_string(NULL, remarks[i]);
    json_close_list();
}

void answer_note_remarks(const struct cli *cli, const char *const *remarks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cli_note(cli, "note: %s", remarks[i]);
}

gpuq_status answer_inner_rtol(const struct cli *cli, double *out, gpuq_error *err)
{
    TRY(option_real(cli, OPTION_RTOL, out, err));
    if (option_value(cli, OPTION_RTOL) && *out == 0)
        return error_set(err, GPUQ_ERR_INVALID, "--rtol must be more than 0");
    return GPUQ_OK;
}

void answer_show_report(struct cli *cli, const gpuq_report *report)
{
    bool is_met = outcome_is_met(report->outcome);
    const char *status = gpuq_outcome_name(report->outcome);
    cli->exit_code = is_met ? 0 : EXIT_TOLERANCE_MISSED;
    if (!cli->json) {
        answer_note_remarks(cli, report->remarks, report->remark_count);
        if (!is_met)
            fprintf(stderr, "gpuq: the tolerance is not met: %s\n",
                    *report->note ? report->note : status);
        return;
    }
    answer_put_remarks(report->remarks, report->remark_count);
    if (is_met)
        return;
    json_put_string("status", status);
    json_put_string("message", report->note);
}

struct duration_text duration_text(double seconds)
{
    static const struct {
        double seconds, most;
        const char *name;
    } units[] = {{1e-6, 999, "us"}, {1e-3, 999, "ms"}, {1, 120, "s"},
                 {60, 120, "min"},  {3600, 48, "h"},   {86400, 0, "days"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && seconds / units[unit].seconds > units[unit].most)
        unit++;
    struct duration_text duration;
    (void)snprintf(duration.text, sizeof duration.text, "%.3g %s", seconds / units[unit].seconds,
                   units[unit].name);
    return duration;
}

const char *plural_ending(uint64_t count)
{
    return count == 1 ? "" : "s";
}
