#include "daemon/doctor/checks.h"
#include "daemon/doctor/known_answer.h"

#include <stdarg.h>
#include <stdio.h>

void examination_note(const struct examination *exam, const char *remedy, const char *format, ...)
{
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    exam->sink->add(exam->sink->context, exam->check, remedy ? GPUQ_WARNING : GPUQ_FINE, detail,
                    remedy ? remedy : "");
}

static gpuq_status check_known_answer(const struct examination *exam, gpuq_error *err)
{
    TRY(known_answer_check(exam->job, err));
    examination_note(exam, NULL, "every worker computed its part of a known integral");
    return GPUQ_OK;
}

static gpuq_status check_compiler(const struct examination *exam, gpuq_error *err)
{
    (void)err;
    const char *trouble = pool_compiler_trouble(exam->job);
    if (trouble)
        examination_note(exam,
                         "on the head, the CPU back end needs a C compiler and the C library's "
                         "development files; see also `compiler` and `limits.compile_time`",
                         "formulas stay interpreted, which is slower: %s", trouble);
    return GPUQ_OK;
}

static const char DEVICE_REMEDY[] =
    "look at `nvidia-smi` and the kernel's log on that host, and leave it out until it is mended";
static const char LINK_REMEDY[] =
    "if memory is short, remove arrays and try again; otherwise set `bulk_path: host`, or try "
    "another transport (OMPI_MCA_pml=ob1), and trust no result until this passes";

static const struct {
    const char *name;
    check_fn *run;
    const char *remedy; /* for a fault */
} checks[] = {
    {"device", check_devices, DEVICE_REMEDY},
    {"sharing", check_sharing, DEVICE_REMEDY},
    {"known answer", check_known_answer, DEVICE_REMEDY},
    {"compiler", check_compiler, DEVICE_REMEDY},
    {"mpi", check_mpi, LINK_REMEDY},
    {"fabric", check_fabric, LINK_REMEDY},
    {"step", check_step, LINK_REMEDY},
    {"send and receive", check_point_to_point, LINK_REMEDY},
    {"broadcast", check_broadcast, LINK_REMEDY},
    {"allreduce", check_allreduce, LINK_REMEDY},
    {"direct path", check_direct_path, LINK_REMEDY},
};

gpuq_status doctor_run(struct job *job, const struct finding_sink *sink, gpuq_error *err)
{
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct examination exam = {job, pool_of(job), sink, checks[i].name};
        gpuq_status status = checks[i].run(&exam, err);
        if (status == GPUQ_ERR_CANCELLED || status == GPUQ_ERR_TIMEOUT)
            return status;
        if (status != GPUQ_OK)
            sink->add(sink->context, exam.check, GPUQ_FAULT, err->message, checks[i].remedy);
    }
    return GPUQ_OK;
}
