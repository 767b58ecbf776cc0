#include "daemon/integrate/sampling/map.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    KNOTS = 2 * MAP_PIECES + 1, /* on a side: each piece's inner end and middle, then the end */
    TYPICAL_PIECES = 20,        /* these hold all but 3% of the points */
};

/* Beyond these ratios of a piece's halves, rounding would leave gaps or reach past its end. */
#define LEAST_SKEW 1e-9
#define MOST_SKEW 1e6

/* The distance in u from the nearer end to a piece's inner end. */
static double inner_end(unsigned piece)
{
    u64 bits = (MAP_MIDDLE - piece) << MAP_PIECE_SHIFT;
    double v = 0;
    memcpy(&v, &bits, sizeof v);
    return v;
}

static double share_of(unsigned piece, unsigned pieces)
{
    return inner_end(piece) - (piece + 1 < pieces ? inner_end(piece + 1) : 0);
}

static double piece_offset(const struct map_piece *piece, double s)
{
    return piece->slope * (s / (1 - piece->bend * s));
}

struct interval side_interior(struct interval side)
{
    struct interval inner = side;
    if (isfinite(side.lower))
        inner.lower = nextafter(side.lower, INFINITY);
    if (isfinite(side.upper))
        inner.upper = nextafter(side.upper, -INFINITY);
    return inner.lower <= inner.upper ? inner : side;
}

static struct map_piece fit_piece(const double *knots, double share, bool is_last)
{
    double to_middle = knots[1] - knots[0], to_end = knots[2] - knots[0];
    if (to_end == 0)
        return (struct map_piece){.start = knots[0]};
    /* Knots that are only a few doubles apart say nothing of a bend. */
    bool is_coarse = fabs(to_end) < 64 * DBL_EPSILON * fabs(knots[0]);
    double skew = is_coarse ? 1 : to_middle / (knots[2] - knots[1]);
    if (isinf(to_end))
        return (struct map_piece){knots[0], to_middle / share, 1 / share, 0};
    skew = fmin(fabs(skew), MOST_SKEW);
    if (skew < LEAST_SKEW && !(is_last && skew > 0))
        skew = LEAST_SKEW;
    return (struct map_piece){knots[0], to_end * skew / share, (1 - skew) / share, 0};
}

/* Rounding may have put knots out of order or outside. */
static void fit(struct axis_map *map, struct interval side, double knots[2][KNOTS])
{
    struct interval inner = side_interior(side);
    knots[0][0] = knots[1][0] = fmin(fmax(knots[0][0], inner.lower), inner.upper);
    knots[0][KNOTS - 1] = inner.lower;
    knots[1][KNOTS - 1] = inner.upper;
    for (unsigned j = 1; j < KNOTS - 1; j++) {
        double low = knots[0][j] < knots[0][j - 1] ? knots[0][j] : knots[0][j - 1];
        double high = knots[1][j] > knots[1][j - 1] ? knots[1][j] : knots[1][j - 1];
        knots[0][j] = low > inner.lower ? low : inner.lower;
        knots[1][j] = high < inner.upper ? high : inner.upper;
    }
    for (unsigned i = 0; i < MAP_PIECES; i++)
        for (unsigned half = 0; half < 2; half++)
            map->pieces[i][half] =
                fit_piece(&knots[half][2 * i], share_of(i, MAP_PIECES), i == MAP_PIECES - 1);
}

static double segment_mass(const struct profile *profile, unsigned a, unsigned b)
{
    return fabs(profile->at[b] - profile->at[a]) / profile->unit * profile->root[a] *
           profile->root[b];
}

/* Each half is counted from its own end, which keeps the digits of a thin tail. */
static void find_quantiles(const struct profile *profile, double knots[2][KNOTS])
{
    double total = 0;
    for (unsigned i = 1; i < profile->count; i++)
        total += segment_mass(profile, i - 1, i);
    for (unsigned half = 0; half < 2; half++) {
        unsigned step = half ? -1U : 1, outer = half ? profile->count - 1 : 0;
        double passed = 0, mass = segment_mass(profile, outer, outer + step);
        for (unsigned j = KNOTS - 1; j-- > 0;) {
            double v = inner_end(j / 2) - (j % 2 ? share_of(j / 2, MAP_PIECES) / 2 : 0);
            while (passed + mass < v * total) {
                passed += mass;
                outer += step;
                mass = segment_mass(profile, outer, outer + step);
            }
            unsigned inner = outer + step;
            double behind = (v * total - passed) * profile->root[inner];
            double ahead = (passed + mass - v * total) * profile->root[outer];
            double length = profile->at[inner] - profile->at[outer];
            knots[half][j] = behind < ahead
                                 ? profile->at[outer] + length * (behind / (behind + ahead))
                                 : profile->at[inner] - length * (ahead / (behind + ahead));
        }
    }
}

void map_from_profile(struct axis_map *map, struct interval side, const struct profile *profile)
{
    double knots[2][KNOTS];
    find_quantiles(profile, knots);
    fit(map, side, knots);
}

void map_uniform(struct axis_map *map, struct interval side)
{
    struct profile flat = {2, {side.lower, side.upper}, {1, 1}, side.upper - side.lower};
    map_from_profile(map, side, &flat);
}

