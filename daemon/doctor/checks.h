/* What the doctor's checks share. */
#ifndef GPUQ_DOCTOR_CHECKS_H
#define GPUQ_DOCTOR_CHECKS_H

#include "daemon/doctor/doctor.h"

struct examination {
    struct job *job;
    const struct pool_info *pool;
    const struct finding_sink *sink;
    const char *check; /* the name of the one under way */
};

/* A remedy makes it a warning; NULL, fine. */
PRINTF_LIKE(3, 4)
void examination_note(const struct examination *exam, const char *remedy, const char *format, ...);

static inline const struct rank_info *worker_rank(const struct pool_info *pool, unsigned worker)
{
    return &pool->ranks[pool->first_worker_rank + worker];
}

/* A failure is reported as a fault. */
typedef gpuq_status check_fn(const struct examination *exam, gpuq_error *err);

check_fn check_devices, check_sharing, check_mpi, check_fabric;
check_fn check_step, check_point_to_point, check_broadcast, check_allreduce, check_direct_path;

#endif
