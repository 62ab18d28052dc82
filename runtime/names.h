/* The functions and lines of a language's frames, each kept once for the whole run. They never
 * change or move, so their addresses serve as IDs, and the writing thread can read them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    const char *name;
    const char *module;
    const char *file; /* NULL if not known */
} ebs_runtime_function;

typedef struct {
    const ebs_runtime_function *function;
    uint32_t line; /* 0 if not known */
} ebs_runtime_frame;

typedef struct ebs_runtime_names ebs_runtime_names;

ebs_runtime_names *ebs_runtime_names_new(void);
void ebs_runtime_names_free(ebs_runtime_names *names);

/* A program can make new functions without end, so past 32 MiB these two return NULL for what they
 * do not have yet. `function` may be NULL, and then so is the frame. */
const ebs_runtime_function *ebs_runtime_names_function(ebs_runtime_names *names, const char *name,
                                                       const char *module, const char *file);
const ebs_runtime_frame *ebs_runtime_names_frame(ebs_runtime_names *names,
                                                 const ebs_runtime_function *function,
                                                 uint32_t line);

gboolean ebs_runtime_names_are_full(const ebs_runtime_names *names);
