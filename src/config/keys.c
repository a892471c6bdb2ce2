#include "config/keys.h"

#include <strings.h>

#include "base/text.h"

const char *const SECTION_NAMES[SECTION_COUNT] = {
    "parameters", "table", "grid",   "material", "layer",  "initial", "left",   "right",
    "state",      "time",  "output", "probes",   "series", "events",  "stages", "results",
    "sweep",      "fit",   "fit",    "data",     "data",   "goal",    "units",  "run"};

#define MATERIALS (IN(MATERIAL) | IN(LAYER))
#define TABLES (IN(TABLE) | IN(DATA))
#define BOUNDARIES (IN(LEFT) | IN(RIGHT))

enum { OF_ALL = OF_X | OF_U | OF_T };

static const struct key KEYS[] = {
    {IN(PARAMETERS), OF_ALL | OF_OTHERS, NULL, NULL,
     "a named number or formula, for use in other formulas"},
    {IN(TABLE), 0, "file", NULL, "a CSV or similar text table; call it as NAME(t), NAME(x), ..."},
    {IN(TABLE), 0, "columns", "1, 2", "argument and value, by header or number; row; date + time"},
    {TABLES, 0, "date_format", NULL,
     "as for strptime, if dates could be read in two ways; or none"},
    {TABLES, 0, "date_origin", NULL, "the date at which the argument is 0; by default the first"},
    {TABLES, 0, "missing", NULL, "values that mark a gap, such as -9999"},
    {TABLES, 0, "sort", NULL, "true sorts the rows by argument"},
    {TABLES, 0, "scale", NULL, "a factor for each of the columns"},
    {TABLES, 0, "range", NULL, "the least and the greatest argument to keep, after scaling"},
    {TABLES, 0, "skip", NULL, "lines to pass over first"},
    {IN(TABLE), 0, "interpolation", "linear", "linear or step"},
    {IN(TABLE), 0, "beyond", "hold", "hold the end values, or repeat the table"},
    {IN(TABLE), 0, "period", NULL, "after which it repeats, in the argument's units"},
    {IN(LAYER), OF_T, "thickness", NULL, "layers stack from left to right"},
    {IN(GRID) | IN(LAYER), 0, "points", NULL, "number of points, both faces included"},
    {IN(GRID) | IN(LAYER), 0, "dx", NULL,
     "spacing, made finer where it does not divide the length"},
    {IN(GRID), OF_T, "length", NULL, "alone for a chosen grid, or with points or dx"},
    {IN(GRID), 0, "tolerance", "1e-4", "the largest error on a chosen grid, over the range"},
    {IN(GRID) | IN(LAYER), 0, "positions", NULL,
     "of the points, as parts of the length from 0 to 1"},
    {IN(GRID), 0, "geometry", "slab", "slab, cylinder or sphere"},
    {IN(GRID), OF_T, "origin", "0", "x of the left end, the inner radius"},
    {IN(GRID) | IN(LAYER), 0, "grading", "1", "last interval over first"},
    {IN(GRID), 0, "degree", NULL, "1 for the three-point scheme, or 4 to 10 for elements"},
    {IN(GRID) | IN(LAYER), 0, "per_element", NULL,
     "intervals that an element spans; by default the degree"},
    {IN(GRID), 0, "periodic", "false", "join the ends of a slab"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "diffusivity", NULL, "a conductivity with capacity 1"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "conductivity", NULL, "in place of diffusivity"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "capacity", "1", "goes with conductivity; it may be 0"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "storage", NULL, "what is conserved, in place of capacity"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "source", "0", "per volume and time"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "velocity", NULL, "toward larger x"},
    {MATERIALS, OF_ALL | OF_GRADIENT, "flux", NULL, "any further one; these keys may use grad()"},
    {MATERIALS, 0, "latent_heat", NULL, "per volume, taken up evenly while melting"},
    {MATERIALS, 0, "melting", NULL, "the u at which melting begins, and at which it ends"},
    {IN(LAYER), OF_X, "initial", NULL, "replaces initial.u in this layer"},
    {IN(LAYER), OF_T, "partition", "1", "at equilibrium u / partition is equal in all layers"},
    {IN(LAYER), OF_U | OF_T, "potential", NULL, "what is equal there, in place of u / partition"},
    {IN(LAYER), OF_T, "front", NULL, "u on each side of a phase boundary on the layer's left"},
    {IN(LAYER), 0, "resistance", "0", "of the contact with the layer to the left"},
    {IN(INITIAL), OF_X, "u", "0", "the field at the start; another takes its own name"},
    {IN(INITIAL), 0, "file", NULL, "an HDF5 file with a value per point, in place of u"},
    {IN(INITIAL), 0, "dataset", "u", "within that file; of a table, the last row"},
    {IN(INITIAL), 0, "average", NULL, "true takes means around the points; so does a chosen grid"},
    {BOUNDARIES, OF_T, "value", NULL, "u there (Dirichlet); with no keys the flux is 0"},
    {BOUNDARIES, OF_U | OF_T, "flux", NULL, "per area, positive into the body (Neumann)"},
    {BOUNDARIES, OF_T, "h", NULL, "adds h * (ambient - u) to the flux (Robin)"},
    {BOUNDARIES, OF_T, "ambient", NULL, "goes with h"},
    {BOUNDARIES, OF_T, "held", NULL, "value applies only while this is true"},
    {BOUNDARIES, 0, "outflow", NULL, "true lets the velocity carry u out"},
    {BOUNDARIES, OF_T, "partition", NULL, "of the outside, to which value and ambient refer"},
    {IN(STATE), 0, "initial", "0", "a state is one number, such as a bath's concentration"},
    {IN(STATE), OF_T | OF_SERIES, "rate", NULL,
     "its derivative; it may use inflow_left, total, ..."},
    {IN(STATE), OF_T | OF_SERIES, "equation", NULL, "in place of rate: a formula that is always 0"},
    {IN(TIME), 0, "dt", NULL, "the step"},
    {IN(TIME), 0, "steps", NULL, "how many steps"},
    {IN(TIME), 0, "end", NULL, "give two of dt, steps and end, or end alone"},
    {IN(TIME), 0, "period", NULL, "in place of end, with method = periodic"},
    {IN(TIME), 0, "until", NULL, "an event that ends the run, if it comes before the end"},
    {IN(TIME), 0, "cycles", NULL, "of the stages, after which the run ends"},
    {IN(TIME), 0, "start", "0", "the first time"},
    {IN(TIME), 0, "method", "auto", "auto, or one of the methods below"},
    {IN(TIME), 0, "tolerance", "1e-6", "of each implicit step that diff1d chooses"},
    {IN(OUTPUT), 0, "file", NULL, "the result; by default output/CONFIG.h5"},
    {IN(OUTPUT), 0, "every", NULL, "steps between snapshots"},
    {IN(OUTPUT), 0, "interval", NULL, "or the time between them"},
    {IN(OUTPUT), 0, "snapshots", "100", "or their number"},
    {IN(OUTPUT), 0, "times", NULL, "or a list, linspace or logspace of them"},
    {IN(OUTPUT), 0, "spacing", "linear", "of snapshots: linear or log"},
    {IN(OUTPUT), 0, "stride", "1", "store every n-th point, and the last"},
    {IN(OUTPUT), 0, "field", "true", "false stores only the time series"},
    {IN(OUTPUT), 0, "keep", NULL,
     "the only fields and series to store and to hold to the tolerance"},
    {IN(OUTPUT), 0, "derivatives", NULL,
     "parameters by which to differentiate each series and result"},
    {IN(OUTPUT), 0, "precision", NULL, "of /u: single or double; by default the run's"},
    {IN(OUTPUT), 0, "overwrite", "false", "replace an existing result"},
    {IN(PROBES), 0, NULL, NULL, "a position at which to record u and the flux"},
    {IN(SERIES), OF_T | OF_SERIES, NULL, NULL,
     "a formula of series, integral() or crossing(), to be stored"},
    {IN(EVENTS), OF_T | OF_SERIES, NULL, NULL,
     "a condition; NAME is the time at which it first holds"},
    {IN(STAGES), OF_T | OF_SERIES, NULL, NULL,
     "the condition that ends a stage; NAME is 1 during it"},
    {IN(RESULTS), OF_T | OF_RESULT, NULL, NULL,
     "one number at the end, such as highest(mean), to be stored"},
    {IN(SWEEP), 0, "samples", NULL, "how many members to draw"},
    {IN(SWEEP), 0, "seed", "0", "of the draws"},
    {IN(SWEEP), 0, "file", NULL, "a table with a column per parameter and a row per member"},
    {IN(SWEEP), 0, NULL, NULL, "a list, linspace, logspace, uniform, normal or lognormal"},
    {IN(FIT), 0, NULL, NULL,
     "a parameter to find: guess; guess, low, high; or normal(mean, deviation)"},
    {IN(CURVE), 0, "knots", NULL, "of an unknown curve, which is called like a table"},
    {IN(CURVE), 0, "guess", "0", "one value, or one for each knot"},
    {IN(CURVE), 0, "smoothing", NULL, "the weight of its curvature; by default from the data"},
    {IN(DATA), 0, "file", NULL, "a table of measurements"},
    {IN(DATA), 0, "columns", "1, 2", "argument, value and, if known, standard deviation"},
    {IN(DATA), OF_T | OF_SERIES, "series", NULL, "what was measured, if the argument is time"},
    {IN(DATA), OF_T | OF_SERIES, "argument", NULL,
     "what the series was measured against, if not time"},
    {IN(DATA), OF_X | OF_U, "profile", NULL, "what was measured, if the argument is x"},
    {IN(DATA), 0, "time", NULL, "of the profile; by default the end"},
    {IN(DATA), 0, "blur", "0", "standard deviation of a Gaussian that smooths the profile"},
    {IN(DATA), 0, "loss", NULL, "squares, or huber to let wild rows count less"},
    {IN(CONDITIONS), 0, NULL, NULL, "a parameter's value for this data set alone"},
    {IN(GOAL), 0, NULL, NULL, "what a series' last value, an event or a result is to be"},
    {IN(UNITS), 0, "x", NULL, "a label for the output"},
    {IN(UNITS), 0, "time", NULL, "a label for the output"},
    {IN(UNITS), 0, "u", NULL, "a label; another field, a state or a series takes its name"},
    {IN(RUN), 0, "device", "auto", "auto, gpu, cpu or reference"},
    {IN(RUN), 0, "precision", "double", "double or single"},
    {IN(RUN), 0, "threads", NULL, "by default the cores that the process may use"},
    {IN(RUN), 0, "gpu_memory", NULL, "a cap such as 512MB; larger problems are streamed"},
    {IN(RUN), 0, "verify", NULL, "false skips the run's estimate of its own error"},
    {0, 0, NULL, NULL, NULL},
};

