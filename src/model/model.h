// The problem that a config states. Each field u obeys
//
//     d(storage)/dt = -x^-m d/dx ( x^m J ) + source,    J = flux + velocity u - conductivity du/dx
//
// with m = 0, 1 or 2 for a slab, a cylinder or a sphere, on layers between two boundary conditions.
// With no storage the left side is capacity du/dt. Each state s, which is one number, obeys
// ds/dt = rate, or else an equation.
//
// A model never changes once it is read, so every thread may use it. Its formulas have a slot
// wherever they name a parameter. discretize/system.h fills the slots, and checks the values that
// result.
#pragma once

#include <string.h>

#include "formula/enclosure.h"
#include "formula/parse.h"
#include "model/fit.h"
#include "model/sweep.h"
#include "numerics/geometry.h"
#include "numerics/series.h"
#include "numerics/stencil.h"

extern const char *const GEOMETRY_NAMES[]; // Ends in NULL.

extern const char *const SERIES_NAMES[SERIES_PROBES]; // Those of u.

enum { MAX_LAYERS = 1000, MAX_POSITIONS = 50000, MAX_ELEMENTS = 4096 };

// One field's properties in one layer. Only the capacity and the source are always present.
struct material {
    struct quantity conductivity, capacity, source, initial, velocity;
    struct quantity storage, flux;
    struct quantity latent_heat, melting[2];
    struct quantity partition, potential, resistance;
    struct quantity front[2]; // u on each side of the layer's left face, if that is a front.
};

// A list of keys that ends with NULL.
struct key_list {
    const struct quantity *keys[12];
};

// A material's keys that may be formulas of x, of t or of the unknowns.
static inline struct key_list material_formulas(const struct material *own) {
    return (struct key_list){{&own->initial, &own->conductivity, &own->capacity, &own->storage,
                              &own->source, &own->velocity, &own->flux, &own->partition,
                              &own->potential, &own->front[LEFT], &own->front[RIGHT], NULL}};
}

static inline bool material_is_mobile(const struct material *material) {
    return material->conductivity.formula || material->velocity.formula || material->flux.formula;
}

// Where a layer's points lie, as parts of its thickness that rise from 0 to 1. If the layer has
// more points, they lie evenly between these.
struct positions {
    const double *parts;
    int64_t count; // 0 for none.
};

struct layer_grid {
    int64_t intervals;
    struct positions positions;
    int degree;          // 0 counts as 1. All layers have the same.
    int64_t per_element; // With a higher degree, the intervals that an element spans.
};

// A body that is not made of layers has one, with no name.
struct layer_definition {
    const char *name;
    struct quantity thickness, points, dx; // Two are present, or else the thickness.
    struct quantity grading;
    int64_t per_element; // As in struct layer_grid; 0 for the degree.
    struct positions positions;
    struct material *materials; // For each field.
    // The state that has the position of its left face, or NO_NAME if that stays. Faces at fixed
    // distances from each other share one.
    int mover;
};

// Whether diff1d chooses the layer's grid.
static inline bool layer_is_chosen(const struct layer_definition *layer) {
    return !layer->points.formula && !layer->dx.formula && layer->positions.count == 0;
}

// Dirichlet with `value`, while `held` is true if that is present. Otherwise the flux into the body
// is flux + h * (ambient - u), or with `outflow` what the velocity carries.
struct boundary_condition {
    struct quantity value, flux, h, ambient, held, outflow;
    struct quantity partition; // Of the outside.
};

// Its keys that may be formulas of t or of the unknowns.
static inline struct key_list condition_formulas(const struct boundary_condition *own) {
    return (struct key_list){
        {&own->value, &own->flux, &own->h, &own->ambient, &own->held, &own->partition, NULL}};
}

// One of its keys, or NULL if the end is closed.
static inline const struct quantity *condition_key(const struct boundary_condition *condition) {
    const struct quantity *keys[] = {&condition->value, &condition->flux, &condition->h,
                                     &condition->outflow};
    for (int i = 0; i < 4; i++)
        if (keys[i]->formula)
            return keys[i];
    return NULL;
}

struct field_definition {
    const char *name;
    const char *origin;  // Where it is declared, for messages.
    const char *unit;    // May be NULL.
    const char *dataset; // In the initial file; NULL if formulas give its start.
    const double *start; // Numbers that a program gave in place of that dataset, or NULL.
    int64_t start_count;
    bool is_mobile; // In some layer.
};

struct state_definition {
    const char *name;              // NULL for one that the result does not show.
    struct quantity initial, rate; // An algebraic state has its equation as the rate.
    enum state_kind kind;
    // What it belongs to. For a position that is a face, which is numbered as the layer on its
    // right is. For a velocity it is that position, and otherwise the place of a watched series.
    int of;
};

