#include "base/sorting.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_numbers(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, compare);
}

static int compare_pairs(const void *a, const void *b) {
    const struct numbered_pair *first = a;
    const struct numbered_pair *second = b;
    if (first->argument != second->argument)
        return first->argument < second->argument ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

void sort_pairs(struct numbered_pair *pairs, int64_t count) {
    qsort(pairs, (size_t)count, sizeof *pairs, compare_pairs);
}

// Hoare's selection: afterwards nothing before `rank` is larger, and nothing after it smaller.
static double select_rank(double *values, int64_t count, int64_t rank) {
    for (int64_t low = 0, high = count - 1; low < high;) {
        double pivot = values[rank];
        int64_t i = low;
        int64_t j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                double moved = values[i];
                values[i++] = values[j];
                values[j--] = moved;
            }
        }
        low = j < rank ? i : low;
        high = i > rank ? j : high;
    }
    return values[rank];
}

double quantile_of(double *values, int64_t count, double part) {
    if (count == 0)
        return NAN;
    double place = part * (double)(count - 1);
    int64_t rank = (int64_t)place;
    double below = select_rank(values, count, rank);
    double above =
        place > (double)rank ? select_rank(values + rank + 1, count - rank - 1, 0) : below;
    return above == below ? below : below + (place - (double)rank) * (above - below);
}

int64_t count_below(const double *sorted, int64_t count, double value) {
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (sorted[middle] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
