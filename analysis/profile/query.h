/* What a report asks of its results. */
#pragma once

#include "analysis/frames.h"
#include "analysis/keys.h"

typedef enum {
    EBS_FLAT,
    EBS_TOP_DOWN,
    EBS_BOTTOM_UP,
    EBS_AROUND, /* the callers of the filter's `around` function, then it and its callees */
} ebs_shape;

/* What becomes of a function that the compiler inlined into another. */
typedef enum {
    EBS_INLINED_FOLDED, /* it counts in the function that holds it */
    EBS_INLINED_FRAMES, /* it is a frame like any other */
    EBS_INLINED_PARTS,  /* it is folded, and in a flat list is also a part below its holder */
} ebs_inlining;

typedef struct {
    ebs_key_set keys;
    ebs_shape shape;
    const char *event;        /* or a metric; NULL for every sampled event and metric */
    bool imbalance;           /* also find how each row spreads over the ranks */
    ebs_locator *locator;     /* or NULL, for the recorded names alone */
    bool recorded_names;      /* a debug file that was found since changes no function's name */
    ebs_stack_filter *filter; /* or NULL */
    ebs_inlining inlining;
    bool leaves_only; /* callers are not looked at, which is quicker and gives no totals */
    bool groups_only; /* the places are left out of the ledger */
} ebs_query;

/* An event that is made from context switches has these three series. */
enum {
    EBS_SERIES_WHOLE,
    EBS_SERIES_PREEMPTION,
    EBS_SERIES_SYNCHRONIZATION,
    EBS_SWITCH_SERIES
};
