// The classic problem as anyone would write it, to be timed as a whole process.
#include <math.h>

enum { POINTS = 100, STEPS = 10000000 };

static void step(const double *restrict u, double *restrict next) {
    next[0] = u[0] + 0.2 * (2 * u[1] - 2 * u[0]);
    for (int i = 1; i < POINTS - 1; i++)
        next[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1]);
    next[POINTS - 1] = u[POINTS - 1] + 0.2 * (2 * u[POINTS - 2] - 2 * u[POINTS - 1]);
}

int main(void) {
    static double u[POINTS];
    static double next[POINTS];
    for (int i = 0; i < POINTS; i++)
        u[i] = i < POINTS / 2 ? 0 : 1;
    for (int i = 0; i < STEPS; i += 2) {
        step(u, next);
        step(next, u);
    }
    return fabs(u[0] - 0.5) < 1e-9 ? 0 : 1;
}
