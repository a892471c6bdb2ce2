#include "model/survey.h"

#include <stdlib.h>

#include "model/parallel.h"
#include "model/stretch.h"

static double site_position(const struct survey *survey, int64_t site) {
    return survey->site == AT_NODES ? node_position(survey->layer, site)
                                    : interval_middle(survey->layer, site);
}

static bool in_bounds(const struct survey *survey, double value) {
    bool positive_enough =
        survey->bound == ANY_FINITE || value > 0 || (survey->bound == NOT_NEGATIVE && value == 0);
    return fabs(value) <= survey->largest && positive_enough;
}

// Returns the first site out of bounds, or NO_POINT.
static int64_t survey_block(const struct survey *survey, const struct program *program,
                            double *scratch, struct span sites) {
    int count = (int)span_size(sites);
    double x[BLOCK] = {0};
    for (int i = 0; program->variables && i < count; i++)
        x[i] = site_position(survey, sites.first + i);
    const double *values = program_block(program, scratch, count, x, NULL, 0);
    for (int i = 0; i < count; i++)
        if (!in_bounds(survey, values[i]))
            return sites.first + i;
    if (survey->visit)
        survey->visit(survey->context, sites.first, count, values);
    return NO_POINT;
}

static bool refuse_site(const struct problem *problem, const struct survey *survey,
                        const struct program *program, int64_t site) {
    static const char *const NEEDS[] = {"finite", "finite and not negative", "finite and above 0"};
    double x = site_position(survey, site);
    double value = program_value(program, x, 0, 0);
    if (isfinite(value) && fabs(value) > survey->largest)
        return refuse(
            problem->arena->error,
            "%s is %g at x = %g, too large for single precision. Set run.precision = double",
            survey->quantity.origin, value, x);
    return refuse(problem->arena->error,
                  "%s is %g at x = %g. Change it so that it is %s everywhere",
                  survey->quantity.origin, isnan(value) ? NAN : value, x, NEEDS[survey->bound]);
}

struct tour {
    const struct problem *problem;
    const struct survey *survey;
    struct program program;
    struct span sites;
    int64_t stride; // In blocks.
};

enum { BAD_SITE, HAS_MEMORY };

static struct minima visit_blocks(const void *context, struct span visits) {
    const struct tour *tour = context;
    int64_t first_point = tour->survey->layer->first_point;
    double *scratch = malloc(program_scratch_bytes(tour->program.registers));
    int64_t bad = NO_POINT;
    for (int64_t i = visits.first; scratch && bad == NO_POINT && i < visits.end; i++) {
        struct span block =
            span_piece(tour->sites, BLOCK, least(i * tour->stride, (tour->sites.end - 1) / BLOCK));
        if (stretch_touches(tour->problem,
                            (struct span){first_point + block.first, first_point + block.end}))
            bad = survey_block(tour->survey, &tour->program, scratch, block);
    }
    struct minima found = {
        {[BAD_SITE] = bad == NO_POINT ? INFINITY : (double)bad, [HAS_MEMORY] = scratch != NULL}};
    free(scratch);
    return found;
}

bool survey_layer(const struct problem *problem, const struct survey *survey) {
    struct tour tour = {problem, survey,
                        .sites = {0, survey->layer->intervals + (survey->site == AT_NODES)}};
    if (!program_compile(&problem->forest, survey->quantity.formula, &tour.program))
        return false;
    int64_t blocks = divide_up(tour.sites.end, BLOCK);
    tour.stride = survey->block_limit ? divide_up(blocks, survey->block_limit) : 1;
    struct minima found =
        parallel_loop(problem, (struct span){0, divide_up(blocks - 1, tour.stride) + 1}, BLOCK,
                      visit_blocks, &tour);
    if (found.of[HAS_MEMORY] == 0)
        return out_of_memory(problem->arena->error);
    return !(found.of[BAD_SITE] < (double)tour.sites.end) ||
           refuse_site(problem, survey, &tour.program, (int64_t)found.of[BAD_SITE]);
}
