// A short solve from Python, beside the command.
#include "bench/timing.h"

void bench_python(void) {
    double seconds[3];
    read_numbers(seconds, 3, "$(scripts/find-python) tests/bench/python_calls.py %s %s",
                 build_folder, scratch_folder);
    seconds[0] = bench_verdict(isfinite(seconds[2]), seconds[0]);
    printf("cpu, 200 points from Python: the command %.2f ms, Model.solve %.3f ms (%.0fx), "
           "diff1d.solve %.3f ms (%.0fx)\n",
           1e3 * seconds[0], 1e3 * seconds[1], seconds[0] / seconds[1], 1e3 * seconds[2],
           seconds[0] / seconds[2]);
}
