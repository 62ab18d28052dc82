/* A function's share of one event, by instruction and by source line. */
#pragma once

#include <math.h>

#include "analysis/select/selection.h"
#include "analysis/source/locator.h"
#include "analysis/stack_filter.h"
#include "base/search.h"

typedef struct {
    uint64_t samples; /* its own */
    uint64_t self;
    uint64_t total;        /* with what it calls; recursion counts once */
    uint64_t last_stack;   /* the number of the stack that was last added to `total` */
    uint64_t taken;        /* branch records that start here */
    uint64_t mispredicted; /* of those */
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
    bool is_branch;
    uint64_t reached;   /* times that it is known from branch records to have run */
    uint64_t not_taken; /* those of them after which the next instruction ran */
} ebs_annotated_instruction;

typedef struct {
    const ebs_module *module;
    ebs_function function;
    const char *name;
    const char *only_inlined; /* if not NULL, this is just that function's part of `function` */
    ebs_annotated_cost cost;
    bool lines_only; /* a Python or Java function, whose addresses only stand for lines */
    ebs_annotated_cost unplaced; /* of the instructions that have no line */
    GArray *instructions;        /* of ebs_annotated_instruction, by address */
    GPtrArray *lines;            /* of ebs_annotated_line, by file and line */
    GStringChunk *texts;
} ebs_annotation;

/* The listed instruction that holds `address`, or NULL. */
static inline ebs_annotated_instruction *
ebs_annotation_instruction_at(const ebs_annotation *annotation, uint64_t address)
{
    ebs_annotated_instruction *all = (ebs_annotated_instruction *)annotation->instructions->data;
    size_t rank = EBS_COUNT_LEADING(i, annotation->instructions->len, all[i].address <= address);
    return rank && address - all[rank - 1].address < all[rank - 1].size ? &all[rank - 1] : NULL;
}

/* How often a branch was taken when it was reached; NaN for other instructions, and if not known.
 */
static inline double ebs_instruction_taken_pct(const ebs_annotated_instruction *instruction)
{
    return instruction->is_branch && instruction->reached
               ? 100 - 100.0 * (double)instruction->not_taken / (double)instruction->reached
               : NAN;
}

typedef struct {
    const char *function; /* NULL for the one in the binary that has the most of the event */
    const char *module;   /* NULL for any */
    const char *event;
    ebs_stack_filter *filter; /* or NULL */
    size_t costliest; /* if not 0, up to this many functions of the binaries, in place of one */
} ebs_annotate_request;

/* `annotations` gets one for each function that goes by the name, the costliest first. The name may
 * lack its scope and parameters. Free them before `view`. */
ebs_error *ebs_annotate(const ebs_view *view, ebs_locator *locator,
                        const ebs_annotate_request *request, ebs_notices *notices,
                        GPtrArray **annotations, uint64_t *event_total);
