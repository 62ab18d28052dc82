/* Compiles a file into the program. The object must depend on the file in a module.mk. */
#pragma once

/* Defines `name`, the file's bytes and then a NUL, and `name_end`, which points at that NUL. */
#define EBS_EMBED(name, path)                                                                      \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n"             \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")));                                \
    extern const char name##_end[] __attribute__((visibility("hidden")))