const struct key *key_find(enum section_kind kind, const char *name) {
    for (const struct key *key = KEYS; key->sections; key++)
        if ((key->sections >> kind & 1) && (!key->name || strcasecmp(key->name, name) == 0))
            return key;
    return NULL;
}

const char *key_guess(enum section_kind kind, const char *name) {
    struct guess guess = {.word = name};
    for (const struct key *key = KEYS; key->sections; key++)
        if ((key->sections >> kind & 1) && key->name)
            guess_offer(&guess, key->name);
    return guess.best;
}

const char *key_home(const char *name) {
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++) {
        const struct key *key = key_find(kind, name);
        if (key && key->name)
            return SECTION_NAMES[kind];
    }
    return NULL;
}

void keys_print_help(FILE *stream) {
    static const char *const OF[] = {"",    "(x)",    "(u)",    "(x, u)",
                                     "(t)", "(x, t)", "(u, t)", "(x, u, t)"};
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++) {
        const char *label = section_is_labelled(kind) ? ".NAME" : "";
        fprintf(stream, "  [%s%s%s]", SECTION_NAMES[kind], label, section_suffix(kind));
        if (section_takes_field(kind))
            fprintf(stream, " for u, or [%s%s.FIELD]", SECTION_NAMES[kind], label);
        fputc('\n', stream);
        for (const struct key *key = KEYS; key->sections; key++) {
            if (!(key->sections >> kind & 1))
                continue;
            int width = fprintf(stream, "    %s%s", key->name ? key->name : "NAME",
                                OF[key->variables & OF_ALL]);
            fprintf(stream, "%*s%s", 27 - width, "", key->meaning);
            if (key->fallback)
                fprintf(stream, " (%s)", key->fallback);
            fputc('\n', stream);
        }
    }
}
