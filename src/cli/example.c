// The files of configs/, built in.
#include <string.h>

#include "base/embed.h"
#include "base/text.h"
#include "cli/commands.h"

#define EXAMPLES(ENTRY)                                                                            \
    ENTRY(classic, "ini", "a step spreading between closed ends")                                  \
    ENTRY(wall, "ini", "a layered wall under the weather")                                         \
    ENTRY(summer_day, "csv", "that weather; save it as summer_day.csv beside the wall")            \
    ENTRY(carburising, "ini", "carbon entering steel")                                             \
    ENTRY(permeation, "ini", "hydrogen passing through a coating")                                 \
    ENTRY(battery_particle, "ini", "lithium in a spherical particle")                              \
    ENTRY(front, "ini", "a nonlinear wetting front")                                               \
    ENTRY(desorption, "ini", "the spectrum of hydrogen leaving two traps in a heated metal")       \
    ENTRY(freezing_ground, "ini", "frost entering wet soil, with latent heat")                     \
    ENTRY(column, "ini", "a contaminant carried through a column that sorbs it")                   \
    ENTRY(pattern, "ini", "two reacting species that form stripes")                                \
    ENTRY(infiltration, "ini", "water entering dry sand, by Richards' equation")                   \
    ENTRY(intermetallic, "ini", "a compound growing between two metals, with moving fronts")       \
    ENTRY(battery_cycles, "ini", "a particle that is charged, held, rested and discharged")        \
    ENTRY(uncertainty, "ini", "a sweep of random draws, for a confidence band")                    \
    ENTRY(cooking_time, "ini", "the time to a threshold, under uncertainty")                       \
    ENTRY(u_value, "ini", "the steady heat loss of a wall")                                        \
    ENTRY(periodic_wall, "ini", "the damping and delay of a daily swing, from a periodic state")   \
    ENTRY(voltammogram, "ini", "peak currents and potentials at three scan rates")                 \
    ENTRY(sorption, "ini", "a fit of a diffusivity to made-up weighings")                          \
    ENTRY(weighings, "csv", "those data; save them as weighings.csv beside the fit")               \
    ENTRY(gpu, "ini", "enough work to keep a GPU and the writer busy")                             \
    ENTRY(large_domain, "ini", "a field larger than the GPU's memory")

#define EXAMPLE_EMBED(name, extension, purpose)                                                    \
    EMBED(example_##name, "configs/" #name "." extension);
#define EXAMPLE_ENTRY(name, extension, purpose)                                                    \
    {#name, #name "." extension, purpose, example_##name},

EXAMPLES(EXAMPLE_EMBED)

static const struct example {
    const char *name, *file, *purpose, *text;
} LIST[] = {EXAMPLES(EXAMPLE_ENTRY)};

int command_example(const struct arguments *arguments) {
    struct guess guess = {.word = arguments->subject};
    struct error error = {0};
    for (const struct example *example = LIST; example < LIST + sizeof LIST / sizeof *LIST;
         example++) {
        if (!guess.word) {
            printf("%-18s %s\n", example->name, example->purpose);
        } else if (strcmp(guess.word, example->name) == 0 ||
                   strcmp(guess.word, example->file) == 0) {
            fputs(example->text, stdout);
            return 0;
        } else {
            guess_offer(&guess, example->name);
        }
    }
    if (guess.best)
        (void)refuse(&error, "there is no example '%.60s'. Did you mean '%s'?", guess.word,
                     guess.best);
    else if (guess.word)
        (void)refuse(&error, "there is no example '%.60s'. 'diff1d example' lists them",
                     guess.word);
    return exit_status(&error);
}
