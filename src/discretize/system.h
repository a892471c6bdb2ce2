// One member's discrete problem: a model with numbers in its slots, on a mesh, as a stencil with
// its coefficients. It holds no field and no time. Building one takes three calls:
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
#include "numerics/implicit/control.h"

struct system {
    struct arena arena; // Holds all that the system points to.
    int threads;        // For loops over its points.
    int real_bytes;     // Of the field.

    struct forest formulas;
    struct mesh mesh;
    struct boundary_condition *conditions; // As in the model.
    struct sampling sampling;
    struct stencil stencil;

    // NULL unless the problem is coupled. If it is, its "field" is the vector that
    // numerics/coupled/layout.h describes, and of the stencil only `points`, that vector's length,
    // is set.
    struct coupling *coupling;

    const struct model *model;
    struct program *definitions; // Of the model's series from `first_defined` on, the events too.
    const double *event_times;   // NULL until they are known.
    double until;                // The time of the event that ends the run, or infinity.

    struct program programs[FUNCTION_COUNT]; // Empty where there is no such function.
    struct program dirichlet_rates[2];       // dw/dt at a Dirichlet boundary.
    struct outline outline;
    struct narrow_cells narrow;
    struct bounds time; // Of the run.
    bool averages; // A conductance has the mean of the conductivity, and not its midpoint value.
    bool averages_start; // As in the model.
    bool is_steady;
    int registers;      // The most that any of the programs needs.
    uint64_t signature; // Systems that differ only in numbers share it, and a GPU kernel.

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
    bool averages;
    bool jumps;
};

// Set the arena and the threads first, and free the arena afterwards even on failure. `values` and
// `member` are as for model_bind().
bool system_bind(struct system *system, const struct model *model, const struct options *options,
                 const double *values, int64_t member);

// `largest_mass` is coefficients_largest_mass(), over all ranks if they share the domain.
bool system_finish(struct system *system, const struct system_settings *settings,
                   double largest_mass);

static inline struct functions system_functions(const struct system *system, double *scratch) {
    return (struct functions){system->programs, scratch, .narrow = &system->narrow};
}

static inline size_t field_bytes(const struct system *system) {
    return (size_t)system->stencil.points * (size_t)system->real_bytes;
}

static inline struct field_view field_view(const struct system *system, const void *field) {
    return (struct field_view){field, system->real_bytes, system->coefficients[ARRAY_MASS],
                               system->coefficients[ARRAY_MEAN_WEIGHT], 0};
}

static inline int local_count(const struct system *system) {
    return system->local ? system->local_count : 1;
}

static inline struct span local_span(const struct system *system, int index) {
    return system->local ? system->local[index] : (struct span){0, system->stencil.points};
}

// The body's range of x.
static inline struct bounds system_body(const struct system *system) {
    return (struct bounds){mesh_boundary(&system->mesh, LEFT), mesh_boundary(&system->mesh, RIGHT)};
}
