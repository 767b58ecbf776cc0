/* Each axis in turn is stepped along geometrically, and the others climbed. The height times the
 * widths there is the mass of a cross-section, as in Laplace's method. The margins are tuned. */
#include "daemon/integrate/analysis/crests.h"

#include "daemon/integrate/analysis/climb.h"

#include <string.h>

enum {
    MOST_STEPS = 14, /* derived: by then doubles place a ridge to only a thousandth of its width */
    LEVEL_STEPS = 4, /* over which a mass that does not die away shows */
};

#define FIRST_WIDTHS 4.0
#define STEP_RATIO 8.0
#define THIN_SHARE 0.02
#define CROSS_DROP 1.0
#define DEAD_LOG_MASS 800.0 /* below the peak's; derived: no range is long enough to make it up */

struct ridge {
    const struct log_integrand *whole, *term;
    const struct peak *peak;
    struct survey *survey;
    unsigned dims;
};

/* Whether the term is a product along the axes, as far as two slanted steps show. */
static bool is_product(const struct ridge *r)
{
    const struct peak *peak = r->peak;
    double top = log_integrand_height(r->term, peak->typical);
    for (unsigned trial = 0; trial < 2; trial++) {
        double all[CREST_MAX_DIMS], one[CREST_MAX_DIMS], sum = 0;
        memcpy(one, peak->typical, r->dims * sizeof *one);
        for (unsigned k = 0; k < r->dims; k++) {
            bool goes_up = peak->below[k] == 0 || (peak->above[k] > 0 && (trial == 0 || k % 2));
            double step =
                (1 + 2 * generic_fraction(trial, k)) * (goes_up ? peak->above[k] : -peak->below[k]);
            all[k] = one[k] = side_clamp(r->term->box->sides[k], peak->typical[k] + step);
            sum += log_integrand_height(r->term, one) - top;
            one[k] = peak->typical[k];
        }
        if (!(fabs(log_integrand_height(r->term, all) - top - sum) < 1e-3))
            return false;
    }
    return true;
}

static void record(struct survey *survey, const struct crest *crest)
{
    struct crest *slot = &survey->crests[survey->crest_count];
    if (survey->crest_count < SURVEY_MAX_CRESTS) {
        survey->crest_count++;
    } else {
        slot = survey->crests;
        for (struct crest *other = slot; other < survey->crests + SURVEY_MAX_CRESTS; other++)
            slot = other->log_mass < slot->log_mass ? other : slot;
        if (slot->log_mass >= crest->log_mass)
            return;
    }
    *slot = *crest;
}

/* Climbs across axis k from the crest's position, and gives the term's height there. */
static double cross_section(const struct ridge *r, unsigned k, double distance, struct crest *crest)
{
    struct interval part[CREST_MAX_DIMS];
    const struct interval side = r->term->box->sides[k];
    memcpy(part, r->term->box->sides, r->dims * sizeof *part);
    part[k] = interval_of(crest->at[k]);
    double height = climb_to_top(r->term, part, CROSS_DROP, crest->at, crest->below, crest->above);
    if (isnan(height))
        return -INFINITY;
    crest->below[k] = fmin(distance / 2, crest->at[k] - side.lower);
    crest->above[k] = fmin(distance / 2, side.upper - crest->at[k]);
    /* Another term may cancel this one. */
    crest->log_mass =
        fmin(height, log_integrand_height(r->whole, crest->at) + 1) + log(log(STEP_RATIO));
    for (unsigned j = 0; j < r->dims; j++)
        crest->log_mass += log(fmin(crest->below[j] + crest->above[j], 1e6 * fmax(distance, 1)));
    return height;
}

struct station {
    double offset, height;
};

/* A climb along the axes stops short of the top, and the steps may pass it. Three of them show
 * where it is, by the parabola that a Gaussian's logarithm would be. `last` is at the third. */
static void visit_top(const struct ridge *r, unsigned k, const struct station *s, struct crest last)
{
    if (!(s[1].height > s[0].height + 1 && s[1].height > s[2].height))
        return;
    double rise = (s[1].height - s[0].height) / (s[1].offset - s[0].offset);
    double fall = (s[2].height - s[1].height) / (s[2].offset - s[1].offset);
    double bend = (fall - rise) / (s[2].offset - s[0].offset);
    double share = ((s[0].offset + s[1].offset) / 2 - rise / (2 * bend)) / s[2].offset;
    if (!(share > 0 && share < 1))
        return;
    for (unsigned j = 0; j < r->dims; j++)
        last.at[j] = r->peak->centre[j] + share * (last.at[j] - r->peak->centre[j]);
    if (cross_section(r, k, 1 / sqrt(-bend), &last) > s[1].height)
        record(r->survey, &last);
}

static void follow(const struct ridge *r, unsigned k, double offset)
{
    const struct interval side = r->term->box->sides[k];
    const double *centre = r->peak->centre;
    double masses[MOST_STEPS], straight_on[CREST_MAX_DIMS];
    struct station stations[MOST_STEPS];
    struct crest crest = {0};
    bool is_slanted = false; /* or else lines along the axis follow it */
    memcpy(crest.at, centre, r->dims * sizeof *centre);
    memcpy(straight_on, centre, r->dims * sizeof *centre);
    for (int step = 0; step < MOST_STEPS; step++) {
        offset *= step > 0 ? STEP_RATIO : 1;
        for (unsigned j = 0; j < r->dims; j++)
            crest.at[j] = side_clamp(r->term->box->sides[j],
                                     centre[j] + STEP_RATIO * (crest.at[j] - centre[j]));
        straight_on[k] = crest.at[k] = centre[k] + offset;
        if (!contains(side, crest.at[k]))
            return;
        double height = cross_section(r, k, fabs(offset), &crest);
        is_slanted |= height > log_integrand_height(r->term, straight_on) + 1;
        stations[step] = (struct station){offset, height};
        if (is_slanted && step >= 2)
            visit_top(r, k, &stations[step - 2], crest);
        if (!(height > r->peak->log_height - DEAD_LOG_MASS))
            return;
        masses[step] = crest.log_mass;
        if (is_slanted && crest.log_mass > r->peak->log_mass - NEGLIGIBLE_LOG_MASS)
            record(r->survey, &crest);
    }
    if (is_slanted && !side_is_finite(side) &&
        masses[MOST_STEPS - 1] >
            fmax(masses[MOST_STEPS - 1 - LEVEL_STEPS] - 1, LOG_INTEGRAND_FLOOR)) {
        r->survey->has_endless_crest = true;
        r->survey->endless_crest = crest;
    }
}

void crests_follow(const struct log_integrand *whole, const struct log_integrand *term,
                   const struct peak *peak, struct survey *survey)
{
    const struct box *box = term->box;
    const struct ridge ridge = {whole, term, peak, survey, box->dims};
    bool is_thin = box->is_infinite;
    for (unsigned k = 0; k < box->dims; k++)
        is_thin |= peak->below[k] + peak->above[k] < THIN_SHARE * side_length(box->sides[k]);
    if (box->dims < 2 || box->dims > CREST_MAX_DIMS || peak->is_singular || !is_thin ||
        is_product(&ridge))
        return;
    for (unsigned k = 0; k < box->dims; k++) {
        if (peak->below[k] > 0)
            follow(&ridge, k, -FIRST_WIDTHS * peak->below[k]);
        if (peak->above[k] > 0)
            follow(&ridge, k, FIRST_WIDTHS * peak->above[k]);
    }
}
