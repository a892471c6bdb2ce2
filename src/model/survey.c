#include "model/survey.h"

#include <stdlib.h>

#include "model/stretch.h"

// Blocks that one thread takes in a row: several huge pages, yet a small part of a rank's stretch.
enum { LONGEST_TURN = 4096 };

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

bool survey_layer(const struct problem *problem, const struct survey *survey) {
    struct program program;
    if (!program_compile(&problem->forest, survey->quantity.formula, &program))
        return false;
    struct span sites = {0, survey->layer->intervals + (survey->site == AT_NODES)};
    int64_t blocks = divide_up(sites.end, BLOCK);
    int64_t stride = survey->block_limit ? divide_up(blocks, survey->block_limit) : 1;
    int64_t visits = divide_up(blocks - 1, stride) + 1;
    int64_t bad = NO_POINT;
    bool starved = false;
    int threads = loop_threads(problem, visits * BLOCK);
#pragma omp parallel num_threads(threads) reduction(min : bad)        \
    reduction(|| : starved)
    {
        double *scratch = aligned_alloc(64, program_scratch_bytes(program.registers));
        starved = !scratch;
#pragma omp for schedule(static, least(divide_up(visits, threads), LONGEST_TURN))
        for (int64_t i = 0; i < visits; i++) {
            struct span block = span_piece(sites, BLOCK, least(i * stride, blocks - 1));
            struct span points = {survey->layer->first_point + block.first, survey->layer->first_point + block.end};
            if (scratch && bad == NO_POINT && stretch_touches(problem, points))
                bad = survey_block(survey, &program, scratch, block);
        }
        free(scratch);
    }
    if (starved)
        return out_of_memory(problem->arena->error);
    return bad == NO_POINT || refuse_site(problem, survey, &program, bad);
}
