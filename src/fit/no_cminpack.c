// Takes the place of descend.c in a build without cminpack.
#include "fit/descend.h"

bool descend_is_available(void) {
    return false;
}

bool descend(struct jacobian *jacobian, struct position *position, int most_iterations,
             struct descent_log *log) {
    (void)jacobian, (void)position, (void)most_iterations, (void)log;
    return false;
}
