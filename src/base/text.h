// Text for people: numbers, sizes, durations, and the nearest word to a typo.
#pragma once

#include <stdio.h>

#include "base/arena.h"

// Short text returned by value, for use within one expression: printf("%s", bytes_text(n).text).
struct phrase {
    char text[48];
};

struct phrase number_text(double number); // The fewest digits that read back exactly.
struct phrase bytes_text(double bytes);   // In powers of 1024.
struct phrase seconds_text(double seconds);
struct phrase rate_text(double updates_per_second);

// So many digits of the time since `start`, however far that is from 0.
struct phrase time_text(double time, double start, int digits);

// A message that is built in pieces, on the stack. Start it as {0}. What does not fit is cut off.
struct text_buffer {
    char text[1024];
};

void text_add(struct text_buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

static inline bool text_is_empty(const struct text_buffer *buffer) {
    return buffer->text[0] == '\0';
}

// Collects what is printed to `stream`. text_close() returns it as a string in the arena.
struct text {
    FILE *stream;
    char *buffer;
    size_t length;
};

bool text_open(struct text *text, struct error *error);
char *text_close(struct text *text, struct arena *arena);

// Finds the likeliest meaning of a word among the candidates offered; `best` may stay NULL.
struct guess {
    const char *word;
    const char *best;
    int distance;
};

void guess_offer(struct guess *guess, const char *candidate);

// Whether the word, in any letter case, is among these words, which are separated by spaces.
bool is_one_of(const char *word, const char *words);

// Letters, digits and underscores, not starting with a digit. Bytes beyond ASCII are letters.
bool is_name_character(char character);
bool is_name(const char *text);
