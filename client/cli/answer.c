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
