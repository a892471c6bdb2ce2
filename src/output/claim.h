// The names that a result goes through, and the right to use them.
//
// A result is built as .NAME.new, becomes NAME.part once it holds a row, and NAME once it is whole.
// Each change is a rename, so an older result stays as it is until that moment, even for a program
// that has it open. A lock on .NAME.lock keeps a second run out; the result itself is never locked.
#pragma once

#include "base/arena.h"

struct claim {
    const char *final, *part, *temporary, *lock_path;
    int lock;       // A descriptor; 0 or less until taken.
    bool overwrite; // Of the final name.
    bool shown;     // This run's file has the .part name.
};

bool claim_name(struct claim *claim, const char *path, struct arena *arena);

// Refuses to replace a result, finished or not, unless it may.
bool claim_check_free(const struct claim *claim, bool may_replace_final, bool may_replace_part,
                      struct error *error);

// Refuses a file that the disk or the size limit has no room for.
bool claim_check_room(const struct claim *claim, double bytes, struct error *error);

// Makes the folder, and takes the lock if it is not held yet.
bool claim_take(struct claim *claim, struct error *error);

bool claim_show(struct claim *claim, struct error *error);
bool claim_finish(struct claim *claim, struct error *error);
void claim_release(struct claim *claim);
