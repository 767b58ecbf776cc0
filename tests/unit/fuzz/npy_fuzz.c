/* A .npy file: its header alone, and then the whole. */
#include "proto/formats/npy.h"
#include "tests/unit/fuzz/array_file.h"

#include <string.h>

/* A header that is read can be written, and then reads the same. */
static void check_round_trip(const struct element_layout *layout)
{
    struct text header = {0};
    struct element_layout again;
    npy_append_header(&header, layout->dtype, layout->dims, layout->shape);
    REQUIRE(npy_parse(header.data, header.size, &again, NULL) == GPUQ_OK);
    REQUIRE(again.dtype == layout->dtype && again.dims == layout->dims &&
            again.count == layout->count);
    REQUIRE(memcmp(again.shape, layout->shape, layout->dims * sizeof *layout->shape) == 0);
    text_free(&header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct element_layout layout;
    gpuq_error err;
    if (accepted(npy_parse(data, size, &layout, &err), &err))
        check_round_trip(&layout);
    if (npy_has_magic(data, size))
        read_as_file(data, size, (gpuq_file_options)GPUQ_FILE_OPTIONS());
    return 0;
}
