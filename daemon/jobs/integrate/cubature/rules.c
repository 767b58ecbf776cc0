#include "daemon/jobs/integrate/cubature/rules.h"

#include "daemon/jobs/integrate/gauss_legendre.h"

#include <math.h>
#include <stdbool.h>

double probe_inset_share(enum probe_inset inset)
{
    return inset == INSET_WIDE ? 0x1p-10 : 0x1p-20;
}

static void fill_gauss(unsigned order, struct rule_node *nodes)
{
    struct gauss_node gauss[CUBATURE_MAX_ORDER];
    gauss_legendre(order, gauss);
    for (unsigned i = 0; i < order; i++)
        nodes[i] = (struct rule_node){gauss[i].place, gauss[i].weight};
}

/* The nodes are the extrema of a Chebyshev polynomial, and the null rules give the highest
 * coefficients of the Chebyshev series through them. The first pair has the degrees 2n + 1 and 2n,
 * and 2n is the first that n Gauss nodes get wrong. */
static void fill_probe(unsigned order, double inset, struct probe_node *nodes)
{
    unsigned last = PROBE_NODES(order) - 1;
    for (unsigned i = 0; i <= last; i++) {
        double angle = M_PI * i / last;
        struct probe_node *node = &nodes[i];
        node->at = inset + (1 - 2 * inset) * (1 - cos(angle)) / 2;
        node->weight = (i == 0 || i == last ? 0.5 : 1.0) / last;
        for (unsigned j = 0; j < 2 * PROBE_NULL_PAIRS; j++) {
            double cosine = cos(M_PI * (i * j % (2 * last)) / last);
            node->nulls[j] = (i % 2 ? -cosine : cosine) * (j == 0 ? 1 : 2) * node->weight;
        }
    }
}

const struct cubature_tables *cubature_rules(enum probe_inset inset)
{
    static const double primes[CUBATURE_MAX_DIMS] = {2, 3, 7, 5, 11, 13, 19, 23, 29, 31, 41, 43};
    static struct cubature_tables all[PROBE_INSETS];
    static bool is_filled[PROBE_INSETS];
    struct cubature_tables *tables = &all[inset];
    if (is_filled[inset])
        return tables;
    for (unsigned order = 1; order <= CUBATURE_MAX_ORDER; order++) {
        fill_gauss(order, tables->gauss[order]);
        fill_probe(order, probe_inset_share(inset), tables->probes[order]);
    }
    for (unsigned k = 0; k < CUBATURE_MAX_DIMS; k++)
        tables->line_steps[k] = fmod(sqrt(primes[k]), 1);
    is_filled[inset] = true;
    return tables;
}
