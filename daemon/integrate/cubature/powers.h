/* Poles along faces that are plain powers of the distance. A Gauss-Jacobi rule integrates those
 * from afar, where halving would need nodes closer to the face than doubles can be. */
#ifndef GPUQ_INTEGRATE_CUBATURE_POWERS_H
#define GPUQ_INTEGRATE_CUBATURE_POWERS_H

#include "daemon/integrate/cubature/cuts.h"
#include "daemon/integrate/cubature/rules.h"

/* Measures the integrand beside each singular cut. Where it finds a power, it lists that in
 * `choice` and sets the cut's rule on that side. The probes will show if it was mistaken. */
void powers_find(const struct box *box, struct cuts *cuts, struct rule_choice *choice);

#endif
