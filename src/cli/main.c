// Reads the command line, and calls the command.
#include <hdf5.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "config/keys.h"
#include "methods/methods.h"

enum {
    TAKES_SUBJECT = 1,
    TAKES_OVERRIDES = 2,
    TAKES_OUTPUT = 4,
    TAKES_FORCE = 8,
    LISTS_KEYS = 16,
    USES_RANKS = 32,
    MAY_TAKE_SUBJECT = 64,
    DRAWS = 128
};
enum {
    TAKES_CONFIG =
        TAKES_SUBJECT | TAKES_OVERRIDES | TAKES_OUTPUT | TAKES_FORCE | LISTS_KEYS | USES_RANKS
};

static const struct command {
    const char *name, *usage, *purpose;
    int takes;
    int (*perform)(const struct arguments *arguments);
} COMMANDS[] = {
    {"run", "CONFIG [section.key=value ...]", "Solve a config, and write the result.", TAKES_CONFIG,
     command_run},
    {"fit", "CONFIG [section.key=value ...]", "Find the parameters that best match measurements.",
     TAKES_CONFIG & ~USES_RANKS, command_fit},
    {"check", "CONFIG [section.key=value ...]", "Show what a run would do, and run nothing.",
     TAKES_CONFIG, command_check},
    {"converge", "CONFIG [section.key=value ...]",
     "Say whether the grid and the step are fine enough.", TAKES_SUBJECT | TAKES_OVERRIDES,
     command_converge},
    {"resume", "FILE [time.end=T | time.steps=N]",
     "Continue a stopped run, or extend a finished one.",
     TAKES_SUBJECT | TAKES_OVERRIDES | TAKES_FORCE | USES_RANKS, command_resume},
    {"finish", "FILE.part", "Keep a stopped run's snapshots as a finished file.",
     TAKES_SUBJECT | TAKES_FORCE, command_finish},
    {"plot", "FILE [NAME ...] [-o PICTURE]", "Draw a result, as PNG or SVG.",
     TAKES_SUBJECT | TAKES_OVERRIDES | TAKES_OUTPUT | TAKES_FORCE | DRAWS, command_plot},
    {"export", "FILE [NAME ... | u]", "Print time series, profiles or a fit as CSV.",
     TAKES_SUBJECT | TAKES_OVERRIDES | TAKES_OUTPUT | TAKES_FORCE, command_export},
    {"example", "[NAME]", "List the example configs, or print one.", MAY_TAKE_SUBJECT,
     command_example},
    {"selftest", "", "List the GPUs, and verify every back end.", 0, command_selftest},
    {NULL, NULL, NULL, 0, NULL},
};

static void print_overview(FILE *stream) {
    fputs("diff1d solves diffusion problems in one dimension, on the GPU or the CPU.\n\n", stream);
    for (const struct command *command = COMMANDS; command->name; command++)
        fprintf(stream, "  diff1d %-8s %-33s %s\n", command->name, command->usage,
                command->purpose);
    fputs("\n'diff1d CONFIG' is short for 'diff1d run CONFIG'. Each command has --help; there is "
          "also --version.\n"
          "Exit status: 0 done, 1 the run failed, 2 bad input or usage, 128 + the signal when "
          "stopped.\n",
          stream);
}

static int print_help(const struct command *command) {
    printf("Usage: diff1d %s %s\n%s\n\n", command->name, command->usage, command->purpose);
    if (command->takes & TAKES_OUTPUT)
        puts("  -o, --output FILE   write to FILE");
    if (command->takes & DRAWS)
        puts("      --member N      draw only that member of a sweep, counted from 0\n"
             "      --against NAME  put that series or result on the horizontal axis\n"
             "      --log x|y|xy    make those axes logarithmic\n"
             "      --from A --to B draw only that part of the horizontal axis");
    if (command->takes & TAKES_FORCE)
        puts("  -f, --force         replace an existing file");
    puts("  -q, --quiet         print no progress or news, only output and errors\n  -h, --help    "
         "      print this");
    if (command->takes & LISTS_KEYS) {
        puts("\nThe config's keys, with what each may depend on, and its default:");
        keys_print_help(stdout);
        puts("\nThe methods:");
        for (const struct method *const *method = METHODS; *method; method++)
            printf("  %-25s%s\n", (*method)->name, (*method)->summary);
    }
    return 0;
}

int exit_status(const struct error *error) {
    if (failed(error))
        fprintf(stderr, "diff1d: %s\n", error->message);
    return (int)error->status;
}

static bool is_option(const char *word, const char *brief, const char *full) {
    return strcmp(word, brief) == 0 || strcmp(word, full) == 0;
}

