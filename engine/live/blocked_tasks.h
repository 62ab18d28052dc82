/* On attaching, finds where each task that is already blocked waits, and for whose lock. It only
 * reads /proc and the tasks' memory: no task is stopped, and no system call interrupted. */
#pragma once

#include "engine/live/feed.h"

/* Call it once all tasks have been found, and before the recorder starts. */
void ebs_describe_blocked_tasks(ebs_feed *feed);
