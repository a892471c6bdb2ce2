// Finds a number by its name, in a time that does not grow with how many there are.
#pragma once

#include "base/arena.h"

// Empty when zeroed.
struct names {
    struct name_slot *slots;
    size_t count, room;
};

enum { NO_NAME = -1 };

int names_find(const struct names *names, const char *name);

// Gives a new name the next number, from 0. Its text must outlive the index.
bool names_add(struct names *names, const char *name, struct arena *arena);
