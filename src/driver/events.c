#include "driver/events.h"

#include <string.h>

#include "discretize/functions.h"
#include "numerics/integrate/features.h"
#include "numerics/integrate/roots.h"

// After the start, an event or a breakpoint, the solution changes on the scale of its *age*, the
// time since then. A window is at most so many times that.
static const double WINDOW_PER_AGE = 3;

// The most that the field may change from one sample to the next, as a part of its range.
static const double LARGEST_CHANGE = 0.5;

// What is rough in a formula counts from this part of its size on.
static const double ROUGHNESS = 1e-6;

// With no formula of t, a linear problem's series are sums of decaying exponentials. Over this part
// of the age they stay within the second part of their size of what the interval's ends show.
static const double BRIEF_PART = 0.5, BRIEF_MARGIN = 0.1;

struct timed_copy {
    struct member_copy copy;
    double time; // Infinite if it holds nothing.
};

// `KEPT` is the latest on a whole step, and `ANCHOR` the same at the start of the window.
enum { ORIGIN, ANCHOR, KEPT, FRESH, COPIES };

struct interval {
    struct simulation *simulation;
    struct bounds time;
};

// One member's way through the interval.
struct walk {
    const struct stepping *stepping;
    struct backend *backend;
    const struct system *system;
    const struct member_state *member; // As of the last row.
    struct conditions conditions;
    struct timed_copy copies[COPIES];
    double *series;
    struct reductions *reductions;
    double at;        // The time of the back end's field, or NaN if that is of no use.
    double birth;     // The time from which the age counts.
    double shortest;  // Window.
    bool has_strayed; // The last sample has failed, or the field has changed too much on the way.
};

static size_t in_doubles(size_t bytes) {
    return (bytes + sizeof(double) - 1) / sizeof(double) * sizeof(double);
}

size_t events_work_bytes(const struct system *system) {
    return COPIES * in_doubles(field_bytes(system)) + reductions_bytes(&system->sampling) +
           (size_t)system->model->series_count * sizeof(double);
}

static bool is_pending(const struct state *state, const struct system *system, int64_t member) {
    const struct conditions conditions = {.count = state->event_count,
                                          .times = member_events(state, member)};
    return conditions.times && system_until(system) == INFINITY && has_pending_events(&conditions);
}

bool events_are_pending(const struct simulation *simulation, const struct batch *batch) {
    for (int64_t i = 0; simulation->plan.workload.searches_alone && i < span_size(batch->members);
         i++)
        if (is_pending(&simulation->state, &batch->systems[i], batch->members.first + i))
            return true;
    return false;
}

static bool save(struct walk *walk, int which) {
    walk->copies[which].time = walk->at;
    return walk->backend->operations->exchange(walk->backend, &walk->copies[which].copy, false);
}

static void duplicate(struct walk *walk, int to, int from) {
    struct timed_copy *copies = walk->copies;
    memcpy(copies[to].copy.vector, copies[from].copy.vector, field_bytes(walk->system));
    copies[to].copy.state = copies[from].copy.state;
    copies[to].time = copies[from].time;
}

// Takes the back end from a copy to a time.
static enum outcome go(struct walk *walk, int from, double to) {
    struct timed_copy *base = &walk->copies[from];
    if (walk->at != base->time &&
        !walk->backend->operations->exchange(walk->backend, &base->copy, true))
        return FAILED;
    walk->at = to;
    return to > base->time
               ? walk->stepping->method->advance(walk->stepping, walk->backend, base->time, to)
               : REACHED;
}

// The copy from which a time is best reached.
static int base_for(const struct walk *walk, double t) {
    return walk->copies[KEPT].time <= t ? KEPT : ANCHOR;
}

// False if the copy shows a fault.
static bool measure(const struct walk *walk, int which, double values[INPUT_ROOM]) {
    const struct system *system = walk->system;
    const struct timed_copy *copy = &walk->copies[which];
    struct kernel_state state = copy->copy.state;
    struct member_state member = *walk->member;
    host_reduce(system, copy->copy.vector, &state, system->threads, walk->reductions);
    struct fault fault =
        diagnostics_compute(system, walk->reductions, copy->time, &member, walk->series, 1);
    for (int i = 0; i < walk->conditions.inputs; i++)
        values[i] = walk->series[input_series(system->model, i)];
    return fault.kind == FAULT_NONE;
}

// Only a nonlinear problem can change faster than its age and its formulas allow.
static bool has_leapt(const struct walk *walk, int from, int to) {
    const struct system *system = walk->system;
    struct bounds range = {walk->member->lowest, walk->member->highest};
    double change = 0;
    if (walk->stepping->method->is_exact || !functions_depend_on(system, OF_U))
        return false;
    for (int64_t i = 0; i < system->entries; i++) {
        double after = load_value(walk->copies[to].copy.vector, system->real_bytes, i);
        range = bounds_with(range, (struct bounds){after, after});
        change = greater(change, fabs(after - load_value(walk->copies[from].copy.vector,
                                                         system->real_bytes, i)));
    }
    return change > LARGEST_CHANGE * (range.high - range.low) + 1e-6 * fabs(range.high);
}

