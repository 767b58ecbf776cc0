/* The nodes, weights and null rules that cubature's kernel applies. */
#ifndef GPUQ_JOBS_INTEGRATE_CUBATURE_RULES_H
#define GPUQ_JOBS_INTEGRATE_CUBATURE_RULES_H

#include "daemon/kernels/cubature_layout.h"

/* How far inside a side the probes end. They cannot end on it, where a jump or a pole may lie. */
enum probe_inset {
    INSET_WIDE,   /* keeps a pole from swamping the estimate */
    INSET_NARROW, /* sees the thinnest sliver that a jump cuts off */
    PROBE_INSETS,
};

double probe_inset_share(enum probe_inset inset);

/* Computed at the first call, which must not race with another. */
const struct cubature_tables *cubature_rules(enum probe_inset inset);

#endif
