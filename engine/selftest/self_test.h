/* Holds this machine's PMU, as ebs programs it, to work whose answers are known. */
#pragma once

#include "base/error.h"

typedef enum {
    EBS_SELF_TEST_PASS,
    EBS_SELF_TEST_FAIL,
    EBS_SELF_TEST_UNAVAILABLE, /* the machine or this user lacks what it needs */
} ebs_self_test_status;

typedef struct {
    const char *name;
    const char *pmu; /* NULL without one */
    const char *expected;
    ebs_self_test_status status;
    char *found; /* what was measured, or why nothing could be */
} ebs_self_test;

/* Gives an array of ebs_self_test: the same tests for each kind of core that this process may run
 * on. It fails only if no event opens. The thread stays bound to one CPU. */
ebs_error *ebs_run_self_tests(GArray **tested);
