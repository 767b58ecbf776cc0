/* What `reduce` and `eval` have to say about their formulas, on the wire. */
#ifndef GPUQ_SERVER_EDGE_REPORT_H
#define GPUQ_SERVER_EDGE_REPORT_H

#include "daemon/reduce/report.h"
#include "daemon/server/edge/scratch.h"

/* NULL if there is nothing to say. Tells the call of a missed tolerance. */
Gpuq__Wire__Report *report_of(struct call *call, struct scratch *scratch,
                              const struct reduce_report *report);

#endif
