// A sweep's worst member need not be an extreme in any parameter. The stored fields show which
// members are least resolved, and the check takes those too.
#pragma once

#include "accuracy/members.h"
#include "output/sink.h"

enum { MOST_SUSPECTS = 4 };

// Adds up to MOST_SUSPECTS members to `count` that have been picked, and returns the new count.
int add_suspects(const struct sink *sink, int field_count, int64_t *members, int count,
                 struct error *error);
