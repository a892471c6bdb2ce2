#include "driver/events.h"

#include "driver/crossing.h"
#include "driver/pacing.h"

// An event's time is found to this part of the time since the start, unless noise prevents that.
static const double RESOLUTION = 1e-12;

// The search has so many snapshots in its plan, and so takes at least as many looks.
enum { FEWEST_LOOKS = 8 };

// After so many looks in a row that are not kept, each next one is at most half as long.
enum { MOST_AIMED_LOOKS = 3 };

// The search for one member's events.
struct hunt {
    struct scout *scout;
    const struct model *model;
    double *times; // Infinite for an event that has not happened yet.
    struct pacer pacer;
    struct track track; // Of the looks that have been accepted.
    bool starts_afresh; // After a jump or an event, the earlier looks say nothing of what follows.

    double length;   // Of the next look.
    double aimed;    // Of the one after it, if that is to pass an event; otherwise 0.
    int rejections;  // In a row.
    double patience; // A look this short is accepted even if it leaves doubt.

    // A very short look may lose its change in rounding, so that an event which a longer one has
    // shown is never reached. Each time that happens the resolution is made coarser.
    double held_at; // The earliest time at which a look that was not kept has shown an event.
    double slack;
};

// What a look shows of the events that are still to come.
struct sighting {
    bool holds;
    double doubt;  // The first time at which one may hold,
    double likely; // and at which it seems to.
};

static double resolution(const struct hunt *hunt) {
    double now = hunt->track.times[0];
    return hunt->slack *
           (RESOLUTION * fmax(now - hunt->scout->system->time.low, hunt->pacer.shortest) +
            rounding_margin(now, now));
}

static struct sighting sight(const struct hunt *hunt, const struct track *track) {
    const struct system *system = hunt->scout->system;
    struct sighting sighting = {false, INFINITY, INFINITY};
    for (int k = 0; k < event_count(hunt->model); k++) {
        if (isfinite(hunt->times[k]))
            continue;
        bool holds = track_holds(track, system, k);
        double doubt =
            fmin(track_first_doubt(track, system, k, true), holds ? track->times[0] : INFINITY);
        sighting.holds |= holds;
        sighting.doubt = fmin(sighting.doubt, doubt);
        if (isfinite(doubt))
            sighting.likely =
                fmin(fmin(sighting.likely, track_first_doubt(track, system, k, false)),
                     holds ? track->times[0] : INFINITY);
    }
    return sighting;
}

// The next look stops just short of the doubt, and the one after it goes just beyond the event.
// Each such pair is much shorter than the one before, as in the secant method.
static void aim(struct hunt *hunt, struct sighting sighting, double length) {
    double now = hunt->track.times[0];
    double unsure = sighting.likely - sighting.doubt + 0.25 * resolution(hunt);
    double clear = sighting.doubt - now - (isfinite(unsure) ? unsure : 0);
    bool approaches = clear > (isfinite(unsure) ? unsure : length / 8);
    hunt->aimed = approaches && isfinite(unsure) ? 3 * unsure : 0;
    hunt->length = approaches ? clear : fmin(sighting.likely - now + unsure, 0.3 * length);
    if (hunt->rejections >= MOST_AIMED_LOOKS)
        hunt->length = fmin(hunt->length, 0.5 * length);
}

// One event may set off another at the same moment.
static bool record_events(struct hunt *hunt) {
    for (int k = 0; k < event_count(hunt->model); k++) {
        if (isfinite(hunt->times[k]) || !track_holds(&hunt->track, hunt->scout->system, k))
            continue;
        hunt->times[k] = track_onset(&hunt->track, hunt->scout->system, k);
        if (!hunt->model->symbols.uses_events)
            continue;
        if (!scout_rebuild(hunt->scout))
            return false;
        pacer_open(&hunt->pacer, hunt->scout);
        k = -1;
    }
    return true;
}

// Returns whether the look is accepted. Either way it sets the next one's length.
static bool judge(struct hunt *hunt, double length) {
    struct scout *scout = hunt->scout;
    bool is_shortest = length <= resolution(hunt);
    if (!is_shortest && pacer_went_too_far(&hunt->pacer, length)) {
        hunt->length = length / 3;
        return false;
    }
    struct track track = hunt->track;
    track.count = hunt->starts_afresh ? 1 : track.count;
    track_add(&track, hunt->model, scout->time, scout->series);
    struct sighting sighting = sight(hunt, &track);
    bool is_clear = sighting.doubt >= scout->time - resolution(hunt);
    if (!is_shortest && (sighting.holds || !(is_clear || length <= hunt->patience))) {
        hunt->held_at = sighting.holds ? fmin(hunt->held_at, scout->time) : hunt->held_at;
        aim(hunt, sighting, length);
        return false;
    }
    if (sighting.holds || scout->time >= hunt->held_at) {
        hunt->slack = sighting.holds ? 1 : 8 * hunt->slack;
        hunt->held_at = INFINITY;
    }
    hunt->track = track;
    if (isfinite(sighting.doubt))
        hunt->patience = 2 * fmax(hunt->patience, length);
    else if (length > 4 * hunt->patience)
        hunt->patience = 0;
    hunt->length = hunt->aimed > 0 ? hunt->aimed : 2 * fmax(length, 0.5 * hunt->length);
    hunt->aimed = 0;
    hunt->starts_afresh = pacer_accept(&hunt->pacer, &hunt->length) || sighting.holds;
    if (sighting.holds) {
        hunt->length = hunt->pacer.shortest;
        hunt->patience = 0;
    }
    return true;
}

