#include "plot/scan.h"

#include <string.h>

#include "base/sorting.h"

enum { BLOCK_VALUES = 1 << 22, WIDEST_STRIP = 1 << 18, MIN_SAMPLED = 4096 };

bool scanner_open(struct scanner *scanner, struct view *view, int64_t member) {
    *scanner = (struct scanner){
        view,
        member,
        arena_array(&view->arena, BLOCK_VALUES, sizeof(double)),
        arena_array(&view->arena, BLOCK_VALUES, sizeof(double)),
        arena_array(&view->arena, (size_t)QUANTILE_COUNT * WIDEST_STRIP, sizeof(double)),
        view->config.model.sweep.members};
    return !failed(&view->error);
}

static int64_t members_of(const struct scanner *scanner) {
    return scanner->member == ALL_MEMBERS ? model_members(&scanner->view->config.model) : 1;
}

static struct span first_members(const struct scanner *scanner, int64_t count) {
    return (struct span){max64(scanner->member, 0), max64(scanner->member, 0) + count};
}

static bool share_a_factor(int64_t a, int64_t b) {
    return b == 0 ? a > 1 : share_a_factor(b, a % b);
}

// Where a row of all members is too much, every so many are taken. A spacing that shares no factor
// with their number meets every value of every swept list.
static int64_t member_spacing(const struct scanner *scanner, int64_t columns) {
    int64_t members = members_of(scanner);
    int64_t spacing = max64(1, divide_up(members, max64(MIN_SAMPLED, BLOCK_VALUES / columns)));
    while (share_a_factor(members, spacing))
        spacing++;
    return spacing;
}

static int64_t members_taken(const struct scanner *scanner, int64_t columns) {
    return divide_up(members_of(scanner), member_spacing(scanner, columns));
}

int64_t scan_width(const struct scanner *scanner, int64_t columns) {
    return min64(min64(columns, WIDEST_STRIP), BLOCK_VALUES / members_taken(scanner, columns));
}

// `values` has the strip's entries for one member after another.
static void take_quantiles(struct scanner *scanner, const double *values, int64_t members,
                           struct strip *strip) {
    static const double PARTS[QUANTILE_COUNT] = {0.05, 0.5, 0.95};
    int64_t width = span_size(strip->entries);
    for (int64_t entry = 0; entry < width; entry++) {
        int64_t count = 0;
        for (int64_t member = 0; member < members; member++)
            if (isfinite(values[member * width + entry]))
                scanner->sample[count++] = values[member * width + entry];
        for (int64_t i = 0; i < QUANTILE_COUNT; i++)
            scanner->quantiles[i * width + entry] = quantile_of(scanner->sample, count, PARTS[i]);
    }
    for (int64_t i = 0; i < QUANTILE_COUNT; i++)
        strip->values[i] = scanner->quantiles + i * width;
    scanner->fewest_members = min64(scanner->fewest_members, members);
}

bool scan_some_rows(struct scanner *scanner, int id, int64_t columns, struct span rows,
                    struct span entries, void (*take)(void *context, const struct strip *strip),
                    void *context) {
    struct view *view = scanner->view;
    bool is_sweep = model_is_sweep(&view->config.model) && scanner->member == ALL_MEMBERS;
    int64_t members = members_taken(scanner, columns);
    int64_t row_values = members * span_size(entries);
    for (int64_t row = rows.first; row < rows.end; row += BLOCK_VALUES / row_values) {
        struct block block = {{row, min64(row + BLOCK_VALUES / row_values, rows.end)},
                              first_members(scanner, members),
                              entries};
        if (!view_read(view, id, block, member_spacing(scanner, columns), scanner->block))
            return false;
        for (int64_t i = 0; i < span_size(block.rows); i++) {
            struct strip strip = {row + i, entries, {[MEDIAN] = scanner->block + i * row_values}};
            if (is_sweep)
                take_quantiles(scanner, strip.values[MEDIAN], members, &strip);
            take(context, &strip);
        }
    }
    return true;
}

bool scan_rows(struct scanner *scanner, int id, int64_t columns, struct span entries,
               void (*take)(void *context, const struct strip *strip), void *context) {
    return scan_some_rows(scanner, id, columns, (struct span){0, scanner->view->saved.rows},
                          entries, take, context);
}

bool scan_positions(struct scanner *scanner, int64_t row, struct span entries, double *x) {
    struct view *view = scanner->view;
    int64_t columns = view->first.sampling.positions;
    int64_t members = members_taken(scanner, columns);
    struct block block = {{row, row + 1}, first_members(scanner, members), entries};
    if (!view->saved.contents.moves_grid)
        return view_read(view, DATASET_X, block, 1, x);
    if (!view_read(view, DATASET_POSITION, block, member_spacing(scanner, columns), scanner->block))
        return false;
    struct strip strip = {.entries = entries};
    take_quantiles(scanner, scanner->block, members, &strip);
    memcpy(x, strip.values[MEDIAN], (size_t)span_size(entries) * sizeof *x);
    return true;
}
