/* For formats that know only one machine: each host's CPUs are numbered after those of the hosts
 * before it. */
#pragma once

#include "analysis/select/selection.h"

typedef struct {
    size_t index;  /* in order of first sight */
    int first_cpu; /* the number that its CPU 0 gets */
    int cpu_count;
} ebs_host;

/* The host of each result. With several, a notice gives the numbering. */
ebs_host *ebs_number_hosts(const ebs_selection *selection, ebs_notices *notices);
