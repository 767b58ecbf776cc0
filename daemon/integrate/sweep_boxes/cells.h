/* An integral as one over a box whose kinks and jumps are parallel to the axes, for any values of
 * its parameters. The box is *cut* into cells at those.
 *
 * Along an axis with fixed limits and no curved break, the position is the variable. Along any
 * other, with m seams, it runs from 0 to m + 1 and meets them in order at the whole numbers, as in
 * cubature/straighten.h. Only the cell says which piece a position on a face is in. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_CELLS_H
#define GPUQ_INTEGRATE_SWEEP_BOXES_CELLS_H

#include "daemon/formula/passes/enclosure.h"
#include "daemon/integrate/problem/integral.h"
#include "daemon/integrate/sweep_boxes/boxes_args.cuh"

enum {
    MOST_CUT_OPERATIONS = 256,
    MOST_STAND_INS = 32,
};

struct cell_axis {
    expr_id lower, upper, cuts[BOX_MOST_CUTS]; /* positions, which depend on parameters alone */
    unsigned cut_count;
};

struct box_cells {
    struct cell_axis axes[BOX_MOST_DIMS];
    /* For each of the integral's variables, a formula of the earlier ones, of the position, which
     * is variable dims + k, and of any position inside the cell, which is variable 2 dims + k. */
    expr_id variables[BOX_MOST_DIMS];
    expr_id jacobian;
    expr_id cut[MOST_CUT_OPERATIONS]; /* the operations whose breaks all lie on faces */
    size_t cut_count;
    /* For the variables, and for what is zero on a curved face of the region, as 1 - x - y is on
     * that of a triangle. As a multiple of the distance from the face, its bounds are tight. */
    struct stand_in stand_ins[MOST_STAND_INS];
    size_t stand_in_count;
};

/* It cuts what it can solve for. The parameters should be those of some item. A failure is left in
 * the builder. */
void cells_find(struct builder *builder, const struct integral *integral, struct box_cells *cells);

/* A formula of the variables, as one of the positions. */
expr_id cells_place(struct builder *builder, const struct box_cells *cells, unsigned dims,
                    expr_id formula);

#endif
