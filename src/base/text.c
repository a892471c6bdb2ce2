#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/portable.h"

struct phrase number_text(double number) {
    struct phrase phrase;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(phrase.text, sizeof phrase.text, "%.*g", digits, number);
        if (strtod(phrase.text, NULL) == number)
            break;
    }
    return phrase;
}

static struct phrase scaled_text(double amount, double base, const char *const *units) {
    for (; amount >= 999.5 && units[1]; units++)
        amount /= base;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.3g %s", amount, *units);
    return phrase;
}

struct phrase bytes_text(double bytes) {
    static const char *const UNITS[] = {"bytes", "KB", "MB", "GB", "TB", "PB", NULL};
    return scaled_text(bytes, 1024, UNITS);
}

struct phrase rate_text(double updates_per_second) {
    static const char *const UNITS[] = {"updates/s",          "thousand updates/s",
                                        "million updates/s",  "billion updates/s",
                                        "trillion updates/s", NULL};
    return scaled_text(updates_per_second, 1000, UNITS);
}

struct phrase seconds_text(double seconds) {
    struct phrase phrase;
    if (seconds < 100)
        snprintf(phrase.text, sizeof phrase.text, "%.*f s", seconds < 1 ? 3 : 1, seconds);
    else if (seconds < 6000)
        snprintf(phrase.text, sizeof phrase.text, "%.1f min", seconds / 60);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.3g h", seconds / 3600);
    return phrase;
}

void text_add(struct text_buffer *buffer, const char *format, ...) {
    size_t length = strlen(buffer->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer->text + length, sizeof buffer->text - length, format, arguments);
    va_end(arguments);
}

bool text_open(struct text *text, struct error *error) {
    text->stream = open_memstream(&text->buffer, &text->length);
    return text->stream || out_of_memory(error);
}

char *text_close(struct text *text, struct arena *arena) {
    bool whole = !ferror(text->stream);
    whole = fclose(text->stream) == 0 && whole;
    char *copy = NULL;
    if (whole || out_of_memory(arena->error))
        copy = arena_copy(arena, text->buffer, text->length);
    free(text->buffer);
    return copy;
}

enum { LONGEST_GUESS = 40 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int64_t edits[LONGEST_GUESS + 1][LONGEST_GUESS + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int64_t best = i + j;
            if (i > 0 && j > 0)
                best = min64(edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]),
                             min64(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = min64(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return (int)edits[a_length][b_length];
}

// A short word with another letter is another word, as `nx` is to `dx`, and `cot` to `cos`.
static bool only_replaces_a_letter(const char *a, const char *b, int length) {
    int differing = 0;
    for (int i = 0; i < length; i++)
        differing += !same_letter(a[i], b[i]);
    return differing == 1;
}

void guess_offer(struct guess *guess, const char *candidate) {
    int word_length = (int)strnlen(guess->word, LONGEST_GUESS + 1);
    int length = (int)strnlen(candidate, LONGEST_GUESS + 1);
    if (word_length > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    if (length == word_length && length <= 3 &&
        only_replaces_a_letter(guess->word, candidate, length))
        return;
    int distance = edit_distance(guess->word, word_length, candidate, length);
    bool close =
        distance <= 1 + length / 5 && distance < (length > word_length ? length : word_length);
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

bool is_one_of(const char *word, const char *words) {
    for (size_t length = 0; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strlen(word) == length && strncasecmp(word, words, length) == 0)
            return true;
    }
    return false;
}

bool is_name_character(char character) {
    return isalnum((unsigned char)character) || character == '_' || (unsigned char)character > 127;
}

bool is_name(const char *text) {
    if (!*text || isdigit((unsigned char)*text))
        return false;
    while (is_name_character(*text))
        text++;
    return !*text;
}

struct phrase time_text(double time, double start, int digits) {
    struct phrase phrase;
    double more = time != start ? floor(log10(fabs(time / (time - start)))) : 0;
    snprintf(phrase.text, sizeof phrase.text, "%.*g", (int)fmin(17, digits + fmax(0, more)), time);
    return phrase;
}
