/* A table of text, with its dialect found from it and with one that is given. */
#include "tests/unit/fuzz/array_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_file(data, size, (gpuq_file_options)GPUQ_FILE_OPTIONS());
    if (size < 2)
        return 0;
    /* The last two bytes choose, so that a seed is an ordinary table. */
    unsigned dialect = data[size - 1], rest = data[size - 2];
    read_as_file(
        data, size,
        (gpuq_file_options)GPUQ_FILE_OPTIONS(.delimiter = (uint32_t) ",;\t |"[dialect % 5],
                                             .decimal = (uint32_t) ".,"[dialect / 5 % 3],
                                             .header = dialect / 15 % 3,
                                             .comment = dialect / 45 % 2 ? GPUQ_NO_COMMENTS : 0,
                                             .dtype = rest % (GPUQ_FLOAT64 + 1),
                                             .skip_lines = rest / 64 % 2,
                                             .max_rows = rest / 128 * 3));
    return 0;
}
