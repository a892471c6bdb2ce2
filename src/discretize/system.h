// One member's discrete problem: a model with numbers in its slots, on a mesh. For explicit steps
// and jumps it is a stencil with its coefficients, and for implicit steps an operator. It holds no
// field and no time. Building one takes three calls:
//
//     system_bind()          the mesh, the coefficient functions and the sampling; this is quick
//     coefficients_fill()    the arrays, in the user's units; the method can then be chosen
//     system_finish()        the arrays in the kernel's units and precision
//
// A sweep's member is built by the same code as a run of its own, and so equals that run.
#pragma once

#include "discretize/mesh.h"
#include "discretize/sampling.h"
#include "model/options.h"
#include "numerics/integrate/checkpoint.h"

struct system {
    struct arena arena; // Holds all that the system points to.
    // If it is set, the formulas' trees lie here instead. They are half of a small system, and
    // implicit steps need only the programs.
    struct arena *scratch;
    int threads;      // For loops over its points.
    bool is_implicit; // It is to have an operator.

    const struct model *model;
    struct forest formulas;
    struct mesh mesh;
    struct boundary_condition *conditions; // As in the model.
    struct state_definition *states;
    struct sampling sampling;
    struct program *definitions; // Of the model's series from `first_defined` on, the events too.
    struct series_reads *reads;  // These two are NULL unless those are many; see definitions.h.
    int *reading_order;
    const formula *copies;     // Of the model's formulas, by their numbers there.
    formula *measure_formulas; // Two for each measure.
    // The events' times as far as they are known, and otherwise infinity. The run keeps them.
    const double *events;
    struct narrow_cells narrow;
    struct bounds time;                  // Of the run.
    const struct schedule *own_schedule; // NULL unless the members' times vary.
    bool averages_start;                 // As in the model.
    bool is_steady, is_periodic;
    int registers;      // The most that any of the programs needs.
    uint64_t signature; // Systems that differ only in numbers share it, and a GPU kernel.

    // A member's *vector* is what a back end advances: w at each point, or an operator's
    // checkpoint.
    int64_t entries;
    int real_bytes;

    // The operator, or NULL; see discretize/operator.
    const struct discrete_operator *op;
    struct assembly *assembly;
    struct member *member;

    // The rest is for the stencil. A coupled problem has none.
    struct stencil stencil;
    struct program programs[FUNCTION_COUNT]; // Empty where there is no such function.
    struct program dirichlet_rates[2];       // dw/dt at a Dirichlet boundary.

    // All points, unless subdomain.h has narrowed them:
    struct span owned;  // The points whose values and faults count here.
    struct span *local; // The points that have values here; NULL for all.
    int local_count;

    double *coefficients[ARRAY_COUNT];      // NULL where the variant needs none.
    const void *kernel_arrays[ARRAY_COUNT]; // The same, in the kernel's precision.
    int kernel_bytes;
    double flow_unit; // A conductance or a source, times this, is in the user's units.
    double unit_step; // The time that dt_over_mass is for.
};

// What the method and the file ask of every member.
struct system_settings {
    double unit_step;
    int variant; // Flags to add.
    int kernel_bytes;
    bool stores_w;
    bool jumps;
};

// Set the arena, the threads and `is_implicit` first, and free the arena afterwards even on
// failure. `values` and `member` are as for model_bind().
bool system_bind(struct system *system, const struct model *model, const struct options *options,
                 const double *values, int64_t member);

// `largest_mass` is coefficients_largest_mass(), over all ranks if they share the domain.
bool system_finish(struct system *system, const struct system_settings *settings,
                   double largest_mass);

static inline struct functions system_functions(const struct system *system, double *scratch) {
    return (struct functions){
        system->programs, scratch, &system->narrow, {.events = system->events}};
}

// The program of each event's condition.
static inline const struct program *system_conditions(const struct system *system) {
    return system->definitions + (system->model->first_event - system->model->first_defined);
}

// The time of the event that ends the run, or infinity.
static inline double system_until(const struct system *system) {
    return system->events && system->model->until != NO_NAME ? system->events[system->model->until]
                                                             : INFINITY;
}

static inline const struct schedule *system_schedule(const struct system *system,
                                                     const struct schedule *common) {
    return system->own_schedule ? system->own_schedule : common;
}

// Gives the run's control the member's own times, if it has any. The run's step then says nothing
// of how stiff the member's is.
static inline void fit_control_to(const struct system *system, struct step_control *control) {
    if (!system->own_schedule)
        return;
    control->start = system->own_schedule->start;
    control->end = system->own_schedule->end;
    control->dt = system->own_schedule->dt;
    control->mild = false;
}

// The angular frequency of a periodic run.
static inline double system_frequency(const struct system *system) {
    return 2 * M_PI / (system->time.high - system->time.low);
}

static inline size_t field_bytes(const struct system *system) {
    return (size_t)system->entries * (size_t)system->real_bytes;
}

static inline struct field_view field_view(const struct system *system, const void *field) {
    return (struct field_view){field,
                               system->real_bytes,
                               system->coefficients[ARRAY_MASS],
                               system->coefficients[ARRAY_MEAN_WEIGHT],
                               0,
                               system->sampling.contents.has_roughness};
}

static inline int local_count(const struct system *system) {
    return system->local ? system->local_count : 1;
}

static inline struct span local_span(const struct system *system, int index) {
    return system->local ? system->local[index] : (struct span){0, system->mesh.points};
}

// The body's range of x.
static inline struct bounds system_body(const struct system *system) {
    return (struct bounds){mesh_boundary(&system->mesh, LEFT), mesh_boundary(&system->mesh, RIGHT)};
}
