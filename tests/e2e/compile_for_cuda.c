/* compile_for_cuda SOURCE IMAGE ARCH TEAM: the daemon's NVRTC path on a whole source, such as the
 * compile cache keeps. compile_for_cuda ARCH FOLDER builds every interpreter instead, as FOLDER/0
 * and on, and names each. It needs no GPU. Exits with 77 where there is no NVRTC. */
#include "daemon/backend/interpreters.h"
#include "daemon/jit/compiler.h"
#include "daemon/jit/files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ABSENT = 77
};

static const atomic_bool never = false;

static gpuq_status compile(const struct compiler *compiler, struct target target, char **arguments,
                           struct text *source, struct text *image, gpuq_error *err)
{
    struct jit_request request = {.target = target,
                                  .team = (unsigned)strtoul(arguments[3], NULL, 10)};
    struct flags flags = {0};
    compiler->choose_flags(compiler, &request, &flags);
    TRY(small_file_read(arguments[0], source, err));
    TRY(compiler->compile(
        compiler, &(struct compilation){&target, source, &flags, UINT64_MAX, &never}, image, err));
    return file_replace(arguments[1], image->data, image->size, err);
}

static gpuq_status build_interpreters(struct target target, const char *folder, gpuq_error *err)
{
    struct jit *jit = NULL;
    gpuq_status status =
        jit_open(&(struct jit_options){0}, &(struct target_list){{target}, 1}, &jit, err);
    for (unsigned i = 0; i < interpreted_form_count && status == GPUQ_OK; i++) {
        const struct jit_request request = {
            interpreted_forms[i].file,      interpreted_code, true,
            interpreted_forms[i].cuda_team, target,           &never};
        struct text image = {0};
        printf("%s\n", request.file);
        status = jit_build(jit, &request, &image, err);
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%u", folder, i);
        if (status == GPUQ_OK)
            status = file_replace(path, image.data, image.size, err);
        text_free(&image);
    }
    jit_close(jit);
    return status;
}

int main(int argc, char **argv)
{
    jit_serve_as_child(argc, argv);
    struct compiler *compiler = NULL;
    struct text source = {0}, image = {0};
    gpuq_error err;
    if (argc != 3 && argc != 5)
        return EXIT_FAILURE;
    struct target target = {.kind = BACKEND_CUDA,
                            .arch = (uint32_t)strtoul(argv[argc == 3 ? 1 : 3], NULL, 10),
                            .driver_version = UINT32_MAX};
    gpuq_status status = argc == 3
                             ? build_interpreters(target, argv[2], &err)
                             : compiler_open(&(struct jit_options){0},
                                             &(struct target_list){{target}, 1}, &compiler, &err);
    if (compiler) {
        status = compile(compiler, target, argv + 1, &source, &image, &err);
        compiler->close(compiler);
    }
    text_free(&source);
    text_free(&image);
    if (status != GPUQ_OK)
        fprintf(stderr, "%s\n", err.message);
    return status == GPUQ_ERR_UNSUPPORTED ? ABSENT : status != GPUQ_OK;
}