unsigned map_bin_word(unsigned bin)
{
    return bin < MAP_BINS ? 2 * (MAP_BINS - 1 - bin) : 2 * (bin - MAP_BINS) + 1;
}

double map_bin_share(unsigned bin)
{
    return share_of(map_bin_word(bin) / 2, MAP_BINS);
}

void map_reweight(struct axis_map *map, struct interval side, const double *factors)
{
    struct profile profile = {.count = 2 * MAP_BINS + 2, .unit = 1};
    double passed = 0;
    for (unsigned bin = 0; bin < 2 * MAP_BINS; bin++) {
        profile.at[bin + 1] = passed + map_bin_share(bin) / 2;
        profile.root[bin + 1] = sqrt(factors[bin]);
        passed += map_bin_share(bin);
    }
    profile.root[0] = profile.root[1];
    profile.at[profile.count - 1] = 1;
    profile.root[profile.count - 1] = profile.root[profile.count - 2];

    double knots[2][KNOTS];
    find_quantiles(&profile, knots);
    for (unsigned half = 0; half < 2; half++)
        for (unsigned j = 0; j < KNOTS - 1; j++)
            knots[half][j] = map_position(map, knots[half][j]);
    fit(map, side, knots);
}

/* Sets *s to the distance from the piece's inner end. */
static const struct map_piece *piece_at(const struct axis_map *map, double u, double *s)
{
    double v = u < 0.5 ? u : 1 - u;
    u64 bits = 0;
    memcpy(&bits, &v, sizeof bits);
    u64 from_middle = MAP_MIDDLE - (bits >> MAP_PIECE_SHIFT);
    unsigned i = from_middle > MAP_PIECES ? MAP_PIECES - 1 : (unsigned)from_middle - (v < 0.5);
    *s = inner_end(i) - v;
    return &map->pieces[i][u >= 0.5];
}

double map_position(const struct axis_map *map, double u)
{
    double s = 0;
    const struct map_piece *piece = piece_at(map, u, &s);
    return piece->start + piece_offset(piece, s);
}

double map_jacobian(const struct axis_map *map, double u)
{
    double s = 0;
    const struct map_piece *piece = piece_at(map, u, &s);
    return fabs(piece->slope) / pow(1 - piece->bend * s, 2);
}

void map_mirror(struct axis_map *map)
{
    double middle = map->pieces[0][0].start;
    for (unsigned i = 0; i < MAP_PIECES; i++) {
        struct map_piece *upper = &map->pieces[i][1];
        upper->start -= middle;
        map->pieces[i][0] = (struct map_piece){-upper->start, -upper->slope, upper->bend, 0};
    }
}

double map_jacobian_at(const struct axis_map *map, double position)
{
    unsigned half = position > map->pieces[0][0].start, i = 0;
    while (i + 1 < MAP_PIECES && (position > map->pieces[i + 1][half].start) == half)
        i++;
    const struct map_piece *piece = &map->pieces[i][half];
    if (piece->slope == 0)
        return 0;
    double ratio = 1 + piece->bend * (position - piece->start) / piece->slope;
    return fabs(piece->slope) * ratio * ratio;
}

static double typical_log2_slope(const struct axis_map *map)
{
    double sum = 0, weight = 0;
    for (unsigned i = 0; i < TYPICAL_PIECES; i++) {
        double share = share_of(i, MAP_PIECES);
        for (unsigned half = 0; half < 2; half++) {
            const struct map_piece *piece = &map->pieces[i][half];
            if (piece->slope != 0) {
                sum += share * log2(fabs(piece_offset(piece, share)) / share);
                weight += share;
            }
        }
    }
    return weight > 0 && isfinite(sum) ? sum / weight : 0;
}

int map_normalise(struct axis_map *maps, unsigned dims)
{
    double wanted = 0;
    int taken = 0;
    for (unsigned k = 0; k < dims; k++) {
        wanted += typical_log2_slope(&maps[k]);
        int power = (int)fmax(-1000, fmin(round(wanted) - taken, 1000));
        double factor = ldexp(1, -power);
        for (unsigned i = 0; i < MAP_PIECES; i++)
            for (unsigned half = 0; half < 2; half++)
                maps[k].pieces[i][half].stretch = fabs(maps[k].pieces[i][half].slope) * factor;
        taken += power;
    }
    return taken;
}

double map_unresolved_share(const struct axis_map *map)
{
    const struct map_piece *last = map->pieces[MAP_PIECES - 1];
    double sum = 0, span = last[1].start - last[0].start;
    for (unsigned half = 0; half < 2; half++) {
        double coarseness = 0;
        for (unsigned i = 0; i < MAP_PIECES; i++) {
            const struct map_piece *piece = &map->pieces[i][half];
            double share = share_of(i, MAP_PIECES), length = fabs(piece_offset(piece, share));
            double grain = 4 * DBL_EPSILON * fabs(piece->start);
            coarseness = length > grain ? grain / length : 1;
            /* Coarse doubles do harm only where the integrand, and so the density, is high. */
            if (share * span > 16 * fmax(length, grain))
                sum += 8 * share * coarseness * coarseness;
        }
        /* What side_interior leaves out. */
        sum += coarseness * share_of(MAP_PIECES - 1, MAP_PIECES);
    }
    return sum;
}
