#include "diagnostics/precision.h"

// Each step can lose half a unit in the last place. The losses add up for the whole run, or until
// the slowest mode has had time to spread them. A method with no fixed step counts in stable steps.
static double rounding_loss(const struct member_state *member, const struct schedule *schedule,
                            double points) {
    double span = schedule->end - schedule->start;
    double step = schedule->dt > 0 ? schedule->dt
                                   : (isnormal(member->stable_step) ? member->stable_step : span);
    double relaxation = 2 * points * points / (M_PI * M_PI) * member->stable_step;
    return 0.5 * FLT_EPSILON * fmax(fabs(member->lowest), fabs(member->highest)) *
           fmin(span, relaxation) / step;
}

bool precision_concern(enum concern concern, const struct member_state *member,
                       const struct options *options, const struct schedule *schedule,
                       const struct system *system, struct error *warning) {
    double largest = fmax(-member->lowest, member->highest);
    double range = member->highest - member->lowest;
    if (concern == CONCERN_FLUX)
        return member->lost_flux &&
               !fail(warning,
                     "a flux in the result is infinite or not a number. A formula may have no "
                     "value at a snapshot's time. If the flux is too large for double precision, "
                     "choose larger units");
    if (concern == CONCERN_UNDERFLOW)
        return options->output.stores_field && options->output.value_bytes < system->real_bytes &&
               member->nonzero_fields != member->normal_fields &&
               !fail(warning,
                     "a field never exceeds %g, too small to store in single precision. Set "
                     "output.precision = double",
                     FLT_MIN);

    // A field that is driven and stays flat has frozen.
    bool driven = member->has_source || member->uptakes[LEFT] != 0 || member->uptakes[RIGHT] != 0;
    bool judged = concern == CONCERN_START
                      ? !member->started_flat
                      : member->started_flat && largest > 0 && (driven || range > 0);
    if (system->real_bytes != sizeof(float) || !judged)
        return false;
    double lost = rounding_loss(member, schedule, (double)system->mesh.points);
    return (lost > 0.01 * range || range < 1e3 * FLT_MIN) &&
           !fail(warning,
                 "single precision cannot resolve this field: u spans %g near %g, and rounding may "
                 "hide changes of up to %.2g. Use run.precision = double, or measure u from nearer "
                 "its mean",
                 range, member->highest, fmax(lost, FLT_MIN));
}
