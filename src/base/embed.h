// Builds a file of the source tree into the program, as a string.
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n"             \
            ".incbin \"" path "\"\n.byte 0\n.popsection");                                         \
    extern __attribute__((visibility("hidden"))) const char name[] // NOLINT: a declaration.
