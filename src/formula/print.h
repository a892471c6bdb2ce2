// Programs as the bodies of CUDA functions. No text of the user's gets into them.
//
// Constants are written out if `first_constant` is negative. Otherwise they are read from
// functions->constants, from that entry on, so that one text serves all members of a sweep.
#pragma once

#include <stdio.h>

#include "formula/program.h"

// The code returns a struct term, from x, w, t and functions. That of a fused program sets entry i
// of its outputs, from solver, t, with_derivatives and functions.
void program_print(const struct program *program, int first_constant, FILE *stream);

// The code is that of program_enclose(), from box, found and functions.
void program_print_enclosure(const struct program *program, int first_constant, FILE *stream);

// Stores its constants in that order, unless `constants` is NULL. Returns how many it has.
int program_constants(const struct program *program, double *constants);

// Continues a hash of all that the text depends on, constants aside.
uint64_t program_hash(const struct program *program, uint64_t hash);
