/* Has every worker compute its part of an integral whose parts are known. */
#ifndef GPUQ_DOCTOR_KNOWN_ANSWER_H
#define GPUQ_DOCTOR_KNOWN_ANSWER_H

#include "daemon/engine/job.h"

/* A wrong part fails with GPUQ_ERR_DEVICE, naming the rank. */
gpuq_status known_answer_check(struct job *job, gpuq_error *err);

#endif
