/* What is asked of an inner integral and what comes of it, for host code and kernels alike. */
#ifndef GPUQ_QUADRATURE_INNER_TASK_CUH
#define GPUQ_QUADRATURE_INNER_TASK_CUH

#include "daemon/quadrature/panel.cuh"

enum {
    INNER_MOST_WATCHED = 48, /* a GPU's thread keeps a panel's worth of each */
    INNER_MOST_PANELS = 1024,
};

/* In additions: what the inner integrals of one evaluation may take, which get NaN beyond it. That
 * is twice the default limit on a formula's cost, at least. A kernel that makes many evaluations in
 * a row on one thread defines less to spare. */
#ifndef INNER_SPARE_WORK
#define INNER_SPARE_WORK 2e7
#endif
#define INNER_MOST_WORK(usual_cost) (INNER_SPARE_WORK + 2 * (usual_cost))

struct inner_task {
    double lower, upper; /* in either order, and maybe infinite */
    double rtol;         /* of the request: it aims far below that */
    double sample_cost;  /* in additions, without the integrals in its body */
    struct watch_layout layout;
    u64 dampers; /* bit k: watched value k is a polynomial whose exp is a factor of the body */
};

/* A sample is the body's value, the watched values, and a bound on the first one's error. */
#define INNER_SAMPLE_SIZE(watched) ((watched) + 2)

enum inner_verdict {
    INNER_MET,
    INNER_MISSED, /* it has a value, with an error above the tolerance */
    /* The rest have NaN for a value, or the first an infinity if it overflows. */
    INNER_OUT_OF_REACH, /* it may well exist, but is beyond doubles or the work allowed */
    INNER_FAILED,       /* it may not exist */
};

struct inner_result {
    double value, error;
    enum inner_verdict verdict;
};

#endif
