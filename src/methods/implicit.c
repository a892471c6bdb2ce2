// Implicit steps, for any problem and any step: a method of fourth order if diff1d chooses the
// steps, and TR-BDF2 if the config fixes them. Both are L-stable. numerics/integrate has the
// solver that they share.
#include "methods/implicit.h"

// Bank et al., IEEE Trans. Electron Devices 32 (1985), in the form of Hosea and Shampine, Applied
// Numerical Mathematics 20 (1996). It is second order. A fixed step may be too long to
// extrapolate over, so the last stage starts from the one before. Its dense output, in which only
// events are looked for, is the parabola through its stages.
#define D (1 - M_SQRT2 / 2)
const struct tableau TR_BDF2 = {.stages = 3,
                                .a = {{0}, {D, D}, {M_SQRT2 / 4, M_SQRT2 / 4, D}},
                                .guess = {[2] = {0, 1}},
                                .dense = {{0, 1 / (2 * D * (1 - 2 * D)), -2 * D / (1 - 2 * D)},
                                          {0, -1 / (2 * D * (1 - 2 * D)), 1 / (1 - 2 * D)}}};

// The implicit part of ARK4(3)6L[2]SA, from Kennedy and Carpenter, Applied Numerical Mathematics 44
// (2003). Its stages are second order, and all lie within the step.
//
// Each guess matches as much of its stage's Taylor series as the earlier stages allow: the first
// order, the second, the third, and for the last stage the third in the stiff limit as well.
//
// The dense output is third order, in the stiff limit too, which leaves one weight free. One choice
// is fourth order for a linear decay, and another for a source of t. This is 0.3 of the first and
// 0.7 of the second, which gives the least error in the worst case, beside the step's own estimate.
const struct tableau ESDIRK4 = {
    .stages = 6,
    .a = {{0},
          {1.0 / 4, 1.0 / 4},
          {8611.0 / 62500, -1743.0 / 31250, 1.0 / 4},
          {5012029.0 / 34652500, -654441.0 / 2922500, 174375.0 / 388108, 1.0 / 4},
          {15267082809.0 / 155376265600, -71443401.0 / 120774400, 730878875.0 / 902184768,
           2285395.0 / 8070912, 1.0 / 4},
          {82889.0 / 524892, 0, 15625.0 / 83664, 69875.0 / 102672, -2260.0 / 8211, 1.0 / 4}},
    .embedded = {4586570599.0 / 29645900160, 0, 178811875.0 / 945068544, 814220225.0 / 1159782912,
                 -3700637.0 / 11593932, 61727.0 / 225920},
    .guess = {[2] = {0, 0.664},
              [3] = {0, 2.125714285714286, -1.333907056798624},
              [4] = {0, 3.195857915437563, -4.050069809720691, 0.962410030820142},
              [5] = {0, -2.725669392336058, 2.30650435637049, -0.488578187463966,
                     2.235286736565512}},
    .dense = {{0, 0.08755078307563391, 10.615734928625908, -6.960876622428307, 2.068859662307926,
               -0.010986594897805624},
              {0, 1.6985535375816205, -31.26570080084937, 29.400960968494132, -11.117825315791777,
               0.7524916150478269},
              {0, -2.7777519082593862, 21.48911367467513, -22.61783788518394, 9.862203203917087,
               -0.10532302037793251},
              {0, 0.9916475876021078, -0.839147802451663, 0.17775353911812752, -0.8132375504332394,
               0.3638180002279121}},
    .dense_error = {0, -0.9, 0.7615941708008541, -0.16132564351126533, 0.7380785316684236,
                    -0.33019411764705897}};

// With fixed steps the config has no tolerance, and Newton's method takes this one. So do steps
// that are chosen all the same, because of a velocity.
static const double FIXED_TOLERANCE = 1e-7;

