/* The kernels' interpreted forms, as interpreters.cmake lists them and, for the CPU, builds them.
 */
#ifndef GPUQ_BACKEND_INTERPRETERS_H
#define GPUQ_BACKEND_INTERPRETERS_H

#include "daemon/backend/device.h"
#include "daemon/device/frame.cuh"

typedef void cpu_kernel_entry(const struct frame *frame, const void *args);

/* One for each team in a kernel file's BUILT_FOR_TEAMS. */
struct interpreted_form {
    const char *file;
    unsigned cuda_team;
    cpu_kernel_entry *cpu_entries[CPU_ARCHS];
};

extern const struct interpreted_form interpreted_forms[];
extern const unsigned interpreted_form_count;

/* Their "generated.h". */
extern const char interpreted_code[];

/* For both forms, so that they give the same bits. Each list ends in NULL, and an arch that this
 * build lacks has none. */
extern const char *const *const cpu_kernel_flags[CPU_ARCHS];
extern const uint32_t cpu_vector_math;

#endif
