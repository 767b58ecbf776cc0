/* One pass over the elements that feeds any number of tallies: see elements.cuh and tally.cuh.
 * Every tally but a product is combined by adding or comparing integers, so order plays no part.
 *
 * The generated code lists them in TALLIES(X), as X(kind, number, value, parts, flags, setting),
 * and the products once more in PRODUCTS(X), as X(number). It also sets EXACT_COPIES. */
#include "daemon/reduce/tally_extremes.cuh"
#include "daemon/reduce/tally_histogram.cuh"
#include "daemon/reduce/tally_keys.cuh"
#include "daemon/reduce/tally_product.cuh"
#include "daemon/reduce/tally_sums.cuh"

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

#define BEGIN(kind, number, formula, parts, flags, setting)                                        \
    const struct tally_site site##number = site_of(frame, args, number, parts, flags, setting);    \
    struct kind##_tally tally##number;                                                             \
    kind##_begin(&tally##number, site##number);

#define ADD(kind, number, formula, parts, flags, setting)                                          \
    struct value value##number = element_value(&element, formula, parts, flags);                   \
    kind##_add(&tally##number, site##number, &value##number);

#define END_TILE(number)                                                                           \
    product_end_tile(&tally##number, (double *)frame->tile_output +                                \
                                         (tile - frame->first_tile) * args->output_words +         \
                                         args->places[number].output_at);

#define END(kind, number, formula, parts, flags, setting) kind##_end(&tally##number, site##number);

/* The lightest passes, such as a plain sum, are a few registers from a fourth team on each
 * multiprocessor, which is worth a tenth of their time where the sum spills. */
#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS (IS_LIGHT ? 4 : 1)

KERNEL(struct tallies_args)
{
    TALLIES(BEGIN)
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element = batch_element(&batch, item, frame, &args->walk, env);
                TALLIES(ADD)
            }
        }
        PRODUCTS(END_TILE)
    }
    TALLIES(END)
}
