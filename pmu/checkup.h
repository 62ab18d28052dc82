/* What this machine and user can and cannot sample, found by trying. */
#pragma once

#include <glib.h>

typedef enum {
    EBS_CHECK_OK,
    EBS_CHECK_LIMITED, /* ebs runs, with less */
    EBS_CHECK_BLOCKED, /* ebs cannot record at all */
    EBS_CHECK_UNKNOWN, /* another check's failure hides the answer */
} ebs_check_status;

typedef struct {
    const char *name;
    ebs_check_status status;
    char *finding;
    char *remedy; /* NULL if none is needed or known */
} ebs_check;

/* Of ebs_check; always the same checks in the same order. */
GArray *ebs_checkup(void);