struct scheme scheme_of(const struct tableau *tableau) {
    int last = tableau->stages - 1;
    struct scheme scheme = {*tableau, .diagonal = tableau->a[last][last]};
    double k[MAX_STAGES][MAX_STAGES] = {{1}}; // K(i) in terms of K(0) and then the increments.
    for (int i = 1; i <= last; i++) {
        for (int j = 0; j <= i; j++)
            scheme.times[i] += tableau->a[i][j];
        for (int j = 0; j < i; j++) {
            for (int earlier = j; earlier < i; earlier++)
                scheme.base[i][j] += tableau->a[i][earlier] * k[earlier][j];
            k[i][j] = -scheme.base[i][j] / scheme.diagonal;
        }
        k[i][i] = 1 / scheme.diagonal;
        scheme.start[i] = scheme.base[i][0] / scheme.diagonal;
    }
    for (int i = 0; i <= last; i++)
        for (int j = 0; j <= i; j++)
            scheme.error[j] += (tableau->a[last][i] - tableau->embedded[i]) * k[i][j];
    // L-stability makes it 0, and a long step would magnify a rounding error here.
    scheme.start[last] = 0;
    scheme.times[last] = 1;
    return scheme;
}

// A loose tolerance allows so few steps that their errors are hard to estimate, most of all at a
// front. So above this one it counts only by its 2/3 power.
static const double LOOSE_TOLERANCE = 1e-6;

static double step_tolerance(const struct stepping *stepping) {
    return fmin(stepping->tolerance,
                cbrt(LOOSE_TOLERANCE * stepping->tolerance * stepping->tolerance));
}

double implicit_tolerance_for(double step_error) {
    return step_error * sqrt(fmax(1, step_error / LOOSE_TOLERANCE));
}

// A long fixed step would make new extremes at a moving front. So with a velocity the steps are
// always chosen, and dt is only the longest. The way to a steady state counts its time from 0.
static struct step_control control_of(const struct stepping *stepping) {
    const struct schedule *schedule = &stepping->schedule;
    bool fixed = schedule->fixed && !stepping->has_velocity;
    bool settles = stepping->method->settles;
    return (struct step_control){
        .fixed = fixed,
        .mild = fixed && schedule->dt < VERY_STIFF * stepping->stability.step,
        .lands = fixed || settles,
        .lands_at_end = stepping->method->repeats,
        .tolerance = schedule->fixed ? FIXED_TOLERANCE : step_tolerance(stepping),
        .dt = schedule->dt,
        .start = settles ? 0 : schedule->start,
        .end = settles ? INFINITY : schedule->end,
        .scheme = scheme_of(fixed ? &TR_BDF2 : &ESDIRK4)};
}

// The estimate of the error is of fourth order, so the number of chosen steps goes as
// tolerance^(-1/4). A snapshot costs a fraction of a stage.
static double count_steps(const struct stepping *stepping, double duration) {
    const struct schedule *schedule = &stepping->schedule;
    if (schedule->dt > 0)
        return duration / schedule->dt;
    double part = duration / (schedule->end - schedule->start);
    return 0.2 + CHOSEN_STEP_COST * 6 * part / pow(step_tolerance(stepping), 0.25);
}

#define IMPLICIT_STEPS                                                                             \
    .steps_name = "steps", .cpu = &IMPLICIT_KERNEL, .reference = &REFERENCE_IMPLICIT_KERNEL,       \
    .gpu = GPU_IMPLICIT, .control = control_of, .count_steps = count_steps

const struct method IMPLICIT = {
    .name = "implicit",
    .summary = "steps chosen to the tolerance, of fourth order, or TR-BDF2 with any dt",
    IMPLICIT_STEPS,
};

const struct method STEADY = {
    .name = "steady",
    .summary = "the state that the start settles to",
    .settles = true,
    IMPLICIT_STEPS,
};

const struct method PERIODIC = {
    .name = "periodic",
    .summary = "the cycle that the start settles to, for time.period",
    .repeats = true,
    IMPLICIT_STEPS,
};
