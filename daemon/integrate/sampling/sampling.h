/* What the parts of qmc and vegas share. docs/integration-sampling.md describes the methods.
 *
 * A design is one way of placing points: evenly, or through the maps of one or more channels, and
 * in one or more strata. Once frozen it is drawn from at rising levels, each of which doubles the
 * points of the last. */
#ifndef GPUQ_INTEGRATE_SAMPLING_SAMPLING_H
#define GPUQ_INTEGRATE_SAMPLING_SAMPLING_H

#include "daemon/integrate/method/method.h"
#include "daemon/integrate/sampling/sobol.h"
#include "daemon/integrate/sampling/tally.h"

enum {
    MAX_WIDE_CHANNELS = 6,
    WIDE_PEAK_ARRAYS = 3,
    MAX_CHANNELS = SURVEY_MAX_PEAKS + MAX_WIDE_CHANNELS,
    MAX_STRATA = 1 << SOBOL_MAX_CELL_BITS,
    MAX_LAG = 4,
    STRATA_SURVEY_SIZE = 18, /* in bits: the points that strata_measure takes */
    MAX_LEVEL = SOBOL_CELL_SHIFT - 1,
    NO_LEVEL = -1,
    FIRST_END_SHELL = 3,
    END_SHELLS = 26,      /* as far as the 52 bits of u go */
    POINT_DOUBLINGS = 48, /* more than any design has */
    LEAST_POINTS = 2 * SAMPLING_REPLICATES,
};

/* Each peak that needs one has a channel: maps of its own, and a smooth share of the integrand. */
struct channels {
    unsigned count;
    struct peak owners[MAX_CHANNELS];
    uint32_t also_serves[MAX_CHANNELS]; /* a bit for each other peak of the survey */
    bool starts_even[MAX_CHANNELS];
    int powers[MAX_CHANNELS];       /* from map_normalise */
    int value_powers[MAX_CHANNELS]; /* two to this is near the size of its weighted values */
    double unresolved_shares[MAX_CHANNELS]; /* see map.h */
    struct axis_map *maps;                  /* [count][dims] */
    struct buffer *device_maps;
    double *shapes; /* [count][SHAPE_ROWS][dims]: see sampling_args.cuh */
    double *shear;  /* [dims][dims], for a lone channel; or NULL */
    double *wide_peak_arrays;
    bool has_walked;               /* before training */
    bool is_half_trained;          /* it would have gone on with more points */
    double end_shells[END_SHELLS]; /* see ends.c */
    double least_points;           /* an estimate from fewer has no bound */
};

/* At a level, each replicate has 2^(level - lag) points in a stratum. */
struct stratum {
    unsigned channel, cell;
    int lag;
};

struct design {
    gpuq_method method;
    const struct sobol *sobol;
    const struct channels *channels; /* NULL: even points */
    const double *rotation;          /* of those: see rotation.c; or NULL */
    struct stratum strata[MAX_STRATA];
    unsigned stratum_count;
    int power; /* sums are in units of two to this */
    uint32_t stream;
    double least_points;

    int level;
    struct replicate_sums tally;
    struct replicate_sums *summand_tallies; /* its own, which stay when it begins anew */
    struct summand_estimate summands[MOST_SUMMED];
    struct reading reading;
    double error;      /* the whole bound, in the sums' units */
    double shortfall;  /* the error over the tolerance */
    double lost_share; /* of the points, to lone values that were not finite */
    int first_level;   /* these two show how the largest values grow */
    double first_log_extreme;

    /* From unseen.c, by the doublings of the points at which each stops or starts to count. */
    bool is_inspected;
    double thin_mass[POINT_DOUBLINGS], cancellation[POINT_DOUBLINGS];
};

/* What suits a back end. Sizes are logs of counts of points. */
struct tuning {
    int first_size;
    int cheap_size; /* not worth a pilot run */
    int lane_bits;  /* of the points that a team works on at once */
    int tile_bits;  /* the most in a tile */
    double work;    /* the default budget, in additions */
};

/* What follows the maps, or the even points. Each has a kernel of its own. */
enum placing {
    PLACED_PLAINLY,
    PLACED_BY_SHEAR,
    PLACED_BY_ROTATION,
    PLACINGS,
};

struct sampling {
    struct run run;
    const struct box *box;
    const struct survey *survey;
    struct sobol *sobol;
    struct kernel *kernels[PLACINGS];
    struct tuning tuning;
    bool has_jumps, has_pole;
    double limit;     /* of evaluations, in the advance in hand */
    uint32_t streams; /* used so far: one for each design that has begun */

    const struct design *leader; /* where the estimate, the best so far, came from; or NULL */
    double expected_evaluations; /* for progress reports */

    u64 *all_words, *words; /* of the latest draw; and from the integrand's own on */
    struct text input;
    double worst_cancellation, cancels_at[MAX_DIMS]; /* the last has the variables */
    double largest[MAX_DIMS]; /* the position of the largest value in the latest draw */
    double guessed_centre[MAX_DIMS], guessed_widths[MAX_DIMS]; /* if the survey has no peak */
};

static inline bool sampling_is_over(const struct sampling *s)
{
    return s->run.estimate.ending != END_NOT_YET;
}

/* For each turn of a loop that works on every axis's map: other jobs may run. */
static inline void sampling_pace_axis(const struct sampling *s)
{
    integral_pace(s->run.integral, 64 * MAP_PIECES);
}

/* ---- setup.c ---- */

/* Close it even on a failure. */
gpuq_status sampling_open(struct sampling *s, gpuq_error *err);
gpuq_status sampling_compile(struct sampling *s, enum placing placing, gpuq_error *err);
void sampling_close(struct sampling *s);

/* ---- draw.c ---- */

