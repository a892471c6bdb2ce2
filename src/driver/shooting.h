// The periodic state of any problem, by shooting: it looks for the start that one period of
// implicit steps leads back to.
//
// What a period changes is its *residual*. Whatever is fast settles within a few periods by itself.
// What is slow would take thousands, so envelope.h extrapolates it. Anderson's acceleration
// (Walker and Ni, SIAM J. Numer. Anal. 49, 2011) makes up for the errors of that. A state that is
// found is then disturbed, to see whether it is stable.
#pragma once

#include "driver/envelope.h"

enum { ANDERSON_DEPTH = 8, SHOOTING_VECTORS = ENVELOPE_VECTORS + 2 * ANDERSON_DEPTH + 8 };

// It sets the search's member, or else its reason or its outcome.
void shooting_find(struct cycle_search *search);
