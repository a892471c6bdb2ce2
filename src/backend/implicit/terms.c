#include "backend/implicit/terms.h"

#include "model/balance.h"

bool terms_create(struct terms *terms, const struct problem *problem) {
    int64_t points = problem->chain.points;
    double *all = arena_array(problem->arena, (size_t)points, TERMS_ARRAYS * sizeof(double));
    double *scratch = arena_array(problem->arena, program_scratch_bytes(problem->law_registers), 1);
    if (!all || !scratch)
        return false;
    *terms = (struct terms){problem,           all,
                            all + points,      all + 2 * points,
                            all + 3 * points,  all + 4 * points,
                            all + 5 * points,  .first_invalid = NO_POINT,
                            .scratch = scratch};
    for (int64_t i = 0; i < points; i++) {
        terms->capacity[i] = balance_capacity(problem, i);
        terms->conductance[i] = balance_conductance(problem, i, 0, 0, 0);
        terms->source[i] = balance_source(problem, LAW_SOURCE, i, 0, 0);
    }
    return true;
}

// A slope only guides Newton's method, which does better without one that is not finite.
static void evaluate_block(const struct terms *terms, const struct program *program, bool is_slope,
                           enum column place, enum column weight, struct span block,
                           const double *w, double t, double *results) {
    const struct problem *problem = terms->problem;
    const double *law = program_block(program, terms->scratch, (int)span_size(block),
                                      problem->columns[place] + block.first, w, t);
    for (int64_t i = block.first; i < block.end; i++) {
        double value = problem->flow_unit * problem->columns[weight][i] * law[i - block.first];
        results[i] = is_slope && !isfinite(value) ? 0 : value;
    }
}

static void evaluate_conductances(struct terms *terms, const double *w, double t) {
    const struct problem *problem = terms->problem;
    struct span intervals = {0, problem->chain.points - !problem->chain.periodic};
    for (int64_t index = 0; index * BLOCK < intervals.end; index++) {
        struct span block = span_piece(intervals, BLOCK, index);
        double means[BLOCK];
        for (int64_t i = block.first; i < block.end; i++)
            means[i - block.first] = 0.5 * (w[i] + w[wrap_point(i + 1, problem->chain.points)]);
        evaluate_block(terms, &problem->laws[LAW_CONDUCTIVITY], false, COLUMN_MIDDLE,
                       COLUMN_GEOMETRY, block, means, t, terms->conductance);
        evaluate_block(terms, &problem->conductivity_slope, true, COLUMN_MIDDLE, COLUMN_GEOMETRY,
                       block, means, t, terms->conductance_slope);
    }
    terms->first_invalid = NO_POINT;
    for (int64_t i = intervals.end - 1; i >= 0; i--) {
        if (!(terms->conductance[i] >= 0)) {
            terms->conductance[i] = terms->conductance_slope[i] = 0;
            terms->first_invalid = i;
        }
    }
}

void terms_evaluate(struct terms *terms, const double *w, double t) {
    const struct problem *problem = terms->problem;
    int64_t points = problem->chain.points;
    if (problem->chain.form & FORM_CONDUCTIVITY_LAW)
        evaluate_conductances(terms, w, t);
    for (int64_t index = 0; (problem->chain.form & FORM_SOURCE_LAW) && index * BLOCK < points;
         index++) {
        struct span block = span_piece((struct span){0, points}, BLOCK, index);
        evaluate_block(terms, &problem->laws[LAW_SOURCE], false, COLUMN_POSITION, COLUMN_VOLUME,
                       block, w + block.first, t, terms->source);
        evaluate_block(terms, &problem->laws[LAW_SOURCE_SLOPE], true, COLUMN_POSITION,
                       COLUMN_VOLUME, block, w + block.first, t, terms->source_slope);
    }
    for (int64_t i = 0; i < points - 1; i++)
        terms->flow[i] = terms->conductance[i] * (w[i + 1] - w[i]);
    terms->flow[points - 1] = terms->conductance[points - 1] * (w[0] - w[points - 1]);
    for (int side = LEFT; side <= RIGHT; side++) {
        if (problem->chain.ends[side].kind != END_FLUX)
            continue;
        double area = body_area(&problem->body, body_end(&problem->body, side));
        double slope =
            area * balance_end(problem, LAW_LEFT_SLOPE + side, w[end_point(problem, side)], t);
        terms->inflow[side] =
            area * balance_end(problem, LAW_LEFT + side, w[end_point(problem, side)], t);
        terms->inflow_slope[side] = isfinite(slope) ? slope : 0;
    }
}

int64_t terms_find_fault(const struct terms *terms, const double *w, double t, double slack) {
    const struct problem *problem = terms->problem;
    for (int64_t i = terms->first_invalid; i < problem->chain.points; i++) {
        double mean = 0.5 * (w[i] + w[wrap_point(i + 1, problem->chain.points)]);
        bool valid = terms->conductance[i] > 0;
        for (int shift = -1; !valid && shift <= 1; shift++)
            valid =
                balance_conductance(problem, i, mean + shift * slack, mean + shift * slack, t) >= 0;
        if (!valid)
            return i;
    }
    return NO_POINT;
}
