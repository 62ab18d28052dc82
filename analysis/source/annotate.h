/* A function's share of one event, by instruction and by source line. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/source/locator.h"
#include "analysis/stack_filter.h"

typedef struct {
    uint64_t samples; /* its own */
    uint64_t self;
    uint64_t total;      /* with what it calls; recursion counts once */
    uint64_t last_stack; /* the number of the stack that was last added to `total` */
} ebs_annotated_cost;

typedef struct {
    const char *file;
    unsigned line;
    ebs_annotated_cost cost;
} ebs_annotated_line;

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *text;         /* NULL if the code cannot be read or understood */
    const char *inlined;      /* the innermost function that is inlined here, or NULL */
    ebs_annotated_line *line; /* NULL if not known */
    ebs_annotated_cost cost;
} ebs_annotated_instruction;

typedef struct {
    const ebs_module *module;
    ebs_function function;
    const char *name;
    const char *only_inlined; /* if not NULL, this is just that function's part of `function` */
    ebs_annotated_cost cost;
    ebs_annotated_cost unplaced; /* of the instructions that have no line */
    GArray *instructions;        /* of ebs_annotated_instruction, by address */
    GPtrArray *lines;            /* of ebs_annotated_line, by file and line */
    GStringChunk *texts;
} ebs_annotation;

typedef struct {
    const char *function; /* NULL for the one in the binary that has the most of the event */
    const char *module;   /* NULL for any */
    const char *event;
    ebs_stack_filter *filter; /* or NULL */
} ebs_annotate_request;

/* `annotations` gets one for each function that goes by the name, the costliest first. The name may
 * lack its scope and parameters. Free them before `view`. */
ebs_error *ebs_annotate(const ebs_view *view, ebs_locator *locator,
                        const ebs_annotate_request *request, ebs_notices *notices,
                        GPtrArray **annotations, uint64_t *event_total);
