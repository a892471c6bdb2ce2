#include "base/names.h"

#include <string.h>

#include "base/cache.h"

struct name_slot {
    const char *name;
    int number;
};

// Its slot, or the empty one where it belongs. At least half are always empty.
static struct name_slot *slot_of(const struct names *names, const char *name) {
    size_t at = cache_hash(0, name, strlen(name));
    while (names->slots[at % names->room].name &&
           strcmp(names->slots[at % names->room].name, name) != 0)
        at++;
    return &names->slots[at % names->room];
}

int names_find(const struct names *names, const char *name) {
    const struct name_slot *slot = names->room ? slot_of(names, name) : NULL;
    return slot && slot->name ? slot->number : NO_NAME;
}

bool names_add(struct names *names, const char *name, struct arena *arena) {
    if (2 * names->count >= names->room) {
        struct names larger = {NULL, names->count, 2 * names->room + 7};
        larger.slots = arena_array(arena, larger.room, sizeof *larger.slots);
        if (!larger.slots)
            return false;
        for (size_t i = 0; i < names->room; i++)
            if (names->slots[i].name)
                *slot_of(&larger, names->slots[i].name) = names->slots[i];
        *names = larger;
    }
    *slot_of(names, name) = (struct name_slot){name, (int)names->count++};
    return true;
}