static double horizon(const struct hunt *hunt) {
    double end = hunt->scout->system->time.high;
    bool is_waiting = false;
    for (int k = 0; k < event_count(hunt->model); k++)
        is_waiting |= !isfinite(hunt->times[k]);
    if (hunt->model->until != NO_NAME)
        end = fmin(end, hunt->times[hunt->model->until]);
    return is_waiting ? end : -INFINITY;
}

// An event may come just before the solution blows up, so a fault only shortens the look.
static void find_times(struct scout *scout, void *work, void *all_times) {
    (void)work;
    const struct model *model = scout->system->model;
    struct bounds run = scout->system->time;
    struct hunt hunt = {scout, model,
                        .times = (double *)all_times + scout->member * event_count(model),
                        .held_at = INFINITY, .slack = 1};
    pacer_open(&hunt.pacer, scout);
    hunt.length = hunt.pacer.shortest;
    enum outcome outcome = scout_look(scout, scout->kept_time);
    if (outcome == REACHED) {
        scout_keep(scout);
        track_add(&hunt.track, model, scout->time, scout->series);
    }
    while (outcome == REACHED && record_events(&hunt) && hunt.track.times[0] < horizon(&hunt)) {
        double now = hunt.track.times[0];
        double to = fmin(horizon(&hunt), now + fmax(hunt.length, 0.5 * resolution(&hunt)));
        to = pacer_limit(&hunt.pacer, now, to);
        scout->progress = (now - run.low) / (run.high - run.low);
        outcome = scout_look(scout, to);
        if (outcome == REACHED) {
            hunt.rejections = judge(&hunt, to - now) ? 0 : hunt.rejections + 1;
        } else if (outcome == FAULTED && fmin(to, scout->fault.time) - now > resolution(&hunt)) {
            hunt.length = 0.5 * (fmin(to, scout->fault.time) - now);
            outcome = REACHED;
        }
    }
    if (outcome == FAULTED) {
        struct error reason = {0};
        scout_explain(scout, &reason);
        scout_give_up(scout, &reason);
    }
}

// The survey is the same problem in double precision, with few snapshots and no stored field. A
// resumed run's must match its file. The run itself repeats any warning of the survey's plan.
static bool survey(struct simulation *simulation, struct config config, double *times) {
    const struct plan *plan = &simulation->plan;
    struct schedule *schedule = &config.options.schedule;
    config.options.real_bytes = sizeof(double);
    if (!plan->saved) {
        config.options.output.stores_field = false;
        schedule->cadence = CADENCE_COUNT;
        schedule->count = FEWEST_LOOKS;
    }
    struct messenger messenger = plan->environment->messenger;
    plan->environment->messenger.handler = NULL;
    struct simulation *ahead =
        simulation_create(plan->environment, &config, plan->parameters, plan->saved);
    if (ahead) {
        ahead->plan.starts = plan->starts;
        ahead->deadline = simulation->deadline;
        ahead->most_steps = simulation->most_steps;
        if ((plan->saved || schedule_complete(schedule, &ahead->arena)) &&
            plan_outline(&ahead->plan, &ahead->state) &&
            plan_complete(&ahead->plan, &ahead->state, true) && simulation_start(ahead))
            scout_each(ahead, find_times, 0, times);
        simulation->statistics = ahead->statistics;
        simulation->lost = ahead->lost;
    }
    simulation_destroy(ahead);
    plan->environment->messenger = messenger;
    return ranks_agree(plan->environment->ranks, &plan->environment->error);
}

bool events_find(struct simulation *simulation) {
    const struct config *config = simulation->plan.config;
    int64_t count = model_members(&config->model) * event_count(&config->model);
    if (count == 0)
        return true;
    double *times = arena_array(&simulation->arena, (size_t)count, sizeof *times);
    if (!times)
        return false;
    for (int64_t i = 0; i < count; i++)
        times[i] = simulation->plan.saved ? config->options.event_times[i] : INFINITY;
    simulation->with_events = *config;
    simulation->with_events.options.event_times = times;
    simulation->plan.config = &simulation->with_events;
    return survey(simulation, simulation->with_events, times);
}