// A sample within an explicit step is taken on the side, so it changes no later step.
static enum outcome sample(struct walk *walk, double t, double values[INPUT_ROOM]) {
    const struct schedule *schedule = &walk->stepping->schedule;
    struct instant instant = schedule_locate(schedule, t);
    int base = base_for(walk, t);
    double whole = walk->stepping->method->is_exact || !instant.inside
                       ? t
                       : schedule->start + (double)instant.step * schedule->dt;
    enum outcome outcome = REACHED;
    walk->has_strayed = false;
    if (whole > walk->copies[base].time) {
        outcome = go(walk, base, whole);
        if (outcome > FAULTED || !save(walk, FRESH))
            return outcome > FAULTED ? outcome : FAILED;
        walk->has_strayed = has_leapt(walk, base, FRESH);
        struct timed_copy spare = walk->copies[KEPT];
        walk->copies[base = KEPT] = walk->copies[FRESH];
        walk->copies[FRESH] = spare;
    }
    if (t > walk->copies[base].time) {
        outcome = go(walk, base, t);
        base = FRESH;
        if (outcome > FAULTED || !save(walk, FRESH))
            return outcome > FAULTED ? outcome : FAILED;
        walk->at = NAN;
    }
    bool is_sound = measure(walk, base, values);
    walk->has_strayed |= !is_sound;
    return is_sound ? REACHED : FAULTED;
}

static struct enclosure enclose(const struct walk *walk, int which, double from, double to) {
    struct functions functions = system_functions(walk->system, NULL);
    struct box box = {{system_body(walk->system), {walk->member->lowest, walk->member->highest}},
                      {0}};
    box_move(&box, VARIABLE_T, from, to);
    return bound_function(&functions, which, &box).value;
}

// Whether a formula of t has a breakpoint or a pulse between two times.
static bool is_rough(const struct walk *walk, double from, double to) {
    struct bounds run = walk->system->time;
    for (int which = 0; which < FUNCTION_COUNT; which++) {
        double rough = walk->system->programs[which].variables & OF_T
                           ? enclose(walk, which, from, to).rough
                           : 0;
        if (rough == 0)
            continue;
        struct enclosure whole = enclose(walk, which, run.low, run.high);
        if (rough > ROUGHNESS * finite_or_zero(largest_size(&whole)))
            return true;
    }
    return false;
}

// The end of a window that should go from one time to another, or less far.
static double limit_window(const struct walk *walk, double from, double to) {
    struct functions functions = system_functions(walk->system, NULL);
    double age = from - walk->birth;
    double margin = 16 * rounding_margin(from, to);
    while (age > walk->shortest && is_rough(walk, from - age, from + margin))
        age /= 4;
    to = fmin(to, from + fmax(walk->shortest, WINDOW_PER_AGE * age));
    double least = fmin(to, from + (walk->stepping->method->is_exact ? 0 : walk->shortest));
    to = fmax(least, next_breakpoint(&functions, from, to));
    while (to - from > 4 * walk->shortest && is_rough(walk, from + margin, to - margin))
        to = from + 0.5 * (to - from);
    return to;
}

static void begin_search(struct walk *walk, struct root_search *search, double from, double to,
                         double end) {
    root_begin(search, from, limit_window(walk, from, to), end);
    walk->copies[KEPT].time = walk->copies[KEPT].time <= from ? walk->copies[KEPT].time : INFINITY;
}

// Sets the events of the interval, and lowers its end to the one that ends the run. An event may
// come just before the solution blows up, so a fault only shortens the window, as long as it can.
static enum outcome search_interval(struct walk *walk, struct bounds *time) {
    struct root_search search;
    begin_search(walk, &search, time->low, time->high, time->high);
    for (;;) {
        enum outcome outcome = sample(walk, root_next_time(&search), search.samples[search.count]);
        double width = search.to - search.from;
        if (outcome > FAULTED)
            return outcome;
        if (walk->has_strayed && width > walk->shortest * (outcome == FAULTED ? 1 : ROOT_SAMPLES)) {
            begin_search(walk, &search, search.sampled, search.sampled + width / 3, time->high);
            continue;
        }
        enum root_progress progress =
            outcome == FAULTED ? ROOT_NONE : root_add(&search, &walk->conditions);
        if (progress == ROOT_NONE)
            return REACHED;
        if (progress == ROOT_PASSED_WINDOW) {
            if (walk->copies[KEPT].time <= search.from)
                duplicate(walk, ANCHOR, KEPT);
            search.to = limit_window(walk, search.from,
                                     fmin(time->high, search.to + (search.to - search.from)));
        } else if (progress == ROOT_FOUND) {
            root_record(&search, &walk->conditions);
            walk->at = NAN;
            time->high = fmin(time->high, system_until(walk->system));
            if (search.from >= time->high || !has_pending_events(&walk->conditions))
                return REACHED;
            walk->birth = walk->system->model->symbols.uses_events ? search.from : walk->birth;
            begin_search(walk, &search, search.from, time->high, time->high);
        }
    }
}

