// The permeation fit: D, a held value and a background from 5,866 made-up readings of the flux
// behind a membrane, as a whole process, beside SciPy.
#include "bench/timing.h"
#include "fit/descend.h"

enum { READINGS = 5866 };
static const double TRUE_D = 2.33e-7, THICKNESS = 0.1, TO_PPM = M_PI / 4 * 60 / 8 * 1e6;

// Daynes's series, with a noise that is the same on every run.
static const char *write_readings(void) {
    const char *path = scratch_path("permeation.csv");
    struct swept noise = {"noise", SPREAD_NORMAL, .b = 2.5, .low = -INFINITY, .high = INFINITY};
    FILE *file = fopen(path, "we");
    if (!file)
        return path;
    fputs("seconds,ppm\n", file);
    for (int i = 0; i < READINGS; i++) {
        double part = i > 0;
        for (int n = 1; i > 0 && n < 200; n++)
            part += (n % 2 ? -2 : 2) * exp(-pow(n * M_PI / THICKNESS, 2) * TRUE_D * 10 * i);
        fprintf(file, "%d,%.3f\n", 10 * i,
                -5 + 13.4 * TRUE_D / THICKNESS * part * TO_PPM +
                    sweep_value(&(struct sweep){.parameters = &noise, .samples = READINGS}, 0, i));
    }
    fclose(file);
    return path;
}

static double fitted_diffusivity(void) {
    struct error error = {0};
    struct arena arena = {.error = &error};
    struct saved saved;
    double value = saved_read(&saved, scratch_path("bench.h5"), &arena) && saved.provenance.fit
                       ? saved.provenance.fit->parameters[0].value
                       : NAN;
    arena_free(&arena);
    return value;
}

void bench_fit(void) {
    static const char *const METHODS_OF_PEER[] = {"LSODA", "BDF"};
    if (!descend_is_available()) {
        puts("cpu, the permeation fit: skipped, without cminpack");
        return;
    }
    char readings[PATH_MAX];
    snprintf(readings, sizeof readings, "%s", write_readings());
    const char *config = bench_config(
        "[fit]\nD = 1e-6\nC0 = 5\nbackground = 0.5\n[data.co2]\nfile = permeation.csv\n"
        "series = background - inflow_right * %.17g\n[grid]\nlength = %g\npoints = 201\n"
        "[material]\ndiffusivity = D\n[left]\nvalue = C0\n[right]\nvalue = 0\n[time]\nend = %d\n",
        TO_PPM, THICKNESS, 10 * (READINGS - 1));
    double ours =
        time_process(9, NULL, "%s/diff1d fit %s -q output.field=true output.snapshots=100",
                     build_folder, config);
    double found = fitted_diffusivity();
    ours = bench_verdict(fabs(found / TRUE_D - 1) < 5e-3, ours);
    for (int i = 0; i < 2; i++) {
        double peer[2];
        read_numbers(peer, 2, "$(scripts/find-python) tests/bench/scipy_fit.py %s %s", readings,
                     METHODS_OF_PEER[i]);
        if (!isnan(peer[0]))
            peer[0] = bench_verdict(fabs(peer[1] / found - 1) < 2e-4, peer[0]);
        printf("cpu, the permeation fit, whole process: %.3f s, SciPy with %s %.2f s%s: %.0fx\n",
               ours, METHODS_OF_PEER[i], peer[0], isnan(peer[0]) ? " (skipped)" : "",
               peer[0] / ours);
    }
}