struct draw_options {
    double cap;                  /* above zero: fill the histograms in s->words */
    struct tile_sums *tile_sums; /* for a first level: one for each stratum and replicate */
};

/* Begins a kernel's input anew, with its rows before INPUT_SHAPES. */
gpuq_status sampling_write_points(const struct sobol *sobol, uint32_t stream, const struct box *box,
                                  struct text *input, gpuq_error *err);

/* Evaluates the points from the design's level up to `level`, and adds them to its tally. */
gpuq_status design_draw(struct sampling *s, struct design *design, int level,
                        struct draw_options options, gpuq_error *err);

/* ---- design.c ---- */

/* With one stratum for each channel, a new stream and no points. */
void design_begin(struct sampling *s, struct design *design, gpuq_method method,
                  const struct channels *channels);

/* In additions. */
double sampling_point_cost(const struct sampling *s, const struct channels *channels);

double design_point_cost(const struct sampling *s, const struct design *design);

/* By default the budget has fewer points where they cost more. */
double sampling_points_left(const struct sampling *s, const struct channels *channels);

double design_points(const struct design *design, int level);

/* The highest level with no more points than this; below the least if there is none. */
int design_level_within(const struct design *design, double points);
int design_least_level(const struct design *design);

/* Sets the reading, error and shortfall from the tally. */
void design_read(const struct sampling *s, struct design *design);

/* Makes it the job's estimate if it is the better one. */
void design_offer(struct sampling *s, const struct design *design);

/* The points that it may take to meet the tolerance, if the error falls as 1/n. */
double design_need(const struct design *design);

/* ---- channels.c ---- */

/* For an integral of about that size. */
double sampling_log_tolerance(const struct sampling *s, double log_total);

/* How many even points it takes to find all that matters: infinite where they should not be used.
 */
double sampling_least_even_points(const struct sampling *s);

/* First maps, from slices through the survey's peaks. Free `channels` even on a failure. */
gpuq_status channels_fit(struct sampling *s, struct channels *channels, gpuq_error *err);
/* The same for points in mirrored pairs: wide maps, symmetric along the flipped axes. */
gpuq_status channels_fit_mirrored(struct sampling *s, struct channels *channels, const bool *flips,
                                  gpuq_error *err);

gpuq_status channels_upload(struct sampling *s, struct channels *channels, unsigned channel,
                            gpuq_error *err);
void channels_free(struct channels *channels);

/* ---- shares.c ---- */

void channels_set_shapes(struct channels *channels, unsigned dims);

/* From what the maps give to a position in the box. */
void channels_shear(const struct channels *channels, unsigned dims, double *position);

void channels_unshear(const struct channels *channels, unsigned dims, double *position);

/* The log of the size of a channel's share of the integrand, where its maps give `mapped`. */
double channel_log_size(struct sampling *s, const struct channels *channels, unsigned channel,
                        const double *mapped);

/* ---- shear.c, wide_channel.c and walk.c: better maps for a peak that is no product ---- */

/* Sets channels->shear, and changes the owner to match, if that helps. */
gpuq_status channels_try_shear(struct sampling *s, struct channels *channels, gpuq_error *err);

/* Looks round the first channel's peak for mass that no channel reaches. */
bool wide_channel_find(struct sampling *s, const struct channels *channels, double *arrays,
                       struct peak *wide);

/* Leaves the maps as they are if walks from the channel's peaks do not meet. Does not upload. */
gpuq_status channel_refit_by_walk(struct sampling *s, struct channels *channels, unsigned channel,
                                  bool *is_refitted, gpuq_error *err);

/* ---- rotation.c ---- */

/* Sets *out, which is to be freed, to the unit normal of a reflection, if one may help. */
gpuq_status rotation_find(const struct box *box, double **out, gpuq_error *err);

/* To a point of the unit cube. */
void rotation_apply(const double *normal, unsigned dims, double *fractions);

/* For the kernel: the normal distribution's, of the first variable. */
gpuq_status rotation_formulas(const struct integral *integral, expr_id *quantile,
                              expr_id *probability, gpuq_error *err);

/* ---- ends.c ---- */

void channel_inspect_ends(struct sampling *s, struct channels *channels, unsigned channel);

/* A bound on the share of the mass that lies beyond the last of so many points in a channel. */
double channels_hidden_share(const struct channels *channels, double points);

/* ---- unseen.c ---- */

/* Once, before a design's error is believed. */
void design_inspect(struct sampling *s, struct design *design);
void design_add_unseen(const struct design *design, struct reading *reading);

/* ---- mirror.c ---- */

/* Looks for one axis, or else all, such that reflecting them changes the integrand's sign. */
bool mirror_find(struct sampling *s, bool *flips);

/* ---- training.c ---- */

/* Adapts the maps in rounds that are then discarded, and begins a design on them. It goes on from
 * the maps as they are. */
gpuq_status channels_train(struct sampling *s, struct channels *channels, gpuq_method method,
                           struct design *design, gpuq_error *err);

/* ---- strata.c ---- */

/* Gives each stratum points by its deviation, to the power 3/4. Returns the factor by which that
 * should cut the work. */
double strata_allocate(struct design *design, const double *deviations);

/* Begins a design like `model` on the cells of `sobol`, with points where the integrand varies. */
gpuq_status strata_measure(struct sampling *s, const struct design *model,
                           const struct sobol *sobol, struct design *design, double *gain,
                           gpuq_error *err);

/* ---- outcome.c ---- */

/* Offers the design's estimate, and ends the job if more points are of no use. */
void sampling_assess(struct sampling *s, struct design *design);

/* When the points have run out: ends the job if it seems to diverge, or if there will be no more.
 */
void sampling_give_up(struct sampling *s, const struct design *design, bool is_final);

#endif
