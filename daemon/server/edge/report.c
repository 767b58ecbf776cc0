#include "daemon/server/edge/report.h"

Gpuq__Wire__Report *report_of(struct call *call, struct scratch *scratch,
                              const struct reduce_report *report)
{
    gpuq_outcome outcome = report->outcome ? report->outcome : GPUQ_CONVERGED;
    call->missed_tolerance = outcome != GPUQ_CONVERGED;
    if (!call->missed_tolerance && !report->remarks.size)
        return NULL;
    Gpuq__Wire__Report *wire = scratch_array(scratch, 1, sizeof *wire);
    if (!wire)
        return NULL;
    gpuq__wire__report__init(wire);
    wire->outcome = (Gpuq__Wire__Outcome)outcome;
    wire->note = scratch_text(scratch, report->note, sizeof report->note);
    wire->remarks = scratch_lines(scratch, &report->remarks, &wire->n_remarks);
    return wire;
}
