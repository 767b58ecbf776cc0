#include "daemon/doctor/doctor.h"

#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/scratch.h"

static void add(void *list, const char *check, gpuq_verdict verdict, const char *detail,
                const char *remedy)
{
    struct scratch *scratch = ((struct scratch_list *)list)->scratch;
    Gpuq__Wire__Finding *finding = scratch_array(scratch, 1, sizeof *finding);
    if (!finding)
        return;
    gpuq__wire__finding__init(finding);
    finding->check = scratch_text(scratch, check, SIZE_MAX);
    finding->verdict = (Gpuq__Wire__Verdict)verdict;
    finding->detail = scratch_text(scratch, detail, SIZE_MAX);
    finding->remedy = scratch_text(scratch, remedy, SIZE_MAX);
    scratch_list_add(list, finding);
}

static gpuq_status run(struct call *call, struct job *job, struct scratch *scratch, gpuq_error *err)
{
    struct scratch_list found = {.scratch = scratch};
    TRY(doctor_run(job, &(struct finding_sink){&found, add}, err));
    TRY(scratch_check(scratch, err));
    Gpuq__Wire__Findings findings = GPUQ__WIRE__FINDINGS__INIT;
    findings.findings = (Gpuq__Wire__Finding **)found.items;
    findings.n_findings = found.count;
    return call_finish(call, REPLY(FINDINGS, findings, &findings), err);
}

const struct job_kind doctor_job = {.name = "doctor", .run = run};
