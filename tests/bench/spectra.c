// A sweep of coupled members: desorption from two traps, with the first trap's energy from 0.95 to
// 1.05 eV. The GPU and the CPU have one tolerance, and must agree on the flux at both peaks.
#include "base/machine.h"
#include "bench/timing.h"

enum { MEMBERS = 20000, SAMPLE = 50 };

// The larger peak's flux. The default tolerance leaves less than 1e-5 of it.
static const double PEAK = 1e-10;

// Returns the seconds of solving, and the fluxes of a few members.
static double time_spectra(const char *device, int repeats, double fluxes[2 * SAMPLE]) {
    const char *config = bench_config("[grid]\npoints = 301\n" DESORPTION "[time]\nend = 100\n");
    double process = time_process(repeats, NULL,
                                  "%s/diff1d run %s -q run.device=%s output.times=" DESORPTION_PEAKS
                                  " parameters.energy= sweep.energy=linspace(0.95,1.05,%d)",
                                  build_folder, config, device, MEMBERS);
    for (int i = 0; i < 2 * SAMPLE; i++)
        fluxes[i] = bench_reading("inflow_left", 1 + i % 2, (int64_t)(MEMBERS / SAMPLE) * (i / 2));
    double left = bench_reading("w1_total", -1, 0) / bench_reading("w1_total", 0, 0);
    return bench_verdict(!isnan(process) && fabs(left) < 1e-6, bench_solve_seconds());
}

void bench_gpu_spectra(void) {
    double fluxes[2][2 * SAMPLE];
    double on_cpu = time_spectra("cpu", 1, fluxes[0]);
    double on_gpu = time_spectra("gpu", 2, fluxes[1]);
    on_gpu =
        bench_verdict(largest_difference(fluxes[0], fluxes[1], 2 * SAMPLE) < 1e-5 * PEAK, on_gpu);
    printf("gpu, 20,000 desorption spectra: %.3f s, %d threads %.3f s: %.1fx\n", on_gpu,
           machine_cores(1), on_cpu, on_cpu / on_gpu);
}
