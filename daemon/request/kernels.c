#include "daemon/request/kernels.h"

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/interpret/program.h"

static gpuq_status write_program(void *code, struct kernel_program *out, gpuq_error *err)
{
    out->thread_reals = program_write(code, &out->bytes);
    return text_check(&out->bytes, "a kernel's program", err);
}

static gpuq_status load(struct job *job, struct kernel_code *code, struct kernel_recipe recipe,
                        struct text *source, struct kernel **out, gpuq_error *err)
{
    TRY(code_plan(code, err));
    emit_code(code, source);
    TRY(text_check(source, "a kernel's source", err));
    recipe.generated = source->data;
    recipe.parameter_count = code->parameter_count;
    recipe.literals = code->literals;
    recipe.literal_count = code->literal_count;
    recipe.write_program = write_program;
    recipe.context = code;
    return pool_kernel(job, &recipe, out, err);
}

gpuq_status code_load(struct job *job, struct kernel_code *code, const char *file, unsigned team,
                      struct kernel **out, gpuq_error *err)
{
    struct text source = {0};
    gpuq_status status =
        load(job, code, (struct kernel_recipe){file, .team = team}, &source, out, err);
    text_free(&source);
    code_release(code);
    return status;
}
