/* Lists the rows at which an inner integral misses its tolerance, in no order: see misses_args. */
#define BUILT_FOR_TEAMS 256
#define GENERATED WALK_GENERATED

#include "daemon/reduce/elements.cuh"

DEVICE real rounded_variable(const struct element *element, int slot)
{
    const int source = variable_sources(slot);
    if (source == FROM_int64 || source == FROM_uint64)
        return whole_to_real(element->wide_x[slot]);
    return source == FROM_NOWHERE ? splat(0) : element->x[slot];
}

KERNEL(struct misses_args)
{
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element;
                take_element(&element, &batch, item, frame, &args->walk, env);
                FOR_LANES (lane) {
                    if (!LANE(element.missed, lane) || LANE(element.index, lane) > args->last_index)
                        continue;
                    const u64 place = atomic_add(frame->words, 1);
                    if (place >= MOST_MENDED_ROWS)
                        continue;
                    u64 *row = frame->words + 1 + place * (1 + VARIABLE_COUNT);
                    row[0] = LANE(element.index, lane);
                    for (int slot = 0; slot < VARIABLE_COUNT; slot++)
                        row[1 + slot] = double_bits(LANE(rounded_variable(&element, slot), lane));
                }
            }
        }
    }
}