struct series_definition {
    const char *name; // NULL if the model has no such series.
    const char *unit;
    struct quantity definition; // Absent if the solver measures it. An event's is its condition.
};

// Each front has a probe with no name, which moves with it.
struct probe_definition {
    const char *name;
    struct quantity x;
    int front; // The layer on its right; 0 for a probe of the config.
};

struct model {
    struct forest formulas;
    struct parameter *parameters; // By slot. The swept or the fitted ones come first, in order.
    struct names parameter_names;
    struct sweep sweep;
    struct fit_definition fit;

    enum geometry geometry;
    bool periodic;
    struct quantity origin;
    struct layer_definition *layers; // One more has only the mover of the right end.
    bool moves;                      // Some face does.
    int layer_count;
    int degree; // 0 if the config leaves it open.
    struct probe_definition *probes;
    int probe_count, named_probe_count; // Those of the config come first.

    struct field_definition fields[MAX_FIELDS]; // u comes first, if it is one.
    struct state_definition states[MAX_STATES];
    int field_count, state_count;
    struct boundary_condition *conditions; // Left and right, for each field in turn.

    // First those of numerics/series.h, with the measures, and then those that formulas define. The
    // last of these are the results, which count only at the end of the run. The events come after
    // them: each is a series that has one value for all times.
    struct series_definition *series;
    int first_defined, first_result, first_event, series_count;
    int until; // The event that ends the run, or NO_NAME.
    // Each stage is a defined series, from `first_stage` on. Those of stage_time and cycle follow.
    int first_stage, stage_count;
    // The members of a sweep differ in their span of time. Each then has its own schedule, with as
    // many rows, and a series after the stages' has its times.
    bool times_vary;
    int64_t cycles; // After which the run ends; 0 for no limit.
    struct symbols symbols;
    const char *initial_file; // May be NULL.
    bool has_stored_start; // Some field starts from that file or from given numbers, on one grid.
    bool averages_start;   // Each point takes the mean of the start and of the capacity.

    // The first key or section that goes beyond the diffusion of one field u, or NULL. With one,
    // the problem is *coupled*, and needs implicit steps.
    const char *coupling;
};

// The tables and swept values that a result file keeps, for use in place of the original inputs.
struct saved_inputs {
    struct forest tables;
    struct sweep sweep;
};

// The key or section that calls for implicit steps, or NULL. `grids` is as in struct options.
static inline const char *implicit_reason(const struct model *model,
                                          const struct layer_grid *grids) {
    bool has_elements = (grids ? grids->degree : model->degree) > 1;
    return model->coupling ? model->coupling : (has_elements ? "grid.degree" : NULL);
}

static inline bool model_is_sweep(const struct model *model) {
    return model->sweep.members > 0;
}

static inline int field_series(const struct model *model, int field, int series) {
    return field * series_per_field(model->probe_count) + series;
}

static inline int event_count(const struct model *model) {
    return model->series_count - model->first_event;
}

// The variable that a field is in the config's formulas.
static inline int own_variable(const struct model *model, int field) {
    return strcmp(model->fields[field].name, "u") == 0 ? VARIABLE_U : field_variable(field);
}

// For messages. The states follow the fields.
static inline const char *unknown_name(const struct model *model, int unknown) {
    if (unknown < model->field_count)
        return model->fields[unknown].name;
    const struct state_definition *state = &model->states[unknown - model->field_count];
    if (state->kind == STATE_SERIES)
        return model->series[model->symbols.watched[state->of]].name;
    return state->name ? state->name : "the moving face";
}

// Those of [events].
static inline int named_event_count(const struct model *model) {
    return model->symbols.protocol;
}

// The protocol's slots follow the named events among the series.
static inline int first_protocol_slot(const struct model *model) {
    return model->first_event + named_event_count(model);
}

// The series of stage_time and of cycle, counted from the end of the stages' own.
enum { SERIES_STAGE_TIME, SERIES_CYCLE, STAGE_SERIES };

static inline int stage_series_number(const struct model *model, int which) {
    return model->first_stage + model->stage_count + which;
}

static inline bool end_moves(const struct model *model, int side) {
    return model->layers[side == LEFT ? 0 : model->layer_count].mover != NO_NAME;
}

// It has a name only if the members' times differ.
static inline int member_time_series(const struct model *model) {
    return stage_series_number(model, model->stage_count > 0 ? STAGE_SERIES : 0);
}

// The first of the series that a fit's data sets define.
static inline int first_data_series(const struct model *model) {
    return member_time_series(model) + 1;
}

