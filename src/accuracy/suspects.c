#include "accuracy/suspects.h"

#include "base/arena.h"
#include "base/span.h"
#include "numerics/physics.h"

// It reads the first, the middle and the last snapshot, of as many members as have so many values.
enum { ROWS = 3, MOST_READ_VALUES = 1 << 24, VALUES_AT_ONCE = 1 << 18 };

// A member is suspect only if it is rougher than all that have been picked, by this factor.
static const double ROUGHER = 1.5;

// The largest fourth difference of a field, over its range.
static double roughness(const double *u, int64_t count) {
    struct bounds range = {u[0], u[0]};
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        range = (struct bounds){lesser(range.low, u[i]), greater(range.high, u[i])};
    for (int64_t i = 2; i + 2 < count; i++)
        largest =
            greater(largest, fabs(u[i - 2] + u[i + 2] - 4 * (u[i - 1] + u[i + 1]) + 6 * u[i]));
    return finite_or_zero(largest / (range.high - range.low + 1e-9 * fmax(-range.low, range.high)));
}

// Raises each member's score to the roughness of one field in one row.
static void score_row(const struct sink *sink, int id, int64_t row, struct span members,
                      double *scores, struct arena *arena) {
    int64_t entries = sink->datasets->list[id].entries;
    int64_t together = divide_up(VALUES_AT_ONCE, entries);
    double *values =
        arena_array(arena, (size_t)(min64(together, members.end) * entries), sizeof *values);
    for (int64_t piece = 0; values && piece * together < members.end; piece++) {
        struct span some = span_piece(members, together, piece);
        if (!sink->read(sink, id, (struct block){{row, row + 1}, some, {0, entries}}, values,
                        arena->error))
            break;
        for (int64_t i = some.first; i < some.end; i++)
            scores[i] = fmax(scores[i], roughness(values + (i - some.first) * entries, entries));
    }
    arena_release(arena, values);
}

int add_suspects(const struct sink *sink, int field_count, int64_t *members, int count,
                 struct error *error) {
    const struct datasets *datasets = sink->datasets;
    int64_t each = 0;
    for (int id = DATASET_U; id < DATASET_U + field_count; id++)
        each += datasets->list[id].name ? ROWS * datasets->list[id].entries : 0;
    if (count == datasets->members || each == 0)
        return count;
    struct arena arena = {.error = error};
    struct span scored = {0, min64(datasets->members, MOST_READ_VALUES / each)};
    double *scores = arena_array(&arena, (size_t)scored.end + 1, sizeof *scores);
    for (int id = DATASET_U; scores && scored.end > 0 && id < DATASET_U + field_count; id++)
        for (int i = 0; datasets->list[id].name && i < ROWS; i++)
            score_row(sink, id,
                      max64(min64(1, datasets->rows - 1), i * (datasets->rows - 1) / (ROWS - 1)),
                      scored, scores, &arena);

    double least = 0;
    for (int i = 0; scores && i < count; i++)
        least = members[i] < scored.end ? fmax(least, ROUGHER * scores[members[i]]) : least;
    for (int added = 0; scores && added < MOST_SUSPECTS; added++) {
        int64_t worst = 0;
        for (int64_t i = 1; i < scored.end; i++)
            worst = scores[i] > scores[worst] ? i : worst;
        if (!(scores[worst] > least))
            break;
        members[count++] = worst;
        scores[worst] = 0;
    }
    arena_free(&arena);
    return count;
}
