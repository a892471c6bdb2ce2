// The outer iteration of a stage, which solves for the states; see stage.h.
#include "backend/reference/stage.h"
#include "numerics/operator/motion.h"

// A difference is taken over this part of a state's size. The nested solves are less exact than a
// term, so it is wider than a field's.
static const double DIFFERENCE = 1e-5;

// What the rates' other terms come to in an impulse is less than this.
static const double NEGLIGIBLE = 1e-65;

double stage_rate(const struct solver *solver, int k) {
    const struct discrete_operator *op = solver->run.op;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(&solver->run, op->field_count + k, others);
    for (int i = 0; i < operator_inputs(op); i++)
        inputs_among(op, others)[i] = fixed_at(
            i < op->state_count ? shown_state(op, i, solver->inputs[i]) : solver->inputs[i]);
    return function_value(&functions, FUNCTION_SOURCE, 0, inputs_among(op, others)[k].range.low,
                          solver->now.t);
}

// Solves for the fields, and gives what the states' equations then lack.
static bool find_state_residuals(struct solver *solver, wide residuals[MAX_STATES]) {
    const struct integration *run = &solver->run;
    for (int k = 0; k < run->op->state_count; k++)
        solver->now.states[k] = run->states[k] + solver->gained.states[k];
    int64_t gone = run->op->moves ? find_thin_layer(run->member, plain_states_of(&solver->now).of,
                                                    VANISHED_PART)
                                  : -1;
    if (gone >= 0)
        solver->invalid = (struct fault){solver->now.t, gone, .kind = FAULT_VANISHED};
    if (gone >= 0 || !stage_solve_fields(solver))
        return false;
    stage_find_inputs(solver);
    for (int k = 0; k < run->op->state_count; k++) {
        wide gain = (solver->weight != 0 ? solver->weight : PLAIN_INSTANT) * stage_rate(solver, k);
        if (solver->weight == 0 && !(fabsl(gain) > NEGLIGIBLE && isfinite(gain)))
            gain = 0;
        residuals[k] = solver->known.states[k] + gain -
                       (is_algebraic(run->op->state_kinds[k]) ? 0 : solver->gained.states[k]);
        if (!isfinite(residuals[k]))
            return false;
    }
    return true;
}

void stage_solve_states(const struct solver *solver, wide sides[MAX_STATES]) {
    int count = solver->run.op->state_count;
    wide rows[MAX_STATES][MAX_STATES + 1];
    for (int k = 0; k < count; k++) {
        wide largest = 0;
        for (int n = 0; n < count; n++)
            largest = fmaxl(largest, fabsl(solver->state_matrix[k][n]));
        for (int n = 0; n <= count; n++)
            rows[k][n] = (n < count ? solver->state_matrix[k][n] : sides[k]) / largest;
    }
    for (int pivot = 0; pivot < count; pivot++) {
        int best = pivot;
        for (int k = pivot; k < count; k++)
            best = fabsl(rows[k][pivot]) > fabsl(rows[best][pivot]) ? k : best;
        for (int n = count; n >= pivot; n--) {
            wide entry = rows[best][n] / rows[best][pivot];
            rows[best][n] = rows[pivot][n];
            rows[pivot][n] = entry;
        }
        for (int k = 0; k < count; k++)
            for (int n = count; k != pivot && n >= pivot; n--)
                rows[k][n] -= rows[k][pivot] * rows[pivot][n];
    }
    for (int k = 0; k < count; k++)
        sides[k] = rows[k][count];
}

static double thinnest_layer(const struct solver *solver) {
    const struct member *member = solver->run.member;
    const struct plain_states states = plain_states_of(&solver->now);
    double thinnest = INFINITY;
    for (const struct face *face = faces_of(member); face < faces_of(member) + member->layer_count;
         face++)
        thinnest = fmin(thinnest, face_at(face + 1, states.of) - face_at(face, states.of));
    return thinnest;
}

// A change of a state that would matter.
static wide state_size(const struct solver *solver, int k, wide residual) {
    int kind = solver->run.op->state_kinds[k];
    if (kind == STATE_POSITION || kind == STATE_VELOCITY)
        return thinnest_layer(solver) / (kind == STATE_VELOCITY ? solver->weight : 1);
    wide size = fmaxl(fabsl(solver->now.states[k]), fabsl(solver->gained.states[k]));
    if (is_algebraic(kind))
        size = fmaxl(size, solver->run.histories[solver->run.op->field_count + k].size);
    return size > 0 ? size : (is_algebraic(kind) ? 1 : fmaxl(fabsl(residual), 1e-150));
}

static bool differentiate_states(struct solver *solver, const wide residuals[MAX_STATES]) {
    const struct integration *run = &solver->run;
    for (int k = 0; k < run->op->state_count; k++) {
        wide moved[MAX_STATES];
        wide difference = DIFFERENCE * state_size(solver, k, residuals[k]);
        solver->gained.states[k] += difference;
        if (!find_state_residuals(solver, moved))
            return false;
        solver->gained.states[k] -= difference;
        for (int n = 0; n < run->op->state_count; n++)
            solver->state_matrix[n][k] = (residuals[n] - moved[n]) / difference;
    }
    return true;
}

// A state under a root does not pass 0 in one correction.
bool stage_solve(struct solver *solver) {
    const struct integration *run = &solver->run;
    int count = run->op->state_count;
    double before = INFINITY;
    wide residuals[MAX_STATES];
    bool is_solved = find_state_residuals(solver, residuals);
    for (int iteration = 0; is_solved && count > 0; iteration++) {
        if (iteration == PLAIN_ITERATIONS || !differentiate_states(solver, residuals))
            return false;
        stage_solve_states(solver, residuals);
        wide corrections[MAX_STATES];
        for (int k = 0; k < count; k++) {
            wide value = run->states[k] + solver->gained.states[k];
            bool passes_zero = run->op->is_rooted[k] &&
                               value > run->scales[run->op->field_count + k].allowed &&
                               value + residuals[k] < 0;
            solver->gained.states[k] += corrections[k] = passes_zero ? -0.9 * value : residuals[k];
        }
        is_solved = find_state_residuals(solver, residuals);
        double size = 0;
        for (int k = 0; k < count; k++)
            if (run->op->state_kinds[k] != STATE_VELOCITY)
                size = fmax(size, (double)fminl(UNBOUNDED,
                                                fabsl(corrections[k]) /
                                                    run->scales[run->op->field_count + k].allowed));
        if (size <= 100 * PLAIN_CONVERGED || (size <= PLAIN_STALLED && size >= 0.5 * before))
            break;
        before = size;
    }
    return is_solved;
}
