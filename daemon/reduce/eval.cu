/* Stores a formula's value at each element in the work buffer, which is the new array's shard.
 * The generated code defines RESULT_PARTS, RESULT as an unsigned type of an element's size, and
 * NARROW as one of those below. Each gives the bits to store, and marks the lanes that the array's
 * type cannot hold. */
#include "daemon/reduce/elements.cuh"

DEVICE uword narrow_float64(const struct value *value, const struct eval_args *args, mask *misfit)
{
    return real_bits(value->rounded);
}

DEVICE uword narrow_float32(const struct value *value, const struct eval_args *args, mask *misfit)
{
    uword bits = uword_splat(0);
    FOR_LANES (lane) {
        union {
            float value;
            u32 bits;
        } single = {(float)LANE(value->rounded, lane)};
        LANE(bits, lane) = single.bits;
    }
    return bits;
}

DEVICE uword narrow_bool(const struct value *value, const struct eval_args *args, mask *misfit)
{
    return uword_choose(value->rounded != 0, uword_splat(1), uword_splat(0));
}

/* Adding 2^42 times the power of two below x rounds it to a half's 11 bits, once. */
DEVICE uword narrow_float16(const struct value *value, const struct eval_args *args, mask *misfit)
{
    real size = real_abs(value->rounded);
    size = choose(size > 0x1p16, splat(0x1p16), size);
    real power = bits_real(real_bits(size) & double_bits(REAL_INFINITY));
    real rounder = choose(power < 0x1p-14, splat(0x1p-14), power) * 0x1p42;
    uword half = real_bits(((size + rounder) - rounder) * 0x1p-1008) >> 42;
    return uword_choose(size == size, half | (real_bits(value->rounded) >> 63 << 15),
                        uword_splat(0x7e00));
}

DEVICE uword narrow_integer(const struct value *value, const struct eval_args *args, mask *misfit)
{
    real x = value->rounded;
    double limit = 2 * (double)(args->greatest / 2 + 1);
    *misfit = mask_not((x == real_floor(x)) & (value_less(value, splat((double)args->least)) >= 0) &
                       (value_less(value, splat(limit)) < 0));
    uword bits = value->low_bits;
    if (value->part_count == 1)
        FOR_LANES (lane)
            if (LANE(x, lane) >= 0x1p63)
                LANE(bits, lane) = (u64)LANE(x, lane);
    return bits;
}

KERNEL(struct eval_args)
{
    RESULT *shard = (RESULT *)frame->buffers[WORK_BUFFER];
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element = batch_element(&batch, item, frame, &args->walk, env);
                struct value value = element_value(&element, 0, RESULT_PARTS, 0);
                mask misfit = no_lanes();
                uword stored = NARROW(&value, args, &misfit);
                note_first_index(frame->words + args->misfit_at, misfit & value.kept, value.index);
                FOR_LANES (lane)
                    shard[batch.position + item_offset(item) + lane] = (RESULT)LANE(stored, lane);
            }
        }
    }
}
