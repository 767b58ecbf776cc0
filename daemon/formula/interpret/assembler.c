#include "daemon/formula/interpret/assembler.h"

#include "daemon/formula/graph/graph.h"

#include <stdlib.h>

_Static_assert(OPCODE_COUNT <= 1 << OPCODE_BITS, "an opcode fits its field");

#define NONE UINT32_MAX

enum {
    FIELDS = 4
};

struct draft {
    enum opcode opcode;
    operand fields[FIELDS];
    u32 first_ending; /* of the values whose lives end here */
};

struct draft_value {
    enum value_kind kind;
    u32 first, last; /* instructions */
    u32 loop;        /* the last that it must outlive */
    u32 number;      /* of its register */
    u32 next;        /* that ends with it; then, whose register is free too */
};

struct draft_loop {
    u32 first, last;
};

#define ITEMS_OF(text, type) ((type *)(text).data)
#define COUNT_IN(text, type) ((u32)((text).size / sizeof(type)))

static bool has_failed(const struct assembler *assembler)
{
    return assembler->drafts.failed || assembler->values.failed || assembler->loops.failed ||
           assembler->open_loops.failed;
}

static u32 next_instruction(const struct assembler *assembler)
{
    return COUNT_IN(assembler->drafts, struct draft);
}

static struct draft_value *value_of(const struct assembler *assembler, operand field)
{
    return field >> 32 ? ITEMS_OF(assembler->values, struct draft_value) + (u32)field : NULL;
}

operand assembler_value(struct assembler *assembler, enum value_kind kind)
{
    const operand value = 1ULL << 32 | COUNT_IN(assembler->values, struct draft_value);
    const struct draft_value unused = {kind, NONE, NONE, NONE, NONE, NONE};
    text_append(&assembler->values, &unused, sizeof unused);
    return value;
}

static void note_mention(const struct assembler *assembler, struct draft_value *value)
{
    value->last = next_instruction(assembler);
    if (value->first == NONE)
        value->first = value->last;
    for (u32 depth = 0; depth < COUNT_IN(assembler->open_loops, u32); depth++) {
        const u32 loop = ITEMS_OF(assembler->open_loops, u32)[depth];
        if (ITEMS_OF(assembler->loops, struct draft_loop)[loop].first > value->first) {
            value->loop = loop;
            return;
        }
    }
}

u32 assemble(struct assembler *assembler, enum opcode opcode, operand to, operand a, operand b,
             operand c)
{
    const u32 number = next_instruction(assembler);
    const struct draft draft = {opcode, {to, a, b, c}, NONE};
    pacer_count(assembler->pacer, NODE_WORK);
    for (int i = 0; i < FIELDS && !has_failed(assembler); i++) {
        struct draft_value *value = value_of(assembler, draft.fields[i]);
        if (value)
            note_mention(assembler, value);
    }
    text_append(&assembler->drafts, &draft, sizeof draft);
    return number;
}

void assembler_land(struct assembler *assembler, u32 jump)
{
    if (!has_failed(assembler))
        ITEMS_OF(assembler->drafts, struct draft)[jump].fields[3] = next_instruction(assembler);
}

u32 assembler_open_loop(struct assembler *assembler)
{
    const u32 number = COUNT_IN(assembler->loops, struct draft_loop);
    const struct draft_loop loop = {next_instruction(assembler), NONE};
    text_append(&assembler->loops, &loop, sizeof loop);
    text_append(&assembler->open_loops, &number, sizeof number);
    return loop.first;
}

void assembler_close_loop(struct assembler *assembler)
{
    if (has_failed(assembler))
        return;
    assembler->open_loops.size -= sizeof(u32);
    const u32 loop = ITEMS_OF(assembler->open_loops, u32)[COUNT_IN(assembler->open_loops, u32)];
    ITEMS_OF(assembler->loops, struct draft_loop)[loop].last = next_instruction(assembler) - 1;
}

static void list_endings(const struct assembler *assembler)
{
    for (u32 i = 0; i < COUNT_IN(assembler->values, struct draft_value); i++) {
        struct draft_value *value = &ITEMS_OF(assembler->values, struct draft_value)[i];
        pacer_count(assembler->pacer, 1);
        if (value->first == NONE)
            continue;
        const u32 loop_end = value->loop == NONE
                                 ? 0
                                 : ITEMS_OF(assembler->loops, struct draft_loop)[value->loop].last;
        struct draft *ending = &ITEMS_OF(
            assembler->drafts, struct draft)[loop_end > value->last ? loop_end : value->last];
        value->next = ending->first_ending;
        ending->first_ending = i;
    }
}

struct register_pool {
    struct draft_value *values;
    struct register_counts counts;
    u32 first_free[VALUE_WHOLE + 1]; /* a value that has ended */
};

static u32 register_of(struct register_pool *pool, struct draft_value *value)
{
    u32 *first_free = &pool->first_free[value->kind];
    if (value->number == NONE && *first_free == NONE) {
        value->number = (u32)pool->counts.of[value->kind]++;
    } else if (value->number == NONE) {
        value->number = pool->values[*first_free].number;
        *first_free = pool->values[*first_free].next;
    }
    return value->number;
}

static void free_registers(struct register_pool *pool, u32 first_ending)
{
    for (u32 i = first_ending, next; i != NONE; i = next) {
        struct draft_value *value = &pool->values[i];
        next = value->next;
        value->next = pool->first_free[value->kind];
        pool->first_free[value->kind] = i;
    }
}

static struct register_counts write_instructions(const struct assembler *assembler,
                                                 struct text *out)
{
    struct register_pool pool = {ITEMS_OF(assembler->values, struct draft_value),
                                 .first_free = {NONE, NONE, NONE}};
    list_endings(assembler);
    for (u32 at = 0; at < next_instruction(assembler); at++) {
        const struct draft *draft = &ITEMS_OF(assembler->drafts, struct draft)[at];
        u32 words[FIELDS];
        pacer_count(assembler->pacer, NODE_WORK);
        for (int i = 0; i < FIELDS; i++) {
            struct draft_value *value = value_of(assembler, draft->fields[i]);
            words[i] = value ? register_of(&pool, value) : (u32)draft->fields[i];
        }
        out->failed |= words[0] >= MOST_REGISTERS;
        words[0] = words[0] << OPCODE_BITS | draft->opcode;
        text_append(out, words, sizeof words);
        free_registers(&pool, draft->first_ending);
    }
    return pool.counts;
}

struct register_counts assembler_finish(struct assembler *assembler, struct text *out)
{
    struct register_counts counts = {0};
    if (has_failed(assembler))
        out->failed = true;
    else
        counts = write_instructions(assembler, out);
    text_free(&assembler->drafts);
    text_free(&assembler->values);
    text_free(&assembler->loops);
    text_free(&assembler->open_loops);
    return counts;
}
