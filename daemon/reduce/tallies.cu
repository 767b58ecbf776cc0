/* One pass over the elements that feeds any number of tallies: see elements.cuh and tally.cuh.
 * Every tally but a product is combined by adding or comparing integers, so order plays no part.
 *
 * Besides what tally_list.cuh describes, the compiled form gets the products once more in
 * PRODUCTS(X), as X(number), and EXACT_COPIES. */
#define BUILT_FOR_TEAMS 256
#define GENERATED(X) WALK_GENERATED(X) TALLIES_GENERATED(X)

#include "daemon/reduce/tally_extremes.cuh"
#include "daemon/reduce/tally_histogram.cuh"
#include "daemon/reduce/tally_keys.cuh"
#include "daemon/reduce/tally_product.cuh"
#include "daemon/reduce/tally_sums.cuh"

#define KINDS TALLY_KINDS
#define STATE_TYPE(prefix) struct prefix##_tally
#include "daemon/reduce/tally_list.cuh"

DEVICE struct tally_site site_of(const struct frame *frame, const struct tallies_args *args,
                                 int number, int parts, int flags, int setting)
{
    const struct tally_place *place = &args->places[number];
    struct tally_site site = {parts,
                              flags,
                              frame,
                              &args->settings[setting],
                              frame->words + place->sums_at,
                              frame->words + place->maxima_at,
                              (u64 *)team_scratch(frame) + place->scratch_at};
    return site;
}

#define BEGIN(prefix, number, formula, parts, flags, setting)                                      \
    prefix##_begin(STATE_OF(prefix, number), site_of(frame, args, number, parts, flags, setting));

#define ADD(prefix, number, formula, parts, flags, setting)                                        \
    {                                                                                              \
        struct value value;                                                                        \
        take_value(&value, &element, formula, parts, flags);                                       \
        prefix##_add(STATE_OF(prefix, number),                                                     \
                     site_of(frame, args, number, parts, flags, setting), &value);                 \
    }

#define END_TILE(number)                                                                           \
    product_end_tile(STATE_OF(product, number),                                                    \
                     (double *)frame->tile_output +                                                \
                         (tile - frame->first_tile) * args->output_words +                         \
                         args->places[number].output_at);

#define END(prefix, number, formula, parts, flags, setting)                                        \
    prefix##_end(STATE_OF(prefix, number), site_of(frame, args, number, parts, flags, setting));

#if INTERPRETED
#define PRODUCTS(X)                                                                                \
    for (int number = 0; number < TALLIES_IN_KERNEL; number++)                                     \
        if (tally_kinds(number) == TALLY_PRODUCT) {                                                \
            X(number)                                                                              \
        }
#else
/* The lightest passes, such as a plain sum, are a few registers from a fourth team on each
 * multiprocessor, which is worth a tenth of their time where the sum spills. */
#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS (IS_LIGHT ? 4 : 1)
#endif

KERNEL(struct tallies_args)
{
    DECLARE_TALLIES
    TALLIES(BEGIN)
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element;
                take_element(&element, &batch, item, frame, &args->walk, env);
                TALLIES(ADD)
            }
        }
        PRODUCTS(END_TILE)
    }
    TALLIES(END)
}
