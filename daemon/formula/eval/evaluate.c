#include "daemon/formula/eval/walk.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_KEPT_STEPS = 1 << 20, /* about 100 MB of programs; beyond that they are made anew */
    CALL_WORK = 4,
};

#define WORK_BETWEEN_PAUSES 3e5 /* well under a millisecond */

static void forget_programs(struct evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->program_room; i++) {
        free(evaluator->programs[i].steps);
        evaluator->programs[i].steps = NULL;
    }
    evaluator->kept_steps = 0;
}

void evaluator_release(struct evaluator *evaluator)
{
    forget_programs(evaluator);
    free(evaluator->programs);
    free(evaluator->values);
}

gpuq_status evaluator_check(const struct evaluator *evaluator, gpuq_error *err)
{
    const gpuq_error *failure = &evaluator->failure;
    return failure->status == GPUQ_OK ? GPUQ_OK
                                      : error_set(err, failure->status, "%s", failure->message);
}

/* Makes `*block` at least `wanted` items long, with zeros in the new part. */
static bool reserve(void **block, size_t *room, size_t wanted, size_t item_bytes)
{
    if (wanted <= *room)
        return true;
    char *more = realloc(*block, 2 * wanted * item_bytes);
    if (!more)
        return false;
    memset(more + *room * item_bytes, 0, (2 * wanted - *room) * item_bytes);
    *block = more;
    *room = 2 * wanted;
    return true;
}

static const struct schedule *find_program(struct evaluator *evaluator, expr_id root)
{
    void *programs = evaluator->programs;
    if (!reserve(&programs, &evaluator->program_room, (size_t)root + 1, sizeof(struct schedule)))
        return NULL;
    evaluator->programs = programs;
    struct schedule *program = &evaluator->programs[root], made;
    if (program->steps)
        return program;
    if (evaluator->kept_steps > MOST_KEPT_STEPS)
        forget_programs(evaluator);
    bool is_made = schedule_make(&made, evaluator->graph, &root, 1);
    if (is_made) {
        *program = (struct schedule){made.steps, made.count, NULL, made.cost};
        made.steps = NULL;
        evaluator->kept_steps += (size_t)made.count;
        evaluator->work += root / 16.0; /* for clearing its marks */
    }
    schedule_release(&made);
    return is_made ? program : NULL;
}

/* Other jobs raise flags too, which wide numbers must not take for their own. */
bool evaluator_pause(struct evaluator *evaluator)
{
    gpuq_error *failure = &evaluator->failure;
    evaluator->paused_at = evaluator->work;
    if (failure->status == GPUQ_OK && evaluator->pause) {
        fexcept_t flags;
        (void)fegetexceptflag(&flags, FE_ALL_EXCEPT); /* these two cannot fail */
        failure->status = evaluator->pause(evaluator->context, failure);
        (void)fesetexceptflag(&flags, FE_ALL_EXCEPT);
    }
    return failure->status == GPUQ_OK;
}

void evaluator_charge(struct evaluator *evaluator, double work)
{
    evaluator->work += work;
    if (evaluator->work > evaluator->paused_at + WORK_BETWEEN_PAUSES)
        evaluator_pause(evaluator);
}

const struct schedule *evaluator_prepare(struct evaluator *evaluator, expr_id root, size_t size,
                                         double cost)
{
    gpuq_error *failure = &evaluator->failure;
    evaluator_charge(evaluator, 0);
    if (failure->status != GPUQ_OK)
        return NULL;
    const struct schedule *program = find_program(evaluator, root);
    if (!program || !reserve(&evaluator->values, &evaluator->value_bytes,
                             ((size_t)program->count + 1) * size, 1)) {
        failure->status = error_no_memory(failure, "a formula");
        return NULL;
    }
    evaluator->work += cost * (program->cost + CALL_WORK);
    return program;
}
