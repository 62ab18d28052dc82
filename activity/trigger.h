/* What makes a flight recorder save a snapshot by itself. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef enum {
    EBS_TRIGGER_CPU,    /* cpu>90%/5s */
    EBS_TRIGGER_WAIT,   /* wait>100ms, wait:THREAD>100ms */
    EBS_TRIGGER_REGION, /* region:NAME>50ms */
} ebs_trigger_kind;

typedef struct {
    ebs_trigger_kind kind;
    char *text; /* as it was written */
    char *name; /* of the thread or region, with * and ? as wildcards; or NULL */
    int64_t length_ns;
    double percent;
} ebs_trigger;

enum {
    EBS_MOST_TRIGGERS = 32
};

#define EBS_TRIGGER_SEPARATOR ";"

GArray *ebs_triggers_new(void); /* of ebs_trigger */

/* Replaces `triggers` by those that `text` lists; "none" lists none. */
ebs_error *ebs_triggers_parse(const char *text, GArray *triggers);

char *ebs_triggers_format(const GArray *triggers); /* NULL if there are none */

const char *ebs_trigger_kind_name(ebs_trigger_kind kind);
