/* What a report asks of its results. */
#pragma once

#include "analysis/frames.h"
#include "analysis/keys.h"

typedef enum {
    EBS_FLAT,
    EBS_TOP_DOWN,
    EBS_BOTTOM_UP
} ebs_shape;

typedef struct {
    ebs_key_set keys;
    ebs_shape shape;
    const char *event;    /* or a ratio; NULL for every sampled event and ratio */
    bool imbalance;       /* also find how each row spreads over the ranks */
    ebs_locator *locator; /* or NULL, for the recorded names alone */
    bool recorded_names;  /* the locator is for the keys alone */
    bool inlined;         /* inlined functions are frames of their own */
    bool leaves_only;     /* callers are not looked at, which is quicker and gives no totals */
    bool groups_only;     /* the places are left out of the ledger */
} ebs_query;

/* An event that is made from context switches has these three series. */
enum {
    EBS_SERIES_WHOLE,
    EBS_SERIES_PREEMPTION,
    EBS_SERIES_SYNCHRONIZATION,
    EBS_SWITCH_SERIES
};
