#include "accuracy/grading.h"

#include "accuracy/pinning.h"
#include "accuracy/sizing.h"
#include "accuracy/tracking.h"
#include "base/parallel.h"

// A comparison run on the graded grid may cost this part of the limit, since finer ones must
// follow.
static const double GRADED_SHARE = 0.06;

// Grading may take so many seconds before elements are given up for their cost, whatever the limit.
static const double LEAST_PATIENCE = 0.25;

// A grid is kept unless the next would somewhere be finer by more than this factor. With elements
// that is a factor of 4 in the error.
static const double SETTLED_INTERVALS = 1.6, SETTLED_ELEMENTS = 1.26;

// The members that are solved are extreme in each parameter, but a feature's place may depend on
// several. So it may lie beyond theirs by this part of their spread.
static const double BEYOND_MEMBERS = 0.2;

// A cell may be wider than its neighbour by about this part. An element can follow far more change.
static const double INTERVAL_GROWTH = 0.2, ELEMENT_GROWTH = 0.8;

// For the steps of a comparison run that need only show where the fields bend.
static const double SKETCHING_TOLERANCE = 3e-3;

enum { FEWEST_INTERVALS = 16, FEWEST_ELEMENTS = 4, MOST_GRADED_INTERVALS = 600 };
enum { SAMPLED_ROWS = 32, MOST_PASSES = 9 };

struct grader {
    struct grid_request *request;
    struct step_options step_options;
    struct record *solutions;
    const struct mesh *mesh;
    struct spacing_constraints *constraints; // For each layer.
    bool is_pinned;                          // A front may have been, in the last pass.
};

struct solving {
    struct problem *problems;
    struct record *solutions;
    struct comparison_run runs[MOST_PICKED];
    bool solved[MOST_PICKED];
};

static void solve_some(void *context, struct span problems) {
    struct solving *solving = context;
    for (int64_t i = problems.first; i < problems.end; i++) {
        record_free(&solving->solutions[i]);
        solving->solved[i] =
            comparison_solve(&solving->runs[i], &solving->problems[i], &solving->solutions[i]);
    }
}

bool request_solve(struct grid_request *request, struct record *solutions) {
    struct solving solving;
    solving.problems = request->problems;
    solving.solutions = solutions;
    for (int i = 0; i < request->count; i++)
        solving.runs[i] = request->comparison;
    parallel_for((int)min64(request->threads, request->count), (struct span){0, request->count}, 1,
                 solve_some, &solving);
    int shown = 0;
    for (int i = 1; i < request->count && solving.solved[shown]; i++)
        shown = !solving.solved[i] || solving.runs[i].cost > solving.runs[shown].cost ? i : shown;
    request->comparison = solving.runs[shown];
    return solving.solved[shown];
}

// The narrowest features of one quantity in one member: where they lie, and how wide they are.
struct narrowest {
    struct bounds extent;
    double width;
    bool has_discontinuity; // Among all the quantity's features.
};

static struct narrowest narrowest_of(const struct problem *problem, const char *origin, int layer) {
    struct narrowest all = {.extent = {INFINITY, -INFINITY}, .width = INFINITY};
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < problem->features.count; i++) {
            const struct feature *feature = &problem->features.list[i];
            if (feature->layer != &problem->system.mesh.layers[layer] ||
                feature->quantity->origin != origin)
                continue;
            all.width = fmin(all.width, feature->width);
            all.has_discontinuity |= is_discontinuity(feature);
            if (pass == 1 && feature->width <= 2 * all.width)
                all.extent = bounds_with(all.extent, feature->extent);
        }
    const struct layer *own = &problem->system.mesh.layers[layer];
    all.extent = (struct bounds){(all.extent.low - own->left) / own->thickness,
                                 (all.extent.high - own->left) / own->thickness};
    all.width /= own->thickness;
    return all;
}

// A feature whose place depends on a swept parameter lies elsewhere in the members that are not
// solved here. So the finest spacing holds wherever it may be. Returns whether it is a
// discontinuity.
static bool cover_other_members(const struct grader *grader, const char *origin, int layer) {
    const struct grid_request *request = grader->request;
    struct narrowest all = {.extent = {INFINITY, -INFINITY}, .width = INFINITY};
    struct bounds middles = all.extent;
    for (int i = 0; i < request->count; i++) {
        struct narrowest own = narrowest_of(&request->problems[i], origin, layer);
        double middle = 0.5 * (own.extent.low + own.extent.high);
        if (own.width == INFINITY)
            continue;
        all =
            (struct narrowest){.extent = bounds_with(all.extent, own.extent),
                               .width = fmin(all.width, own.width),
                               .has_discontinuity = all.has_discontinuity || own.has_discontinuity};
        middles = bounds_with(middles, (struct bounds){middle, middle});
    }
    if (!(middles.high - middles.low > (all.has_discontinuity ? 1e-12 : 2 * all.width)))
        return false;
    struct spacing_constraints *constraints = &grader->constraints[layer];
    double beyond = BEYOND_MEMBERS * (middles.high - middles.low);
    struct spacing_constraint covering = {
        {all.extent.low - beyond, all.extent.high + beyond}, all.width, NO_PIN};
    for (size_t i = 0; !all.has_discontinuity && i < constraints->count; i++)
        if (constraints->list[i].extent.high > all.extent.low &&
            constraints->list[i].extent.low < all.extent.high)
            covering.spacing = fmin(covering.spacing, constraints->list[i].spacing);
    constraints_add(constraints, covering, request->arena);
    return all.has_discontinuity;
}

