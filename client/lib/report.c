#include "client/lib/report.h"

#include "client/lib/result.h"

const gpuq_report *report_read(void *result, const Gpuq__Wire__Report *wire)
{
    static const gpuq_report nothing = {.outcome = GPUQ_CONVERGED, .note = ""};
    if (!wire)
        return &nothing;
    gpuq_report *report = result_allocate(result, 1, sizeof *report);
    if (report)
        *report = (gpuq_report){(gpuq_outcome)wire->outcome, wire->note,
                                (const char *const *)wire->remarks, wire->n_remarks};
    return report;
}
