/* A result's wake-ups, from the latest to the earliest. */
#pragma once

#include "result/reader.h"

/* Returns whether to go on. */
typedef bool (*ebs_wake_visitor)(void *context, const ebs_transition *wake);

/* Visits the EBS_WOKEN transitions that are no later than `to_ns`, without their stacks, against
 * the order in which they were written: nearly that of time. */
void ebs_result_scan_wakes_back(ebs_result *result, int64_t to_ns, ebs_wake_visitor visit,
                                void *context);
