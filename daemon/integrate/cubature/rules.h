/* The nodes, weights and null rules that cubature's kernel applies. */
#ifndef GPUQ_INTEGRATE_CUBATURE_RULES_H
#define GPUQ_INTEGRATE_CUBATURE_RULES_H

#include "daemon/integrate/cubature/cubature_layout.cuh"

#include <stddef.h>

/* How far inside a side the probes end. They cannot end on it, where a jump or a pole may lie. */
enum probe_inset {
    INSET_WIDE,   /* keeps a pole from swamping the estimate */
    INSET_NARROW, /* sees the thinnest sliver that a jump cuts off */
    PROBE_INSETS,
};

double probe_inset_share(enum probe_inset inset);

struct rule_choice {
    enum probe_inset inset;
    unsigned power_count;
    double powers[CUBATURE_MAX_POWERS]; /* above -1 */
};

/* Rule set k + 1 is exact for t^powers[k] times a polynomial, and its null rules ignore those.
 * Returns the bytes that it filled. Calls must not race. */
size_t cubature_fill_tables(const struct rule_choice *choice, struct cubature_tables *tables);

#endif
