/* The words that the doctor sends between ranks. No two places or senders get the same. */
#ifndef GPUQ_DOCTOR_PATTERN_CUH
#define GPUQ_DOCTOR_PATTERN_CUH

#include "daemon/device/frame.cuh"

SHARED_FUNCTION u64 pattern_word(u64 sender, u64 place)
{
    return ((sender << 32) + place + 1) * 0x9e3779b97f4a7c15ULL; /* an odd factor loses nothing */
}

struct pattern_args {
    u64 words;
};

#endif
