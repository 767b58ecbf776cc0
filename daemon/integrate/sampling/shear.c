/* Maps of single axes cannot follow a peak that lies across them. Where variables range over the
 * whole line, adding multiples of earlier ones to each leaves the region and its volume as they are
 * and can stand the peak upright. The multiples come from the curvature of its log, so a correlated
 * Gaussian becomes a product. */
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHEARED_DIMS = 128
};

#define LEAST_GAIN 0.02 /* in the log of the peak's volume */

struct bowl {
    struct sampling *s;
    const struct peak *peak;
    unsigned dims;
    double curvature[MAX_SHEARED_DIMS * MAX_SHEARED_DIMS]; /* in steps: the lower triangle */
    double steps[MAX_SHEARED_DIMS], drops[MAX_SHEARED_DIMS];
    double top;
};

static bool is_whole_line(const struct bowl *bowl, unsigned k)
{
    return isinf(bowl->s->box->sides[k].lower) && isinf(bowl->s->box->sides[k].upper);
}

static double drop_at(const struct bowl *bowl, unsigned j, double along_j, unsigned k,
                      double along_k)
{
    double position[MAX_DIMS];
    memcpy(position, bowl->peak->typical, bowl->dims * sizeof *position);
    position[j] += along_j * bowl->steps[j];
    position[k] += along_k * bowl->steps[k];
    return bowl->top - box_log_size(bowl->s->box, position);
}

/* By differences on one side, which stay in the box and are exact for a Gaussian. */
static void measure_curvature(struct bowl *bowl)
{
    const struct peak *peak = bowl->peak;
    bowl->top = box_log_size(bowl->s->box, peak->typical);
    for (unsigned k = 0; k < bowl->dims; k++) {
        bowl->steps[k] = (peak->above[k] >= peak->below[k] ? peak->above[k] : -peak->below[k]) / 4;
        bowl->drops[k] = drop_at(bowl, k, 1, k, 0);
        for (unsigned j = 0; j <= k; j++)
            bowl->curvature[k * bowl->dims + j] =
                drop_at(bowl, j, 1, k, 1) - bowl->drops[j] - bowl->drops[k];
    }
}

/* Integrates the whole lines out, from the last. That leaves in each one's row the slopes of its
 * mean against the earlier variables, and on the diagonal its curvature given those alone. Returns
 * the log of the volume that slices through the peak would miss, or NaN if this is no bowl. */
static double eliminate(struct bowl *bowl)
{
    unsigned dims = bowl->dims;
    double *a = bowl->curvature, gain = 0;
    for (unsigned k = dims; k-- > 0;) {
        double pivot = a[k * dims + k];
        if (is_whole_line(bowl, k) && !(pivot > 0 && pivot < INFINITY))
            return NAN;
        for (unsigned j = k; j-- > 0;) {
            double slope = is_whole_line(bowl, k) ? -a[k * dims + j] / pivot : 0;
            double before = a[j * dims + j];
            for (unsigned i = 0; i <= j; i++)
                a[j * dims + i] += slope * a[k * dims + i];
            gain += slope != 0 ? fabs(log(fabs(before / a[j * dims + j]))) / 2 : 0;
            a[k * dims + j] = slope;
        }
    }
    return gain;
}

/* A variable moves with each earlier one directly, and through those between. */
static void compose(const struct bowl *bowl, double *shear)
{
    unsigned dims = bowl->dims;
    for (unsigned k = 0; k < dims; k++) {
        for (unsigned j = 0; j < k; j++) {
            double slope = bowl->curvature[k * dims + j] * bowl->steps[k] / bowl->steps[j];
            shear[k * dims + j] += slope;
            for (unsigned i = 0; i < j; i++)
                shear[k * dims + i] += slope * shear[j * dims + i];
        }
    }
}

/* If the peak falls off along each sheared axis about as its curvature says, gives it its new
 * widths and moves it to its true top. `arrays` has room for three points. */
static bool stand_upright(const struct bowl *bowl, struct channels *channels, double *arrays)
{
    unsigned dims = bowl->dims;
    struct peak *peak = &channels->owners[0];
    double *widths = arrays, *centre = arrays + dims, *typical = arrays + 2 * dims;
    memcpy(centre, peak->centre, dims * sizeof *centre);
    memcpy(typical, peak->typical, dims * sizeof *typical);
    double middle = channel_log_size(bowl->s, channels, 0, typical);
    for (unsigned k = 0; k < dims; k++) {
        widths[k] = fmax(peak->below[k], peak->above[k]);
        if (!is_whole_line(bowl, k))
            continue;
        widths[k] = fabs(bowl->steps[k]) / sqrt(bowl->curvature[k * dims + k]);
        typical[k] = peak->typical[k] - widths[k];
        double below = channel_log_size(bowl->s, channels, 0, typical);
        typical[k] = peak->typical[k] + widths[k];
        double above = channel_log_size(bowl->s, channels, 0, typical);
        typical[k] = peak->typical[k];
        double bend = 2 * middle - below - above;
        if (!(bend > 0.4 && bend < 2.5))
            return false;
        centre[k] = typical[k] + widths[k] * (above - below) / (2 * bend);
    }
    channels_shear(channels, dims, centre);
    for (unsigned k = 0; k < dims; k++)
        typical[k] = is_whole_line(bowl, k) ? centre[k] : typical[k];
    peak->below = peak->above = widths;
    peak->centre = centre;
    peak->typical = typical;
    return true;
}

gpuq_status channels_try_shear(struct sampling *s, struct channels *channels, gpuq_error *err)
{
    unsigned dims = s->box->dims;
    struct peak *peak = &channels->owners[0];
    struct bowl bowl;
    bowl.s = s, bowl.peak = peak, bowl.dims = dims;
    bool can_shear = false;
    for (unsigned k = 1; k < dims; k++)
        can_shear |= is_whole_line(&bowl, k);
    if (!can_shear || dims > MAX_SHEARED_DIMS || peak->is_singular)
        return GPUQ_OK;

    measure_curvature(&bowl);
    if (!(eliminate(&bowl) > LEAST_GAIN))
        return GPUQ_OK;
    channels->shear = calloc((dims + 3) * dims, sizeof *channels->shear);
    if (!channels->shear)
        return error_no_memory(err, "a shear");
    compose(&bowl, channels->shear);
    if (!stand_upright(&bowl, channels, channels->shear + dims * dims)) {
        free(channels->shear);
        channels->shear = NULL;
    }
    return GPUQ_OK;
}
