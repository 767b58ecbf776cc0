/* What a daemon has to say about the formulas of a reduction or an `eval`. */
#ifndef GPUQ_LIB_REPORT_H
#define GPUQ_LIB_REPORT_H

#include "client/lib/wire.h"

/* It points into `wire`, which may be NULL, and belongs to `result`. */
const gpuq_report *report_read(void *result, const Gpuq__Wire__Report *wire);

#endif
