/* Source lines and inlined functions, from DWARF. */
#pragma once

typedef struct {
    const char *function;
    const char *file; /* NULL if not known */
    unsigned line; /* in an outer function, the line that calls the inlined one; 0 if not known */
} ebs_source_place;
