#include "discretize/operator/frames.h"

#include "formula/calculus.h"

static formula combine(const struct equations *equations, formula a, enum operation operation,
                       formula b) {
    return formula_binary(equations->forest, operation, a, b);
}

// Faces are numbered as the layers on their right are.
static formula face_position(const struct equations *equations, int face) {
    const struct system *system = equations->system;
    int mover = system->model->layers[face].mover;
    double start = mesh_face(&system->mesh, face);
    if (mover == NO_NAME)
        return equations_number(equations, start);
    formula position = equations_state(equations, mover);
    return system->states[mover].of == face
               ? position
               : combine(equations, position, OP_ADD,
                         equations_number(equations, start - system->states[mover].initial.value));
}

static formula face_velocity(const struct equations *equations, int face) {
    int mover = equations->system->model->layers[face].mover;
    return mover == NO_NAME ? NO_FORMULA : equations->system->states[mover].rate.formula;
}

// The line from one face's velocity to the other's.
static formula mesh_speed(const struct equations *equations, int layer, formula part) {
    formula left = face_velocity(equations, layer);
    formula right = face_velocity(equations, layer + 1);
    if (left == right)
        return left;
    formula rest = combine(equations, formula_constant(equations->forest, 1), OP_SUBTRACT, part);
    left = left ? combine(equations, left, OP_MULTIPLY, rest) : NO_FORMULA;
    right = right ? combine(equations, right, OP_MULTIPLY, part) : NO_FORMULA;
    return left && right ? combine(equations, left, OP_ADD, right) : left + right;
}

static struct frame frame_of(const struct equations *equations, int layer) {
    const struct mesh *mesh = &equations->system->mesh;
    const struct layer_definition *own = &equations->system->model->layers[layer];
    formula one = formula_constant(equations->forest, 1);
    formula start = formula_variable(equations->forest, VARIABLE_X);
    struct frame frame = {start, one, one, one, NO_FORMULA};
    if (own[0].mover == NO_NAME && own[1].mover == NO_NAME)
        return frame;

    formula per_thickness = equations_number(equations, 1 / mesh->layers[layer].thickness);
    formula depth =
        combine(equations, start, OP_SUBTRACT, equations_number(equations, mesh_face(mesh, layer)));
    formula left = face_position(equations, layer);
    if (own[0].mover != own[1].mover)
        frame.stretch = combine(
            equations, combine(equations, face_position(equations, layer + 1), OP_SUBTRACT, left),
            OP_MULTIPLY, per_thickness);
    frame.x =
        combine(equations, left, OP_ADD, combine(equations, depth, OP_MULTIPLY, frame.stretch));
    frame.speed =
        mesh_speed(equations, layer, combine(equations, depth, OP_MULTIPLY, per_thickness));
    formula widening =
        mesh_face(mesh, layer) == 0 ? frame.stretch : combine(equations, frame.x, OP_DIVIDE, start);
    for (int power = 0; power < (int)mesh->geometry; power++)
        frame.area = combine(equations, frame.area, OP_MULTIPLY, widening);
    frame.swell = combine(equations, frame.area, OP_MULTIPLY, frame.stretch);
    return frame;
}

bool frames_find(struct equations *equations, struct arena *arena) {
    int layers = equations->system->mesh.layer_count;
    struct frame *frames = arena_array(arena, (size_t)layers, sizeof *frames);
    for (int i = 0; frames && i < layers; i++)
        frames[i] = frame_of(equations, i);
    equations->frames = frames;
    return frames != NULL;
}

// A cell's mean area over that at its point. `scale` is the stretch over the point's x.
static formula mean_area(const struct equations *equations, formula scale) {
    enum geometry geometry = equations->system->mesh.geometry;
    formula slope =
        formula_scale(equations->forest, (double)geometry,
                      formula_input(equations->forest, profile_variable(0), OF_GRADIENT));
    if (geometry == SPHERE)
        slope =
            combine(equations, slope, OP_ADD,
                    combine(equations, scale, OP_MULTIPLY,
                            formula_input(equations->forest, profile_variable(1), OF_GRADIENT)));
    return combine(equations, formula_constant(equations->forest, 1), OP_ADD,
                   combine(equations, slope, OP_MULTIPLY, scale));
}

formula frame_cell_factor(const struct equations *equations, int layer) {
    const struct mesh *mesh = &equations->system->mesh;
    const struct frame frame = equations->frames[layer];
    if (!frame.speed || mesh->degree > 1 || mesh->geometry == SLAB || mesh_face(mesh, layer) == 0)
        return NO_FORMULA;
    formula at_start = combine(equations, formula_constant(equations->forest, 1), OP_DIVIDE,
                               formula_variable(equations->forest, VARIABLE_X));
    return combine(equations,
                   mean_area(equations, combine(equations, frame.stretch, OP_DIVIDE, frame.x)),
                   OP_DIVIDE, mean_area(equations, at_start));
}

formula frame_adopt(const struct equations *equations, const struct frame *frame, formula root) {
    if (!frame->speed)
        return root;
    formula images[VARIABLE_COUNT + 2 * MAX_FIELDS] = {[VARIABLE_X] = frame->x};
    for (int f = 0; f < equations->fields; f++) {
        int gradient = gradient_variable(equations->fields, f);
        images[gradient] =
            combine(equations, formula_input(equations->forest, gradient, OF_GRADIENT), OP_DIVIDE,
                    frame->stretch);
    }
    return formula_replace(equations->forest, root, images, sizeof images / sizeof *images);
}

formula frames_freeze(const struct equations *equations, formula root) {
    const struct state_definition *states = equations->system->states;
    if (!equations->op->moves)
        return root;
    formula images[VARIABLE_COUNT + MAX_OTHERS] = {NO_FORMULA};
    for (int k = 0; k < equations->states; k++)
        if (states[k].kind == STATE_POSITION || states[k].kind == STATE_VELOCITY)
            images[state_variable(equations->fields, k)] = equations_number(
                equations, states[k].kind == STATE_POSITION ? states[k].initial.value : 1);
    return formula_replace(equations->forest, root, images, sizeof images / sizeof *images);
}