// Gathers the constraints of all the problems, with those of their solutions if they have any.
// Returns whether a discontinuity has no one place.
static bool size_layer(const struct grader *grader, int number) {
    // A step across a finer cell would move a face by only a few units of its last digit.
    static const double FINEST_IF_MOVING = 1e-7;
    const struct grid_request *request = grader->request;
    const struct layer *layer = &grader->mesh->layers[number];
    struct bounds body = system_body(&request->problems->system);
    bool has_elements = request->degree > 1;
    struct spacing_constraints *constraints = &grader->constraints[number];
    arena_release(request->arena, constraints->list);
    *constraints = (struct spacing_constraints){
        .finest = fmax(1e-10 * fmax(1, fmax(fabs(body.low), fabs(body.high)) / layer->thickness),
                       grader->mesh->moves ? FINEST_IF_MOVING : 0),
        .coarsest =
            fmin(has_elements ? 1 : 0.25, (body.high - body.low) / layer->thickness /
                                              (has_elements ? FEWEST_ELEMENTS : FEWEST_INTERVALS)),
        .growth = has_elements ? ELEMENT_GROWTH : INTERVAL_GROWTH};
    for (int i = 0; i < request->count; i++) {
        const struct layer_sizing sizing = {request, &request->problems[i], number, constraints};
        size_from_formulas(&sizing);
        if (grader->solutions[i].rows > 0)
            size_from_solution(&sizing, &grader->solutions[i]);
    }
    bool moves = false;
    for (int f = 0; request->count > 1 && f < grader->mesh->field_count; f++) {
        const struct key_list list = material_formulas(&layer->materials[f]);
        for (const struct quantity *const *key = list.keys; *key; key++)
            moves |= (*key)->swept && cover_other_members(grader, (*key)->origin, number);
    }
    return moves;
}

// With each spacing times a factor. Returns the number of cells.
static int64_t lay_out(const struct grader *grader, double factor, struct layer_grid *grids) {
    const struct grid_request *request = grader->request;
    int64_t cells = 0;
    for (int i = 0; i < grader->mesh->layer_count; i++) {
        grids[i] = (struct layer_grid){grader->mesh->layers[i].intervals, .degree = request->degree,
                                       .per_element = request->degree};
        if (request_covers(request, i) &&
            spacing_lay_out(&grader->constraints[i], factor, &grids[i].positions, request->arena))
            grids[i].intervals = (grids[i].positions.count - 1) * request->degree;
        cells += grids[i].intervals / request->degree;
    }
    return cells;
}

// The CPU takes as long for a few elements as for one in each of its segments.
static int64_t room_for(const struct grader *grader, int64_t elements) {
    return divide_up(elements + grader->mesh->periodic, CPU_SEGMENTS) * CPU_SEGMENTS -
           grader->mesh->periodic;
}

// The spare elements make the grid finer.
static int64_t lay_out_full(const struct grader *grader, double factor, struct layer_grid *grids) {
    int64_t cells = lay_out(grader, factor, grids);
    int64_t room = room_for(grader, cells);
    if (grader->request->degree == 1 || cells == room)
        return cells;
    int64_t more = lay_out(grader, factor * (double)cells / (double)room, grids);
    return more <= room ? more : lay_out(grader, factor, grids);
}

// The fields' bends say little of how accurate the series are. So if only those are kept, a thrifty
// request begins a level lower, with half of the elements. It saves them by letting them grow
// faster, since the narrowest matter most.
static bool halves_elements(const struct grid_request *request) {
    return request->is_thrifty && request->degree > 1 &&
           !request->problems->config.options.output.stores_field;
}

static void lay_out_half(const struct grader *grader, struct layer_grid *grids) {
    static const double WIDENING = 1.1;
    enum { MOST_TRIES = 12 };
    int64_t cells = lay_out_full(grader, 1, grids);
    int64_t room = room_for(grader, cells / 2);
    for (int i = 0; room < cells && i < grader->mesh->layer_count; i++)
        grader->constraints[i].growth = 2 * ELEMENT_GROWTH;
    for (int tries = 0; cells > room && tries < MOST_TRIES; tries++)
        cells = lay_out(grader, pow(WIDENING, tries), grids);
}

