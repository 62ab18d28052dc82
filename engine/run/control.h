/* The FIFOs of --control, which speak perf's protocol. */
#pragma once

#include "engine/plan/plan.h"

typedef enum {
    EBS_CONTROL_ENABLE,
    EBS_CONTROL_DISABLE,
    EBS_CONTROL_STOP,
    EBS_CONTROL_MARK,
} ebs_control_command;

/* `argument` is the rest of the line. */
typedef void (*ebs_control_handler)(void *context, ebs_control_command command,
                                    const char *argument);

typedef struct {
    int fd; /* to poll; -1 without --control */
    int ack_fd;
    const ebs_plan *plan;
    uint64_t enabled; /* a bit for each of the activity's events that the program wants on */
} ebs_control;

ebs_error *ebs_control_open(ebs_control *control, const ebs_plan *plan);
void ebs_control_close(ebs_control *control);

/* Passes each waiting command to `obey`, and then acknowledges it. */
void ebs_control_serve(ebs_control *control, ebs_control_handler obey, void *context);
