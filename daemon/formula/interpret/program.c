#include "daemon/formula/interpret/writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

u32 program_add(struct text *program, const void *data, size_t size, size_t alignment)
{
    static const char zeros[sizeof(struct instruction)];
    text_append(program, zeros, -program->size % alignment);
    const u32 place = (u32)(program->size / sizeof(u32));
    if (size)
        text_append(program, data, size);
    return place;
}

static bool may_overflow(const struct schedule *schedule)
{
    for (expr_id at = 0; at < schedule->count; at++)
        if (whole_step_may_fail(&schedule->steps[at]) &&
            plan_exact_way(schedule, at) == EXACT_BY_WHOLES)
            return true;
    return false;
}

/* Returns its place, and raises *most_reals to the workspace that it needs. */
static u32 write_routine(const struct kernel_code *code, const struct planned_function *function,
                         struct text *program, size_t *most_reals)
{
    const struct schedule *schedule = &function->schedule;
    const bool is_exact = function->given.kind == CODE_EXACT;
    struct routine_writer writer = {code,
                                    function,
                                    schedule->steps,
                                    calloc((size_t)schedule->count + 1, sizeof *writer.of),
                                    {.pacer = graph_pacer(code->graph)},
                                    program,
                                    is_exact,
                                    is_exact && may_overflow(schedule),
                                    .shares_loops = function->given.kind == CODE_TEAM};
    program->failed |= !writer.of;
    if (!writer.of)
        return 0;
    if (schedule->integral_cost > 0)
        writer.work_left = write_real(&writer, DO_WORK_ALLOWED, 0, 0, 0);
    write_steps(&writer, 0, schedule->count);
    write_outputs(&writer);
    assemble(&writer.assembler, DO_RETURN, 0, 0, 0, 0);
    free(writer.of);

    struct routine routine = {schedule->cost, writer.most_state_reals, 0};
    const u32 place = program_add(program, &routine, sizeof routine, sizeof routine);
    const struct register_counts registers = assembler_finish(&writer.assembler, program);
    routine.reals = (u32)registers.of[VALUE_REAL];
    if (!program->failed)
        memcpy(program->data + place * sizeof(u32), &routine, sizeof routine);
    *most_reals = MAX(*most_reals, routine.state_reals + registers.of[VALUE_REAL] +
                                       2 * registers.of[VALUE_WHOLE]);
    return place;
}

static u32 write_item(const struct kernel_code *code, const struct code_item *item,
                      struct text *program, size_t *most_reals)
{
    if (item->kind == ITEM_SETTING)
        return (u32)item->value;
    if (item->kind == ITEM_LIST)
        return program_add(program, item->list, item->count * sizeof(int), sizeof(int));
    struct text places = {0};
    for (size_t i = 0; i < item->count; i++) {
        const u32 place = write_routine(code, &item->functions[i], program, most_reals);
        text_append(&places, &place, sizeof place);
    }
    const u32 place = program_add(program, places.data, places.size, sizeof(u32));
    program->failed |= places.failed;
    text_free(&places);
    return place;
}

size_t program_write(const struct kernel_code *code, struct text *out)
{
    struct program_head head = {0};
    text_append(out, &head, sizeof head);
    for (const struct code_item *item = code->items; item; item = item->next, head.name_count++)
        text_append(out, &(struct program_name){0}, sizeof(struct program_name));

    size_t routine_reals = 0, at = sizeof head;
    for (const struct code_item *item = code->items; item; item = item->next) {
        const struct program_name name = {program_key(item->name),
                                          write_item(code, item, out, &routine_reals)};
        if (out->failed)
            return 0;
        memcpy(out->data + at, &name, sizeof name);
        at += sizeof name;
    }
    text_append(out, &(struct instruction){0}, sizeof(struct instruction)); /* it reads ahead */
    head.routine_reals = (u32)routine_reals;
    if (!out->failed)
        memcpy(out->data, &head, sizeof head);
    return routine_reals + code->reserved_reals;
}
