/* The real integrals that a request comes to: one for each component, each of its derivatives, and
 * the real and the imaginary part of each. A plain request has one. */
#ifndef GPUQ_INTEGRATE_OUTPUTS_PARTS_H
#define GPUQ_INTEGRATE_OUTPUTS_PARTS_H

#include "daemon/integrate/calculus/calculus.h"
#include "daemon/integrate/outputs/families.h"

struct real_part {
    struct integral *integral; /* NULL for an imaginary part that is zero */
    struct analysis analysis;
    struct calculus *calculus;
    size_t sibling;
    struct estimate estimate; /* for the item in hand */
};

/* The parts of one family. */
struct bundle {
    const struct family *family;
    struct real_part *parts; /* by lane, then by output, and then the real and any imaginary part */
    size_t part_count;
    struct siblings siblings;
    struct joint *joints;
    uint32_t first_scale; /* with --log, the parameter of each lane's scale: see logarithm.h */
};

struct outputs {
    struct job *job;
    struct integral *whole;
    const struct method *method;
    const struct goal *goal;
    bool is_log;
    struct answer_shape shape;
    struct families families;
    struct bundle *bundles; /* one for each family */
    struct shared_constants *constants;
    unsigned marked_constants;
};

/* Set the fields up to `is_log`, and leave the rest zero. Close them even on a failure. */
gpuq_status outputs_open(struct outputs *outputs, const struct integrate_request *request,
                         struct text *remarks, gpuq_error *err);
void outputs_close(struct outputs *outputs);

bool outputs_have_joints(const struct outputs *outputs);

/* For a kept request, which has no joints or calculus. The first works out what every run would
 * need. The second returns them to that state, and gives the bytes that they take. */
gpuq_status outputs_mark(struct outputs *outputs, gpuq_error *err);
size_t outputs_forget_run(struct outputs *outputs);

static inline size_t parts_of_output(const struct outputs *outputs)
{
    return outputs->shape.is_complex ? 2 : 1;
}

static inline size_t parts_of_lane(const struct outputs *outputs)
{
    return parts_of_output(outputs) * (1 + outputs->shape.grad_count);
}

/* What is asked of a method for this part. */
struct run part_as_run(const struct outputs *outputs, struct bundle *bundle, struct real_part *part,
                       const struct goal *goal);

#endif
