/* How a kernel calls the interpreter. */
#ifndef GPUQ_FORMULA_INTERPRET_INTERPRET_CUH
#define GPUQ_FORMULA_INTERPRET_INTERPRET_CUH

#define FORMULA_HAS_MANY_CALLS

#include "daemon/device/whole.cuh"
#include "daemon/formula/functions/maths.cuh"
#include "daemon/formula/interpret/instructions.cuh"

struct routine_call {
    const u32 *program;
    const struct routine *routine;
    real *workspace;
    double work_allowed; /* for its inner integrals */
    struct env env;
    const real *x;
    const whole *whole_x;
    real *out;
    whole *whole_out;
};

/* The CPU's kernels share one. CUDA's inline it, as saving registers for a call would take longer
 * than a short formula does. */
#ifdef __CUDACC__
#define INTERPRETER_LINKAGE DEVICE
#else
#define INTERPRETER_LINKAGE
#endif

/* Returns the lanes in which an integer overflowed. */
INTERPRETER_LINKAGE mask interpret(const struct routine_call *call);

#endif
