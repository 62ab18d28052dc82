/* What a report asks of its results. */
#pragma once

#include "analysis/source/locator.h"

typedef enum {
    EBS_BY_FUNCTION = 1 << 0,
    EBS_BY_MODULE = 1 << 1,
    EBS_BY_LINE = 1 << 2,
    EBS_BY_THREAD = 1 << 3,
    EBS_BY_PROCESS = 1 << 4,
    EBS_BY_CPU = 1 << 5,
    EBS_BY_HOST = 1 << 6,
    EBS_BY_RANK = 1 << 7,
    EBS_BY_FILE = 1 << 8,
    EBS_BY_REASON = 1 << 9,
    /* The keys that name a place in the code; the others name a group. */
    EBS_BY_PLACE = EBS_BY_FUNCTION | EBS_BY_MODULE | EBS_BY_LINE,
    /* The keys that all of a result agrees in. */
    EBS_BY_RESULT = EBS_BY_HOST | EBS_BY_RANK | EBS_BY_FILE,
} ebs_key;

typedef enum {
    EBS_FLAT,
    EBS_TOP_DOWN,
    EBS_BOTTOM_UP
} ebs_shape;

typedef struct {
    unsigned keys; /* of ebs_key */
    ebs_shape shape;
    const char *event;    /* or a ratio; NULL for every sampled event and ratio */
    bool imbalance;       /* also find how each row spreads over the ranks */
    ebs_locator *locator; /* or NULL, for the recorded names alone */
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