// Takes a brief interval in one jump. False if an event may lie in it.
static bool passes_at_once(struct walk *walk, struct bounds time) {
    double ends[2][INPUT_ROOM];
    struct bounds ranges[INPUT_ROOM];
    if (!walk->stepping->method->is_exact || functions_depend_on(walk->system, OF_T) ||
        !(time.high - time.low < BRIEF_PART * (time.low - walk->system->time.low)) ||
        go(walk, ORIGIN, time.high) != REACHED || !save(walk, FRESH) ||
        !measure(walk, ORIGIN, ends[0]) || !measure(walk, FRESH, ends[1]))
        return false;
    double part = (time.high - time.low) / (time.low - walk->system->time.low);
    for (int i = 0; i < walk->conditions.inputs; i++) {
        ranges[i] = widened(bounds_between(ends[0][i], ends[1][i]), 0.25);
        double margin =
            BRIEF_MARGIN * pow(part / BRIEF_PART, 2) * fmax(-ranges[i].low, ranges[i].high);
        ranges[i] = (struct bounds){ranges[i].low - margin, ranges[i].high + margin};
    }
    return !may_hold(&walk->conditions, time, ranges);
}

static struct walk open_walk(const struct interval *interval, struct backend *alone,
                             const struct system *system, int64_t member, int worker) {
    const struct simulation *simulation = interval->simulation;
    const struct model *model = system->model;
    const struct stepping *stepping = &simulation->plan.stepping;
    struct walk walk = {stepping,
                        alone,
                        system,
                        member_state(&simulation->state, member),
                        .at = interval->time.low,
                        .birth = system->time.low};
    walk.conditions = (struct conditions){
        {.programs = system_conditions(system), .inputs.events = system->events},
        event_count(model),
        state_variable(model->field_count, 0) - VARIABLE_COUNT,
        input_count(model),
        system->time.low,
        member_events(&simulation->state, member),
        system->real_bytes == sizeof(float) ? SINGLE_ROOT_RESOLUTION : ROOT_RESOLUTION};
    walk.shortest =
        stepping->method->is_exact
            ? fmin(walk.member->stable_step, 1e-3 * schedule_longest_gap(&stepping->schedule))
            : stepping->schedule.dt;
    walk.shortest =
        fmax(walk.shortest, 64 * rounding_margin(interval->time.low, interval->time.high));
    char *work = simulation->work + (size_t)worker * simulation->work_bytes;
    for (int i = 0; i < COPIES; i++, work += in_doubles(field_bytes(system)))
        walk.copies[i] = (struct timed_copy){.copy.vector = work, .time = INFINITY};
    walk.reductions = (struct reductions *)work;
    walk.series = (double *)(work + reductions_bytes(&system->sampling));
    return walk;
}

// The search leaves no trace in the bits. Explicit steps go on from its last whole step, and a jump
// is taken from the start of the interval.
static enum outcome walk_member(void *context, struct backend *alone, const struct system *system,
                                int64_t member, int worker) {
    const struct interval *interval = context;
    struct bounds time = interval->time;
    struct walk walk = open_walk(interval, alone, system, member, worker);
    bool is_exact = walk.stepping->method->is_exact;
    if (walk.member->status != FAULT_NONE || system_until(system) < INFINITY)
        return REACHED;
    if (!is_pending(&interval->simulation->state, system, member))
        return time.high > time.low
                   ? walk.stepping->method->advance(walk.stepping, alone, time.low, time.high)
                   : REACHED;
    if (!save(&walk, is_exact ? ORIGIN : ANCHOR))
        return FAILED;
    if (passes_at_once(&walk, time))
        return REACHED;
    if (is_exact)
        duplicate(&walk, ANCHOR, ORIGIN);
    enum outcome outcome = search_interval(&walk, &time);
    if (outcome == REACHED)
        outcome = go(&walk, is_exact ? ORIGIN : base_for(&walk, time.high), time.high);
    return outcome == REACHED && system_until(system) < INFINITY ? FAULTED : outcome;
}

// The writer must first bring the members' states up to the last row.
enum outcome events_advance(struct simulation *simulation, const struct batch *batch,
                            struct bounds time) {
    writer_wait(&simulation->writer, simulation->writer.published);
    return simulation_visit(simulation, batch, walk_member, &(struct interval){simulation, time});
}
