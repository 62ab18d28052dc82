/* What a result of `ebs stat` keeps as if it were counted by an event, in nanoseconds. */
#pragma once

#define EBS_ELAPSED_TIME "elapsed-time" /* for which counting was on */
#define EBS_USER_TIME "user-time"       /* these two are the kernel's, of a launched application */
#define EBS_SYSTEM_TIME "system-time"

enum {
    EBS_MOST_REPEATS = 1000
};
