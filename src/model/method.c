#include "model/method.h"

#include "model/cost.h"
#include "model/laws.h"
#include "model/stability.h"

// The exponential method has no error in time, so it is worth this much more than the implicit.
static const double EXACTNESS_FACTOR = 2, EXACTNESS_SECONDS = 0.02;

// The choice is made for one machine, so that the bits do not depend on threads or ranks.
static double seconds_by(const struct problem *problem, enum method method) {
    enum { TYPICAL_CORES = 8 };
    struct problem typical = *problem;
    typical.forest.simd = SIMD_AVX2;
    return cost_cpu_run(&typical, method, TYPICAL_CORES);
}

bool method_runs_on_gpu(const struct problem *problem, enum method method) {
    return method != METHOD_IMPLICIT ||
           (problem->ensemble.members > 0 && problem->chain.points <= MOST_IMPLICIT_POINTS);
}

static enum method choose(const struct problem *problem) {
    if (problem->schedule.fixed)
        return METHOD_EXPLICIT;
    bool no_implicit =
        problem->device == DEVICE_GPU && !method_runs_on_gpu(problem, METHOD_IMPLICIT);
    if (laws_obstacle(problem) || problem->grows)
        return no_implicit ? METHOD_EXPLICIT : METHOD_IMPLICIT;
    double exponential = seconds_by(problem, METHOD_EXPONENTIAL);
    if (!no_implicit &&
        exponential > EXACTNESS_FACTOR * seconds_by(problem, METHOD_IMPLICIT) + EXACTNESS_SECONDS)
        return METHOD_IMPLICIT;
    // Explicit steps are first order: they compete only where there are enough to be as accurate.
    bool accurate = cost_sweeps(problem, METHOD_EXPLICIT) * problem->tolerance >= 1;
    return accurate && seconds_by(problem, METHOD_EXPLICIT) < exponential ? METHOD_EXPLICIT
                                                                          : METHOD_EXPONENTIAL;
}

static const char *growing_origin(const struct problem *problem) {
    for (int side = LEFT; side <= RIGHT; side++)
        if (program_value(&problem->laws[LAW_LEFT_SLOPE + side], 0, 0, 0) > 0)
            return problem->boundaries[side].flux.origin;
    const struct layer *layer = problem->body.layers;
    while (layer < end_layer(&problem->body, RIGHT) && !is_law(problem, layer->source))
        layer++;
    return layer->source.origin;
}

static bool check_exponential(const struct problem *problem) {
    const struct quantity *obstacle = laws_obstacle(problem);
    if (!obstacle && !problem->grows)
        return true;
    const char *reason = "grows with u";
    if (obstacle)
        reason = formula_variables(&problem->forest, obstacle->formula) & OF_T
                     ? "depends on t"
                     : "makes the problem nonlinear in u";
    return refuse(
        problem->arena->error,
        "%s %s, so the exponential method does not apply. Use time.method = implicit, or auto",
        obstacle ? obstacle->origin : growing_origin(problem), reason);
}

// At most half the limit, and a whole number of steps between even snapshots if that is possible.
static double choose_explicit_step(const struct problem *problem) {
    const struct schedule *schedule = &problem->schedule;
    double span = schedule->end - schedule->start;
    double stretch = schedule->cadence == CADENCE_INTERVAL ? fmin(schedule->interval, span) : span;
    // Stability says nothing of how fast a law changes or grows.
    double fewest = (problem->chain.form & FORM_LAWS) ? 100 : 1;
    return stretch / fmax(fewest, ceil(2 * stretch / problem->stable_step));
}

double method_settle(struct problem *problem, double earlier_step) {
    struct schedule *schedule = &problem->schedule;
    struct error *error = problem->arena->error;
    double span = schedule->end - schedule->start;
    bool chooses = problem->method == METHOD_AUTO;
    if (chooses)
        problem->method = choose(problem);
    if (problem->device == DEVICE_GPU && !method_runs_on_gpu(problem, problem->method))
        (void)refuse(error,
                     "the implicit method runs on the CPU, except in sweeps of up to %d points. "
                     "Use run.device = auto, or another time.method",
                     MOST_IMPLICIT_POINTS);
    if (problem->ranks && problem->method == METHOD_IMPLICIT)
        (void)refuse(error,
                     "the implicit method%s cannot split one domain between ranks. Run without "
                     "mpirun, or set time.method = %s",
                     chooses ? ", which is the fastest here," : "",
                     laws_obstacle(problem) || problem->grows ? "explicit" : "exponential");
    if (problem->method == METHOD_EXPONENTIAL && check_exponential(problem))
        problem->chain.form |= FORM_SERIES;
    if (problem->method == METHOD_EXPLICIT && !schedule->fixed)
        schedule->dt = earlier_step > 0 ? earlier_step : choose_explicit_step(problem);
    if (problem->method == METHOD_EXPLICIT &&
        (earlier_step == 0 || !(problem->chain.form & FORM_LAWS)))
        stability_check(problem);
    if (!(cost_sweeps(problem, problem->method) < 1e14) && !schedule->fixed)
        (void)refuse(error, "the %s method would take %.3g sweeps here. Use time.method = implicit",
                     METHOD_NAMES[problem->method], cost_sweeps(problem, problem->method));
    if (failed(error))
        return 0;
    if (schedule->dt > 0 || earlier_step > 0)
        return schedule->dt > 0 ? schedule->dt : earlier_step;
    return isnormal(problem->stable_step) ? problem->stable_step : span;
}
