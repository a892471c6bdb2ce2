// The names that a result goes through, and the lock that guards them.
//
// A result is built as .NAME.new, becomes NAME.part once it holds a row, and NAME once it is whole.
// Each change is a rename, so an older result stays as it is until that moment, even for a program
// that has it open. A lock on .NAME.lock keeps a second run out; the result itself is never locked.
#pragma once

#include "base/arena.h"

struct lock {
    const char *final, *part, *temporary, *lock_path;
    const char *checkpoints; // For those that are not in the result; see checkpoints.h.
    int descriptor;          // Of the lock file; 0 until the lock is taken.
    bool overwrite;          // A file with the final name may be replaced.
    bool is_part;            // This run's file has the .part name.
};

bool lock_name(struct lock *lock, const char *path, struct arena *arena);

// Refuses to replace a result, finished or not, unless it may.
bool lock_check_free(const struct lock *lock, bool may_replace_final, bool may_replace_part,
                     struct error *error);

// Refuses a file that the disk or the size limit has no room for.
bool lock_check_room(const struct lock *lock, double bytes, struct error *error);

// Makes the folder, and takes the lock if it is not held yet.
bool lock_take(struct lock *lock, struct error *error);

bool lock_rename_to_part(struct lock *lock, struct error *error);
bool lock_rename_to_final(struct lock *lock, struct error *error);
void lock_release(struct lock *lock);