static int refuse_usage(const struct command *command, const char *problem, const char *word) {
    fprintf(stderr, "diff1d: %s '%s'. See 'diff1d %s --help'\n", problem, word, command->name);
    return DIFF1D_BAD_INPUT;
}

// Where the value of one of plot's options goes. NULL for any other word.
static const char **drawing_option(struct arguments *arguments, const char *word) {
    const struct {
        const char *name, **value;
    } options[] = {{"--member", &arguments->member},
                   {"--against", &arguments->against},
                   {"--log", &arguments->log},
                   {"--from", &arguments->from},
                   {"--to", &arguments->to}};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (strcmp(word, options[i].name) == 0)
            return options[i].value;
    return NULL;
}

// A command that has no use for other ranks never starts MPI, so it cannot know what they were
// given. Pictures and CSV files are replaced whole, so every rank makes its own. Anything else
// would be printed or written several times, so the first rank alone performs it.
static int perform_on_ranks(const struct command *command, struct arguments *arguments) {
    struct launch_site site = launch_site();
    bool is_repeatable = command->perform == command_plot ||
                         (command->perform == command_export && arguments->output);
    if (site.count <= 1 || is_repeatable || (site.rank == 0 && !(command->takes & USES_RANKS)))
        return command->perform(arguments);
    if (!(command->takes & USES_RANKS)) {
        fprintf(stderr,
                "diff1d: warning: rank %d leaves '%s' to rank 0. Set DIFF1D_ALONE=1 to run each "
                "rank as a job of its own\n",
                site.rank, command->name);
        return 0;
    }
    arguments->transport = launch_connect();
    int status = command->perform(arguments);
    fflush(NULL); // Before another rank's exit can end this one.
    arguments->transport->close();
    return status;
}

// Gathers the overrides at the front of `words`.
static int perform(const struct command *command, char **words) {
    struct arguments arguments = {.overrides = words};
    for (char **at = words; *at; at++) {
        char *word = *at;
        const char **drawing = drawing_option(&arguments, word);
        if (is_option(word, "-h", "--help"))
            return print_help(command);
        if (is_option(word, "-q", "--quiet"))
            arguments.quiet = true;
        else if (is_option(word, "-f", "--force") && (command->takes & TAKES_FORCE))
            arguments.force = true;
        else if (is_option(word, "-o", "--output") && (command->takes & TAKES_OUTPUT))
            arguments.output = at[1] ? *++at : "";
        else if (drawing && (command->takes & DRAWS))
            *drawing = at[1] ? *++at : "";
        else if (word[0] == '-')
            return refuse_usage(command, "unknown option", word);
        else if (!arguments.subject && (command->takes & (TAKES_SUBJECT | MAY_TAKE_SUBJECT)))
            arguments.subject = word;
        else if (command->takes & TAKES_OVERRIDES)
            words[arguments.override_count++] = word;
        else
            return refuse_usage(command, "unexpected argument", word);
    }
    if (arguments.output && !*arguments.output)
        return refuse_usage(command, "a file name is missing after", "-o");
    if (!arguments.subject && (command->takes & TAKES_SUBJECT))
        return refuse_usage(command, "a file name is missing after", command->name);
    return perform_on_ranks(command, &arguments);
}

static int dispatch(char **words) {
    if (!*words || is_option(*words, "-h", "--help") || strcmp(*words, "help") == 0) {
        print_overview(*words ? stdout : stderr);
        return *words ? 0 : DIFF1D_BAD_INPUT;
    }
    if (is_option(*words, "-V", "--version")) {
        puts("diff1d " DIFF1D_VERSION);
        return 0;
    }
    struct guess guess = {.word = *words};
    for (const struct command *command = COMMANDS; command->name; command++) {
        if (strcmp(*words, command->name) == 0)
            return perform(command, words + 1);
        guess_offer(&guess, command->name);
    }
    if (strpbrk(*words, "./"))
        return perform(COMMANDS, words);
    if (guess.best)
        fprintf(stderr, "diff1d: unknown command '%s'. Did you mean '%s'?\n", *words, guess.best);
    else
        fprintf(stderr, "diff1d: unknown command '%s'. See 'diff1d --help'\n", *words);
    return DIFF1D_BAD_INPUT;
}

int main(int count, char **words) {
    H5dont_atexit(); // HDF5 1.10 crashes in its exit handler after a failed close.
    unsetenv("HDF5_USE_FILE_LOCKING"); // Or a reader that has a result open could block its run.
    signal(SIGXFSZ, SIG_IGN);          // A file size limit is then an error like any other.
    int status = dispatch(words + (count > 0));
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        perror("diff1d: cannot write to standard output");
        return DIFF1D_FAILED;
    }
    return status;
}
