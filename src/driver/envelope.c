#include "driver/envelope.h"

#include <string.h>

#include "driver/alone.h"

void envelope_open(struct envelope *envelope, struct cycle_search *search, double *room) {
    *envelope = (struct envelope){search, .weight = search_period(search)};
    for (int i = 0; i < ENVELOPE_VECTORS; i++)
        *(i < MOST_PHASES ? &envelope->phases[i] : &envelope->spare[i - MOST_PHASES]) =
            room + i * search->size;
}

static double *copy_of(const struct envelope *envelope, int spare, const double *change) {
    return memcpy(envelope->spare[spare], change, field_bytes(envelope->search->system));
}

// Linear equations with constant coefficients have one Jacobian at all phases.
static int first_phase(const struct envelope *envelope) {
    const struct discrete_operator *op = envelope->search->system->op;
    bool has_held_key = false;
    for (int end = 0; end < 2 * op->field_count; end++)
        has_held_key |= op->fields[end / 2].ends[end % 2].held != 0;
    bool is_constant = op->is_harmonic || (op->is_linear && !op->jacobian_on_time && !has_held_key);
    return is_constant ? envelope->phase_count - 1 : 0;
}

// An end that is open at only one phase is enough to drain a total.
const double *envelope_lasting(struct envelope *envelope, const double *change) {
    const struct linearisation *linear = envelope->search->linear;
    double *lasting = copy_of(envelope, 0, change);
    for (int j = first_phase(envelope); j < envelope->phase_count; j++) {
        linear->factor(linear->solver, envelope->phases[j], envelope->search->lasting);
        linear->resolve(linear->solver, lasting);
    }
    return lasting;
}

// Each phase's Jacobian gives a step. Those are combined as conductances in parallel are, which is
// exact if the Jacobians differ only by factors.
//
// A mode that falls by exp(-z) in a period lies r / (exp(z) - 1) beyond the period's end, for a
// residual r. The envelope alone would give r / z, so a step of half a period is taken from that.
bool envelope_step(struct envelope *envelope, const double *residual, const double *scales,
                   double *step) {
    const struct cycle_search *search = envelope->search;
    const struct linearisation *linear = search->linear;
    double period = search_period(search);
    double *sum = memset(envelope->spare[2], 0, field_bytes(search->system));
    double conductance = 0;
    double before = search->control.start;
    bool has_step = false;
    for (int j = first_phase(envelope); j < envelope->phase_count; j++) {
        double *phase = envelope->phases[j];
        double part = (controller_in(search->system, phase)->t - before) / period;
        before = controller_in(search->system, phase)->t;
        bool is_short_positive = linear->factor(linear->solver, phase, 0.5 * period);
        double *fast = copy_of(envelope, 0, residual);
        linear->resolve(linear->solver, fast);
        // Some equations have negative pivots however short the step is.
        if (!linear->factor(linear->solver, phase, envelope->weight) &&
            (is_short_positive || linear->factor(linear->solver, phase, 1e-9 * period))) {
            envelope->has_seen_growth = true;
            continue;
        }
        linear->factor(linear->solver, phase, envelope->weight);
        double *own = copy_of(envelope, 1, residual);
        linear->resolve(linear->solver, own);
        add_change(search->system, own, -0.5 * period / envelope->weight, fast);
        double size = change_size(search->system, own, scales);
        has_step |= size < INFINITY;
        if (!isnormal(size * size))
            continue;
        add_change(search->system, sum, part / (size * size), own);
        conductance += part / size;
    }
    memset(step, 0, field_bytes(search->system));
    if (conductance > 0)
        add_change(search->system, step, envelope->weight / period / conductance / conductance,
                   sum);
    return has_step;
}
