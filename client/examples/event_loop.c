/* Many requests in flight on one connection, driven from the program's own poll() loop. */
#include <gpuq.h>
#include <poll.h>
#include <stdio.h>

enum {
    REQUESTS = 8
};

static gpuq_status submit(gpuq_client *client, gpuq_parameter *power, gpuq_error *err)
{
    gpuq_range x = {.variable = "x", .lower = 0, .upper = 1};
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "x^n", .ranges = &x, .range_count = 1,
                               .parameters = power, .parameter_count = 1, .timeout_ms = 60000,
                               .context = power);
    gpuq_job *job; /* gpuq_poll() hands it back */
    return gpuq_integrate_submit(client, &options, &job, err);
}

static gpuq_status collect(gpuq_job *job, gpuq_error *err)
{
    const gpuq_parameter *power = gpuq_job_context(job);
    gpuq_integral *integral;
    gpuq_status status = gpuq_integrate_wait(job, &integral, err);
    if (status == GPUQ_OK) {
        printf("x^%g: %.9f\n", power->value, integral->value);
        gpuq_free(integral);
    }
    return status;
}

int main(void)
{
    gpuq_client *client = NULL;
    gpuq_error err;
    struct pollfd watched = {.events = POLLIN};
    gpuq_status status = gpuq_connect(NULL, &client, &err);
    if (status == GPUQ_OK)
        status = gpuq_descriptor(client, &watched.fd, &err);

    gpuq_parameter powers[REQUESTS];
    for (int i = 0; status == GPUQ_OK && i < REQUESTS; i++) {
        powers[i] = (gpuq_parameter){"n", i};
        status = submit(client, &powers[i], &err);
    }
    for (int left = REQUESTS; status == GPUQ_OK && left > 0;) {
        gpuq_job *job = poll(&watched, 1, -1) > 0 ? gpuq_poll(client, 0) : NULL;
        if (job) {
            status = collect(job, &err);
            left--;
        }
    }
    if (status != GPUQ_OK)
        fprintf(stderr, "%s\n", err.message);
    gpuq_close(client);
    return status != GPUQ_OK;
}
