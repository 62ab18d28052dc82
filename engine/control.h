/* The FIFOs of --control, which speak perf's protocol. */
#pragma once

#include "base/error.h"
#include "base/notices.h"

typedef enum {
    EBS_CONTROL_ENABLE,
    EBS_CONTROL_DISABLE,
    EBS_CONTROL_STOP,
} ebs_control_command;

typedef struct {
    int fd; /* to poll; -1 without --control */
    int ack_fd;
} ebs_control;

/* Either path may be NULL. */
ebs_error *ebs_control_open(ebs_control *control, const char *path, const char *ack_path);
void ebs_control_close(ebs_control *control);

/* Passes each waiting command to `obey`, if it is not NULL, and then acknowledges it. */
void ebs_control_serve(const ebs_control *control,
                       void (*obey)(void *context, ebs_control_command command), void *context,
                       ebs_notices *notices);
