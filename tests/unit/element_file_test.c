/* The .npy header, and reading runs of elements in C order. */
#include "proto/formats/element_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static uint64_t below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % bound;
}

static void a_written_header_reads_back(void **state)
{
    (void)state;
    static const uint64_t shape[] = {3, 1, 5000000000};
    for (unsigned dims = 0; dims <= COUNT_OF(shape); dims++) {
        struct text header = {0};
        npy_append_header(&header, GPUQ_UINT16, dims, shape);
        struct element_layout layout;
        assert_int_equal(npy_parse(header.data, header.size, &layout, NULL), GPUQ_OK);
        assert_int_equal(layout.offset, header.size);
        assert_int_equal(header.size % 64, 0);
        assert_int_equal(layout.dtype, GPUQ_UINT16);
        assert_int_equal(layout.dims, dims);
        assert_int_equal(layout.count, dims == 0 ? 1 : dims < 3 ? 3 : 15000000000);
        text_free(&header);
    }
}

static void a_harmed_header_is_refused_or_makes_sense(void **state)
{
    (void)state;
    struct text sound = {0};
    npy_append_header(&sound, GPUQ_FLOAT32, 2, (uint64_t[]){12, 34});
    for (size_t at = 0; at < sound.size; at++) {
        struct element_layout layout;
        assert_int_not_equal(npy_parse(sound.data, at, &layout, NULL), GPUQ_OK);
        for (int byte = 0; byte < 256; byte++) {
            char *harmed = malloc(sound.size); /* exactly, for the sanitizers */
            assert_non_null(harmed);
            memcpy(harmed, sound.data, sound.size);
            harmed[at] = (char)byte;
            if (npy_parse(harmed, sound.size, &layout, NULL) == GPUQ_OK)
                assert_true(dtype_is_known(layout.dtype) && layout.offset <= sound.size);
            free(harmed);
        }
    }
    text_free(&sound);
}

/* Each element of the file holds its own index in C order. */
static int make_fortran_file(const struct element_layout *layout, uint32_t *room)
{
    for (uint64_t index = 0; index < layout->count; index++) {
        uint64_t place = 0, rest = index;
        for (unsigned k = layout->dims; k-- > 0; rest /= layout->shape[k])
            place = place * layout->shape[k] + rest % layout->shape[k];
        room[place] = (uint32_t)index;
    }
    int fd = memfd_create("array", MFD_CLOEXEC);
    assert_int_equal(write(fd, room, layout->count * sizeof *room), layout->count * sizeof *room);
    return fd;
}

static void any_run_of_a_fortran_array_comes_in_c_order(void **state)
{
    (void)state;
    enum {
        MOST = 200000
    };
    static uint32_t elements[MOST];
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        struct element_layout layout = {.dtype = GPUQ_UINT32, .count = 1, .fortran_order = true};
        for (unsigned dims = 2 + (unsigned)below(&seed, 4); layout.dims < dims; layout.dims++) {
            uint64_t side = 1 + below(&seed, below(&seed, 2) ? 7 : 3000);
            layout.shape[layout.dims] = side * layout.count <= MOST ? side : MOST / layout.count;
            layout.count *= layout.shape[layout.dims];
        }
        int fd = make_fortran_file(&layout, elements);
        uint64_t first = below(&seed, layout.count), count = 1 + below(&seed, layout.count - first);
        assert_int_equal(element_file_read(fd, &layout, first, count, elements, NULL), GPUQ_OK);
        size_t wrong = 0;
        for (uint64_t i = 0; i < count; i++)
            wrong += elements[i] != first + i;
        assert_int_equal(wrong, 0);
        close(fd);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_written_header_reads_back),
        cmocka_unit_test(a_harmed_header_is_refused_or_makes_sense),
        cmocka_unit_test(any_run_of_a_fortran_array_comes_in_c_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
