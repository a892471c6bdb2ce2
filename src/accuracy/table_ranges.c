#include "accuracy/table_ranges.h"

enum { SAMPLED_POINTS = 256 };

static bool is_checked(const struct forest *formulas, const struct node *node) {
    return node->operation == OP_TABLE && formulas->tables[node->index].warns_beyond &&
           (node->variables & (OF_U | OF_FIELD | OF_STATE)) && !(node->variables & OF_GRADIENT);
}

// NaN if the record lacks what the argument depends on.
static struct bounds argument_range(const struct record *run, const struct program *argument) {
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t point = 0; point < run->points; point++) {
            double value = record_evaluate(run, argument, record_point_at(run, row, point));
            range = isnan(value) ? range : bounds_with(range, (struct bounds){value, value});
        }
    return range.low <= range.high ? range : (struct bounds){NAN, NAN};
}

void check_table_ranges(struct problem *problem, const struct sink *sink,
                        struct text_buffer *warning) {
    struct forest *formulas = &problem->system.formulas;
    struct record run = {.rows = 0};
    for (formula at = 1; at < formulas->node_count && text_is_empty(warning); at++) {
        struct node call = formulas->nodes[at];
        struct program argument;
        if (!is_checked(formulas, &call))
            continue;
        if ((run.rows == 0 &&
             !record_read(&run, problem, sink,
                          (struct selection){&problem->system, problem->rows, problem->row_count,
                                             problem->member, SAMPLED_POINTS})) ||
            !program_compile(formulas, call.operands[0], NO_FORMULA, &argument))
            break;
        const struct table *table = &formulas->tables[call.index];
        const double *arguments = formulas->table_data + table->lookup.offset;
        struct bounds rows = {arguments[0], arguments[table->lookup.rows - 1]};
        struct bounds read = argument_range(&run, &argument);
        if (read.high < rows.low || read.low > rows.high)
            text_add(
                warning,
                "the table '%s' runs from %g to %g but is read only from %g to %g, so one value "
                "holds throughout. Check the units of its argument, or set table.%s.beyond",
                table->name, rows.low, rows.high, read.low, read.high, table->name);
    }
    record_free(&run);
}
