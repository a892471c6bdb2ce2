#include "formula/switches.h"

struct bounds {
    double low, high;
};

static const struct bounds UNBOUNDED = {-INFINITY, INFINITY};

static struct bounds include(struct bounds bounds, double value) {
    return (struct bounds){fmin(bounds.low, value), fmax(bounds.high, value)};
}

// Right wherever the operation is monotonic in each operand.
static struct bounds corners(enum operation operation, struct bounds a, struct bounds b) {
    struct bounds bounds = {NAN, NAN};
    for (int corner = 0; corner < 4; corner++)
        bounds = include(bounds, operate(operation, corner & 1 ? a.high : a.low,
                                         corner & 2 ? b.high : b.low, 0));
    return bounds;
}

static bool straddles_zero(struct bounds a) {
    return a.low < 0 && a.high > 0;
}

static bool passes(struct bounds a, double phase, double period) {
    return floor((a.low - phase) / period) != floor((a.high - phase) / period);
}

// Only for a span in which may_peak() found nothing, so that all else is monotonic.
static struct bounds smooth_bounds(enum operation operation, struct bounds a, struct bounds b) {
    bool has_pole = (operation == OP_TAN && passes(a, M_PI_2, M_PI)) ||
                    (operation == OP_DIVIDE && straddles_zero(b));
    return has_pole ? UNBOUNDED : corners(operation, a, b);
}

// The row's number counted on through repeats; -1 before a table that holds.
static double table_place(const struct program *program, struct lookup table, double at) {
    const double *arguments = program->tables + table.offset;
    double period = arguments[table.rows - 1] - arguments[0];
    double turn = table.repeats ? floor((at - arguments[0]) / period) : 0;
    if (table.repeats)
        at = arguments[0] + floored_remainder(at - arguments[0], period);
    return at < arguments[0]
               ? -1
               : turn * (double)table.rows + (double)lookup_row(arguments, table.rows, at);
}

// Where smooth pulses have their centres and smooth steps their edges: exp(-t^2), 1 / cosh(t),
// sin(t)^100, tanh(t).
static bool may_peak(enum operation operation, struct bounds a, struct bounds b) {
    switch (operation) {
    case OP_MULTIPLY:
        return a.low < a.high && b.low < b.high && (straddles_zero(a) || straddles_zero(b));
    case OP_SIN:
    case OP_COS:
        return passes(a, operation == OP_SIN ? M_PI_2 : 0, M_PI);
    case OP_COSH:
    case OP_TANH:
    case OP_ERF:
    case OP_ERFC:
        return straddles_zero(a);
    default:
        return false;
    }
}

static bool may_switch(const struct program *program, const struct instruction *instruction,
                       struct bounds a, struct bounds b) {
    enum operation operation = instruction->node.operation;
    struct bounds range = {0, 0};
    switch (operation) {
    case OP_TABLE:
    case OP_TABLE_SLOPE:
        return table_place(program, instruction->lookup, a.low) <
               table_place(program, instruction->lookup, a.high);
    case OP_ABS:
        return straddles_zero(a);
    case OP_MIN:
    case OP_MAX:
        return straddles_zero(corners(OP_SUBTRACT, a, b));
    case OP_MOD:
        range = corners(OP_DIVIDE, a, b);
        return floor(range.low) < floor(range.high);
    case OP_LESS:
    case OP_AT_MOST:
    case OP_FLOOR:
        range = corners(operation, a, b);
        return range.low < range.high;
    default:
        return may_peak(operation, a, b);
    }
}

static struct bounds bounds_of(const struct program *program, const struct instruction *instruction,
                               const struct bounds *registers, double x, struct bounds time) {
    const struct node *node = &instruction->node;
    if (node->operation == OP_CONSTANT)
        return (struct bounds){node->value, node->value};
    if (node->operation == OP_VARIABLE)
        return node->index == VARIABLE_X ? (struct bounds){x, x} : time;
    struct bounds a = registers[node->operands[0]];
    if (node->operation == OP_IF)
        return registers[node->operands[a.low != 0 || a.high != 0 ? 1 : 2]];
    if (node->operation != OP_TABLE && node->operation != OP_TABLE_SLOPE)
        return smooth_bounds(node->operation, a, registers[node->operands[1]]);
    double first = look_up(node->operation, program->tables, instruction->lookup, a.low);
    return include((struct bounds){first, first},
                   look_up(node->operation, program->tables, instruction->lookup, a.high));
}

static bool program_may_switch(const struct program *program, double x, struct bounds time) {
    struct bounds registers[MOST_REGISTERS];
    for (int i = 0; i < program->registers; i++)
        registers[i] = UNBOUNDED;
    for (int i = 0; i < program->count; i++) {
        const struct instruction *instruction = &program->instructions[i];
        const formula *operands = instruction->node.operands;
        if (instruction->node.variables & OF_U)
            continue;
        if (may_switch(program, instruction, registers[operands[0]], registers[operands[1]]))
            return true;
        registers[instruction->result] = bounds_of(program, instruction, registers, x, time);
    }
    return false;
}

double first_switch(const struct program *program, double x, double from, double to,
                    double resolution) {
    // Bounds are loose where t cancels itself, as in max(t, t). The search must end even so.
    enum { MOST_TRIALS = 1000 };
    double width = to - from;
    for (int trial = 0; from < to; trial++) {
        struct bounds time = {from, fmin(from + width, to)};
        bool suspect = program_may_switch(program, x, time);
        if (suspect && (width <= resolution || trial >= MOST_TRIALS))
            return time.high;
        from = suspect ? from : time.high;
        width *= suspect ? 0.5 : 2;
    }
    return INFINITY;
}

bool switches_move(const struct program *program) {
    for (int i = 0; i < program->count; i++) {
        const struct node *node = &program->instructions[i].node;
        if (node->variables == (OF_X | OF_T) && node->operation != OP_ADD &&
            node->operation != OP_SUBTRACT)
            return true;
    }
    return false;
}
