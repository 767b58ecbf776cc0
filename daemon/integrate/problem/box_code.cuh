/* The generated code of a kernel over the box of analysis/box.h, whose GENERATED has BOX_CODE. */
#ifndef GPUQ_INTEGRATE_PROBLEM_BOX_CODE_CUH
#define GPUQ_INTEGRATE_PROBLEM_BOX_CODE_CUH

#include "daemon/integrate/problem/box_args.cuh"

#include "generated.h"

#define ROOM_FOR_SUMMANDS ROOM(1 + SUMMANDS, 1 + MOST_SUMMED)

/* Turns a position into the variables, and returns the Jacobian, which is 1 unless HAS_JACOBIAN. */
DEVICE real box_place(real *x, struct env env)
{
    real jacobian = splat(1);
    UNROLL
    for (int i = 0; i < DEPENDENT_AXES; i++) {
        const int k = dependent_axis(i) / AXIS_PLACINGS,
                  placing = dependent_axis(i) % AXIS_PLACINGS;
        real limits[2] = {splat(0), splat(0)};
        dependent_limits(i, x, env, limits);
        if (placing == AXIS_BETWEEN) {
            x[k] = multiply_add(x[k], limits[1] - limits[0], limits[0]);
            jacobian *= limits[1] - limits[0];
        } else {
            x[k] += placing == AXIS_FROM_LOWER ? limits[0] : limits[1];
        }
    }
    return jacobian;
}

#endif
