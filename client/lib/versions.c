#include "client/lib/versions.h"

/* These three name what version 1 lacks, or give NULL. */

static const char *new_in_parameters(Gpuq__Wire__Parameter *const *parameters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parameters[i]->imaginary_part_case)
            return "complex parameters";
    return NULL;
}

static const char *new_in_integrate(const Gpuq__Wire__Integrate *body)
{
    for (size_t i = 0; i < body->n_sweeps; i++)
        if (body->sweeps[i]->count)
            return "grids";
    return body->log       ? "logarithms of integrals"
           : body->n_poles ? "principal values"
           : body->n_grads ? "derivatives"
                           : new_in_parameters(body->parameters, body->n_parameters);
}

static const char *adapt_to_version_1(wire_request *request)
{
    if (request->body_case == REQUEST(INTEGRATE)) {
        request->integrate->any_shape = false;
        return new_in_integrate(request->integrate);
    }
    if (request->body_case == REQUEST(REDUCE)) {
        Gpuq__Wire__Reduce *body = request->reduce;
        body->allow_missed = false;
        return body->rtol != 0 ? "inner integrals"
                               : new_in_parameters(body->parameters, body->n_parameters);
    }
    if (request->body_case == REQUEST(EVAL)) {
        Gpuq__Wire__Eval *body = request->eval;
        body->allow_missed = false;
        return body->rtol != 0 ? "inner integrals"
                               : new_in_parameters(body->parameters, body->n_parameters);
    }
    return NULL;
}

gpuq_status versions_adapt(wire_request *request, const Gpuq__Wire__Welcome *daemon,
                           gpuq_error *err)
{
    const char *unknown = daemon->protocol == 1 ? adapt_to_version_1(request) : NULL;
    if (!unknown)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_UNSUPPORTED,
                     "the daemon (version %.40s, protocol 1) is too old for %s: upgrade it",
                     daemon->version, unknown);
}
