/* IDs for the threads that the kernel names as running next or as wakers, profiled or not. */
#pragma once

#include "engine/recorder/tasks.h"

typedef struct {
    ebs_tasks *tasks;
    GHashTable *strangers; /* by TID */
} ebs_neighbours;

void ebs_neighbours_init(ebs_neighbours *neighbours, ebs_tasks *tasks);
void ebs_neighbours_clear(ebs_neighbours *neighbours);

/* EBS_NONE if the kernel gave no TID. */
uint32_t ebs_neighbours_id(ebs_neighbours *neighbours, pid_t pid, pid_t tid, int64_t time_ns);

/* No record tells of a stranger's end, so without this a run that never ends would carry them all
 * from each segment to the next. */
void ebs_neighbours_forget_ended(ebs_neighbours *neighbours);
