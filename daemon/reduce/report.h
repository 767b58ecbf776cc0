/* What `reduce` and `eval` ask of inner integrals, and say beside their results. */
#ifndef GPUQ_REDUCE_REPORT_H
#define GPUQ_REDUCE_REPORT_H

#include "daemon/request/request.h"
#include "proto/common/text.h"

struct inner_goal {
    double rtol;      /* 0: the default */
    bool allows_miss; /* the client can see an outcome; otherwise a miss is a failure */
};

struct reduce_report {
    gpuq_outcome outcome; /* 0 unless an inner integral has missed its tolerance */
    char note[256];       /* which one, where and why */
    struct text remarks;  /* see names_remark; the caller frees them */
};

#endif