// The number of cycles for which a result has the stages' ends.
static inline int64_t recorded_cycles(const struct model *model) {
    enum { USUAL_CYCLES = 1000 };
    return model->stage_count == 0 ? 0 : (model->cycles > 0 ? model->cycles : USUAL_CYCLES);
}

// The first key of the equations that depends on t and that `test` accepts, or NULL. With no test
// any will do.
typedef bool key_test(void *context, const struct quantity *key);
const struct quantity *model_find_forcing(const struct model *model, key_test *test, void *context);

// Fills in the events' times, and the protocol's numbers, as they are at the start.
void model_first_events(const struct model *model, double start, double *times);

// Opens `forest` with all the model's formulas in it, as formula_bind() gives them. `values` may be
// NULL, or give a number for each parameter; where it is NaN, the parameter has its definition, or
// if it is swept the value for `member`. `event_times` is NULL if the run is to find them.
struct binding_values {
    const double *values;
    int64_t member;
    const double *event_times;
    double time;
    bool shares;                 // As forest_share() does.
    struct arena *program_arena; // As in struct forest; NULL for the forest's own.
};
const formula *model_bind(const struct model *model, struct binding_values given,
                          struct forest *forest, struct arena *arena);

// Gives a formula its states and series, from one value for each series, `pitch` apart. `others`
// needs room for MAX_OTHERS.
enum { MAX_OTHERS = 2 * MAX_FIELDS + MAX_STATES + MAX_WATCHED };
void model_show_series(const struct model *model, const double *series, int64_t pitch,
                       struct variation *others);

static inline int first_measure(const struct model *model) {
    return field_series(model, model->field_count, model->state_count);
}

static inline bool quantity_is_measure(const struct model *model, int quantity) {
    return quantity >= first_measure(model) && quantity < model->first_defined;
}

static inline bool quantity_is_result(const struct model *model, int quantity) {
    return quantity >= model->first_result && quantity < model->first_event;
}

// The stages' own series are counts, and member_time is no outcome.
static inline bool series_has_derivatives(const struct model *model, int series) {
    return series != SERIES_STEPS && model->series[series].name &&
           (series < model->first_stage || series >= model->first_result);
}

static inline bool model_has_tallies(const struct model *model) {
    for (int m = 0; m < model->symbols.measure_count; m++)
        if (is_over_time(model->symbols.measures[m].kind))
            return true;
    return false;
}

// The states and the watched series are consecutive variables. This is the series that gives one.
static inline int input_series(const struct model *model, int input) {
    if (input < model->state_count)
        return field_series(model, model->field_count, input);
    int watched = model->symbols.watched[input - model->state_count];
    return watched >= 0 ? watched : first_measure(model) - 1 - watched;
}

static inline int input_count(const struct model *model) {
    return model->state_count + model->symbols.watched_count;
}

static inline struct variation *model_inputs(const struct model *model, struct variation *others) {
    return others + state_variable(model->field_count, 0) - VARIABLE_COUNT;
}

static inline bool model_chooses_grid(const struct model *model) {
    for (int i = 0; i < model->layer_count; i++)
        if (layer_is_chosen(&model->layers[i]))
            return true;
    return false;
}

// A single run has one member.
static inline int64_t model_members(const struct model *model) {
    return max64(1, model->sweep.members);
}

// The tests of a number's value. Each returns false if it refuses. An absent quantity passes.
bool quantity_is_finite(const struct quantity *quantity, struct error *error);
bool quantity_is_positive(const struct quantity *quantity, struct error *error);
bool quantity_is_not_negative(const struct quantity *quantity, struct error *error);
// Refuses all but a whole number from `smallest` up, and then returns `smallest`. 0 if absent.
int64_t quantity_count(const struct quantity *quantity, int64_t smallest, struct error *error);

// Refuses with "ORIGIN = TEXT: " and the rest, and returns false.
bool refuse_quantity(struct error *error, const struct quantity *quantity, const char *format, ...)
    PRINTF_LIKE(3);

// Whether `points` points, `dx` apart, span the length. A periodic domain has one interval more.
static inline bool extent_agrees(double points, double dx, double length, bool periodic) {
    return fabs((round(points) - !periodic) * dx - length) <= 1e-9 * fabs(length);
}

// A *quantity* is a series, by its number, or a field. The fields follow the series.
static inline int quantity_total(const struct model *model) {
    return model->series_count + model->field_count;
}

static inline const char *quantity_name(const struct model *model, int quantity) {
    return quantity < model->series_count ? model->series[quantity].name
                                          : model->fields[quantity - model->series_count].name;
}

// A series' number within its field's block; -1 for any other quantity.
static inline int quantity_kind(const struct model *model, int quantity) {
    int each = series_per_field(model->probe_count);
    return quantity < model->field_count * each ? quantity % each : -1;
}
