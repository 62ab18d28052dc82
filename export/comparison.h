/* What `ebs diff` exports, as a picture or a page. */
#pragma once

#include "analysis/diff/diff.h"

typedef struct ebs_comparison {
    const ebs_runs *runs; /* read as top-down trees */
    const ebs_matching *matching;
    const ebs_diff *diff;
    const char *title;
    const char *note; /* or NULL */
} ebs_comparison;

/* A node of a call tree. */
typedef struct {
    uint32_t parent; /* a lower index; frame 0 is the root */
    const char *function;
    const char *module; /* or NULL */
    double weights[2];  /* with its callees; in a comparison, before and after */
    bool changed;       /* by more than sampling error */
} ebs_tree_frame;

/* An array of ebs_tree_frame with the root alone. */
GArray *ebs_tree_new(void);

/* The call trees of all runs as one, for an event that has stacks. */
GArray *ebs_comparison_tree(const ebs_comparison *comparison, const char *event);
