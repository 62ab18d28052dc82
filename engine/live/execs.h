/* When a process runs a set-user-ID program, the kernel takes its own events away, and writes an
 * exit record though it lives on. That record comes between the exec's record and the first mapping
 * of the new program, where no true exit can. */
#pragma once

#include "engine/live/counters.h"

typedef struct {
    ebs_counters *counters;
    GHashTable *under_way; /* by PID, the names of the programs that are not mapped yet */
    unsigned lost;
} ebs_execs;

void ebs_execs_init(ebs_execs *execs, ebs_counters *counters);
void ebs_execs_clear(ebs_execs *execs);

void ebs_execs_begin(ebs_execs *execs, pid_t pid, const char *name);
void ebs_execs_end(ebs_execs *execs, pid_t pid); /* at a mapping */
void ebs_execs_end_all(ebs_execs *execs);        /* after mappings were lost */

/* Call it for each exit record. Returns whether it was a false one, and has then dealt with it. */
bool ebs_execs_take_false_exit(ebs_execs *execs, const ebs_sample_id *task);