// Solves each problem on the grids, and looks for the features that its solution moves about.
static bool solve_all_on(struct grader *grader, const struct layer_grid *grids, bool *has_front) {
    struct grid_request *request = grader->request;
    request->comparison =
        (struct comparison_run){grids,
                                grader->step_options,
                                (int)divide_up(SAMPLED_ROWS, request->problems->row_count - 1),
                                true,
                                .averages_start = request->replaces_given,
                                .limit = request->last_limit};
    bool solved = request_solve(request, grader->solutions);
    grader->is_pinned = false;
    for (int i = 0; solved && i < request->count; i++) {
        solved = tracking_follow(&request->problems[i], &grader->solutions[i]);
        *has_front |= request->problems[i].has_front;
        grader->is_pinned |= pinning_find(&request->problems[i], &grader->solutions[i]);
    }
    return solved;
}

// Whether the next grid is not worth another pass. At a sharp front the steps grow with the points,
// so the cost grows as their square.
static bool is_settled(const struct grader *grader, const struct layer_grid *grids, double growth,
                       bool steps_grow) {
    static const double WASTEFUL = 0.6; // With fewer cells by this factor, a pass pays for itself.
    const struct grid_request *request = grader->request;
    double excess = 0;
    for (int i = 0; i < grader->mesh->layer_count; i++)
        if (request_covers(request, i))
            excess = fmax(excess, spacing_excess(&grader->constraints[i], grids[i].positions));
    if (request->degree > 1)
        return excess < (request->problems->spent > request->limit / 2 ? SETTLED_INTERVALS
                                                                       : SETTLED_ELEMENTS) &&
               (growth > WASTEFUL || grids->intervals <= 100);
    return excess < SETTLED_INTERVALS ||
           (!grader->is_pinned && growth > 1.2 &&
            request->comparison.cost * pow(growth, 1 + steps_grow) > GRADED_SHARE * request->limit);
}

enum grading_outcome grading_find(struct grid_request *request, struct step_options step_options,
                                  bool may_give_up, struct layer_grid *grids,
                                  struct record *solutions) {
    const struct mesh *mesh = &request->problems->system.mesh;
    size_t layers = (size_t)mesh->layer_count;
    struct grader grader = {
        request, halves_elements(request) ? chosen_steps(SKETCHING_TOLERANCE) : step_options,
        solutions, mesh,
        .constraints = arena_array(request->arena, layers, sizeof *grader.constraints)};
    struct layer_grid *next = arena_array(request->arena, layers, sizeof *next);
    int64_t most = request->degree > 1 ? MOST_GRADED_ELEMENTS : MOST_GRADED_INTERVALS;
    int64_t cells = 0;
    double steps = INFINITY;
    bool has_front = false;
    for (int pass = 0; pass < MOST_PASSES && !failed(request->arena->error); pass++) {
        for (int i = 0; i < mesh->layer_count; i++)
            has_front |= request_covers(request, i) && size_layer(&grader, i);
        int64_t wanted =
            lay_out_full(&grader, pass > 0 && request->degree > 1 ? 1 / SETTLED_ELEMENTS : 1, next);
        if (may_give_up && (has_front || wanted > most))
            return NEEDS_DEGREE_1;
        if (pass > 0 && ((cells > most && wanted > cells) ||
                         is_settled(&grader, grids, (double)wanted / (double)cells,
                                    request->comparison.steps > 1.5 * steps)))
            break;
        // Elements that keep finding more to resolve are following a front.
        double patience = fmax(request->limit, LEAST_PATIENCE);
        if (may_give_up && pass > 1 &&
            (request->problems->spent > patience ||
             request->comparison.cost * (double)wanted > 2 * patience * (double)cells))
            return NEEDS_DEGREE_1;
        steps = pass > 0 ? request->comparison.steps : steps;
        cells = wanted;
        for (size_t i = 0; i < layers; i++)
            grids[i] = next[i];
        if (failed(request->arena->error) || !solve_all_on(&grader, grids, &has_front))
            return NOT_SOLVED;
    }
    if (halves_elements(request) && !failed(request->arena->error)) {
        lay_out_half(&grader, grids);
        grader.step_options = step_options;
        if (failed(request->arena->error) || !solve_all_on(&grader, grids, &has_front))
            return NOT_SOLVED;
    }
    for (int i = 0; i < request->count; i++)
        record_drop_stops(&solutions[i], &request->problems[i]);
    return failed(request->arena->error) ? NOT_SOLVED : GRADED;
}
