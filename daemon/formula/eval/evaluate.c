#include "daemon/formula/eval/walk.h"

#include "daemon/formula/tables/knots.h"
#include "daemon/quadrature/inner_task.cuh"

#include <stdlib.h>

enum {
    MOST_KEPT_STEPS = 1 << 20, /* about 100 MB of programs; beyond that they are made anew */
    MOST_UNTRIMMED_STEPS = 1 << 10,
    CALL_WORK = 4,
};

struct kept_program {
    struct schedule schedule;
    bool is_used;
};

static void forget_programs(struct evaluator *evaluator, size_t first_root)
{
    for (size_t i = first_root; i < evaluator->program_room; i++) {
        struct kept_program *program = &evaluator->programs[i];
        if (!program->schedule.steps)
            continue;
        graph_pace(evaluator->graph, NODE_WORK + (size_t)program->schedule.count);
        evaluator->kept_steps -= (size_t)program->schedule.count;
        free(program->schedule.steps);
        *program = (struct kept_program){0};
    }
    evaluator->used_steps = 0;
}

static void forget_summaries(struct evaluator *evaluator)
{
    for (size_t i = 0; i < COUNT_OF(evaluator->table_summaries); i++) {
        free(evaluator->table_summaries[i]);
        evaluator->table_summaries[i] = NULL;
    }
}

void evaluator_restart(struct evaluator *evaluator)
{
    forget_summaries(evaluator); /* the next run may have another column in a slot */
    forget_programs(evaluator, evaluator->graph->size);
    for (size_t i = 0; i < evaluator->program_room; i++)
        evaluator->programs[i].is_used = false;
    evaluator->work = 0;
}

void evaluator_release(struct evaluator *evaluator)
{
    forget_programs(evaluator, 0);
    free(evaluator->programs);
    free(evaluator->values);
    forget_summaries(evaluator);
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
    struct kept_program *more =
        pacer_grow(pacer, evaluator->programs, room * size, new_room * size);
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

static bool make_program(struct evaluator *evaluator, expr_id root, struct schedule *program)
{
    struct schedule made;
    bool is_made = schedule_make(&made, evaluator->graph, &root, 1);
    if (is_made) {
        if (evaluator->kept_steps > MOST_UNTRIMMED_STEPS)
            schedule_trim(&made);
        *program = made;
        program->step_of = NULL;
        made.steps = NULL;
        evaluator->kept_steps += (size_t)made.count;
    }
    schedule_release(&made);
    return is_made;
}

static const struct schedule *find_program(struct evaluator *evaluator, expr_id root)
{
    if (!reserve_programs(evaluator, (size_t)root + 1))
        return NULL;
    struct kept_program *program = &evaluator->programs[root];
    if (program->is_used)
        return &program->schedule;
    if (evaluator->used_steps > MOST_KEPT_STEPS)
        forget_programs(evaluator, 0);
    if (!program->schedule.steps && !make_program(evaluator, root, &program->schedule))
        return NULL;
    program->is_used = true;
    evaluator->used_steps += (size_t)program->schedule.count;
    evaluator->work += root / 16.0; /* for making it */
    return &program->schedule;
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
