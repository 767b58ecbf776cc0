/* Stands in for libFuzzer: gives a target each file on the command line. */
#include "proto/common/small_file.h"
#include "tests/unit/fuzz/fuzz.h"

#include <string.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        puts(argv[i]);
        struct text seed = {0};
        REQUIRE(fflush(stdout) == 0 && small_file_read(argv[i], &seed, NULL) == GPUQ_OK);
        /* With nothing after it, so that a sanitizer sees a read past its end. */
        uint8_t *exact = malloc(seed.size);
        REQUIRE(exact);
        LLVMFuzzerTestOneInput(memcpy(exact, seed.data, seed.size), seed.size);
        free(exact);
        text_free(&seed);
    }
    return 0;
}
