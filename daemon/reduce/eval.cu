/* Stores a formula's value at each element in the work buffer, which is the new array's shard.
 * The value has RESULT_PARTS parts. NARROWING and RESULT_BYTES give the array's type.
 *
 * The sign and payload of a computed NaN follow the order in which a compiler puts the operands, so
 * every NaN is stored as the same one. */
#define BUILT_FOR_TEAMS 256
#define GENERATED(X)                                                                               \
    WALK_GENERATED(X) X(SETTING, RESULT_PARTS) X(SETTING, NARROWING) X(SETTING, RESULT_BYTES)

#include "daemon/reduce/elements.cuh"

DEVICE uword narrow_float64(real x)
{
    return real_bits(choose(x == x, x, splat(REAL_NAN)));
}

DEVICE uword narrow_float32(real x)
{
    uword bits = uword_splat(0);
    FOR_LANES (lane) {
        union {
            float value;
            u32 bits;
        } single = {(float)LANE(x, lane)};
        LANE(bits, lane) = single.bits;
    }
    return uword_choose(x == x, bits, uword_splat(0x7fc00000));
}

/* Adding 2^42 times the power of two below x rounds it to a half's 11 bits, once. */
DEVICE uword narrow_float16(real x)
{
    real size = real_abs(x);
    size = choose(size > 0x1p16, splat(0x1p16), size);
    real power = bits_real(real_bits(size) & double_bits(REAL_INFINITY));
    real rounder = choose(power < 0x1p-14, splat(0x1p-14), power) * 0x1p42;
    uword half = real_bits(((size + rounder) - rounder) * 0x1p-1008) >> 42;
    return uword_choose(x == x, half | (real_bits(x) >> 63 << 15), uword_splat(0x7e00));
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

/* The bits to store. Marks the lanes that the array's type cannot hold. */
DEVICE uword narrow(const struct value *value, const struct eval_args *args, mask *misfit)
{
    if (NARROWING == TO_BOOL)
        return uword_choose(value->rounded != 0, uword_splat(1), uword_splat(0));
    if (NARROWING == TO_INTEGER)
        return narrow_integer(value, args, misfit);
    return RESULT_BYTES == 2   ? narrow_float16(value->rounded)
           : RESULT_BYTES == 4 ? narrow_float32(value->rounded)
                               : narrow_float64(value->rounded);
}

DEVICE void store(void *shard, u64 position, uword bits)
{
    FOR_LANES (lane)
        if (RESULT_BYTES == 1)
            ((stored_uint8 *)shard)[position + lane] = (stored_uint8)LANE(bits, lane);
        else if (RESULT_BYTES == 2)
            ((stored_uint16 *)shard)[position + lane] = (stored_uint16)LANE(bits, lane);
        else if (RESULT_BYTES == 4)
            ((stored_uint32 *)shard)[position + lane] = (stored_uint32)LANE(bits, lane);
        else
            ((stored_uint64 *)shard)[position + lane] = LANE(bits, lane);
}

KERNEL(struct eval_args)
{
    void *shard = frame->buffers[WORK_BUFFER];
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element;
                take_element(&element, &batch, item, frame, &args->walk, env);
                struct value value;
                take_value(&value, &element, 0, RESULT_PARTS, 0);
                mask misfit = no_lanes();
                uword bits = narrow(&value, args, &misfit);
                note_first_index(frame->words + args->misfit_at, misfit & value.kept, value.index);
                store(shard, batch.position + item_offset(item), bits);
            }
        }
    }
}
