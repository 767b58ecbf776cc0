#include "daemon/formula/eval/walk.h"

#include "daemon/formula/tables/knots.h"
#include "daemon/quadrature/inner_task.cuh"

#include <stdlib.h>

enum {
    MOST_KEPT_STEPS = 1 << 20, /* about 100 MB of programs; beyond that they are made anew */
    MOST_UNTRIMMED_STEPS = 1 << 10,
    CALL_WORK = 4,
};

static void forget_programs(struct evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->program_room; i++) {
        if (!evaluator->programs[i].steps)
            continue;
        graph_pace(evaluator->graph, NODE_WORK + (size_t)evaluator->programs[i].count);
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
    for (size_t i = 0; i < COUNT_OF(evaluator->table_summaries); i++)
        free(evaluator->table_summaries[i]);
}

gpuq_status evaluator_check(const struct evaluator *evaluator, gpuq_error *err)
{
    return pacer_check(&evaluator->graph->pacer, err);
}

void evaluator_lack_memory(struct evaluator *evaluator)
{
    struct pacer *pacer = &evaluator->graph->pacer;
    if (!pacer_has_failed(pacer))
        pacer->failure.status = error_no_memory(&pacer->failure, "a formula");
}

size_t evaluator_bytes(const struct evaluator *evaluator)
{
    size_t nodes = 2 * evaluator->graph->size + evaluator->kept_steps;
    size_t bytes = nodes * sizeof(struct expr_node) + evaluator->value_bytes +
                   evaluator->program_room * sizeof *evaluator->programs;
    for (size_t i = 0; i < COUNT_OF(evaluator->table_summaries); i++)
        bytes += evaluator->table_summaries[i] ? knots_summary_bytes(&evaluator->tables[i]) : 0;
    return bytes;
}

static bool reserve_programs(struct evaluator *evaluator, size_t wanted)
{
    struct pacer *pacer = &evaluator->graph->pacer;
    size_t room = evaluator->program_room, size = sizeof *evaluator->programs;
    if (wanted <= room)
        return true;
    size_t new_room = wanted + wanted / 2;
    struct schedule *more = pacer_grow(pacer, evaluator->programs, room * size, new_room * size);
    if (!more)
        return false;
    pacer_fill(pacer, more + room, 0, (new_room - room) * size);
    evaluator->programs = more;
    evaluator->program_room = new_room;
    return true;
}

/* A walk sets each value before it reads it. */
bool evaluator_reserve_values(struct evaluator *evaluator, const struct schedule *program,
                              size_t size)
{
    size_t bytes = ((size_t)program->count + 1) * size;
    if (bytes <= evaluator->value_bytes)
        return true;
    free(evaluator->values);
    evaluator->values = malloc(2 * bytes);
    evaluator->value_bytes = evaluator->values ? 2 * bytes : 0;
    if (!evaluator->values)
        evaluator_lack_memory(evaluator);
    return evaluator->values != NULL;
}

static const struct schedule *find_program(struct evaluator *evaluator, expr_id root)
{
    if (!reserve_programs(evaluator, (size_t)root + 1))
        return NULL;
    struct schedule *program = &evaluator->programs[root], made;
    if (program->steps)
        return program;
    if (evaluator->kept_steps > MOST_KEPT_STEPS)
        forget_programs(evaluator);
    bool is_made = schedule_make(&made, evaluator->graph, &root, 1);
    if (is_made) {
        if (evaluator->kept_steps > MOST_UNTRIMMED_STEPS)
            schedule_trim(&made);
        *program = made;
        program->step_of = NULL;
        made.steps = NULL;
        evaluator->kept_steps += (size_t)made.count;
        evaluator->work += root / 16.0; /* for clearing its marks */
    }
    schedule_release(&made);
    return is_made ? program : NULL;
}

unsigned evaluator_pause(struct evaluator *evaluator, const struct schedule *program, double cost)
{
    pacer_pause(&evaluator->graph->pacer);
    return pacer_has_failed(&evaluator->graph->pacer) ? 0
                                                      : operations_between_pauses(program, cost);
}

const struct schedule *evaluator_prepare(struct evaluator *evaluator, expr_id root, size_t size,
                                         double cost)
{
    graph_pace(evaluator->graph, NODE_WORK);
    if (pacer_has_failed(&evaluator->graph->pacer))
        return NULL;
    const struct schedule *program = find_program(evaluator, root);
    if (!program || !evaluator_reserve_values(evaluator, program, size)) {
        evaluator_lack_memory(evaluator);
        return NULL;
    }
    evaluator->inner_work_left = INNER_MOST_WORK(program->cost);
    /* Inner integrals are charged as they go. */
    double work = cost * (program->cost - program->integral_cost + CALL_WORK);
    evaluator->work += work;
    evaluator->graph->pacer.work += work < WORK_BETWEEN_PAUSES ? (size_t)work : WORK_BETWEEN_PAUSES;
    return program;
}
