/* From an event's name to what the kernel needs to count it on this machine. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/notices.h"

typedef enum {
    EBS_EVENT_CLOCK,    /* cpu-clock and task-clock: one event is a nanosecond */
    EBS_EVENT_SOFTWARE, /* counted by the kernel; never waits for a counter */
    EBS_EVENT_HARDWARE, /* needs a counter, so it may be multiplexed */
} ebs_event_kind;

enum {
    EBS_PRECISE_UNSET = -1,
    EBS_PRECISE_BEST = 4
};

typedef struct {
    const char *name;
    int precise;      /* 0 to 3 or EBS_PRECISE_*; a level in the name is used when unset */
    bool strict;      /* fail instead of substituting or stepping down */
    bool system_wide; /* it will be opened on CPUs, not on tasks */
} ebs_event_request;

typedef struct {
    char *name;      /* as reported: "cpu-clock" after substitution, "cpu_atom/cycles/" if hybrid;
                      * without a period modifier */
    char *requested; /* as the user wrote it */
    char *cpus;      /* the CPUs that have this PMU as a kernel list ("0-15"), or NULL for all */
    ebs_event_kind kind;
    /* Says what to count: size, type, config*, exclude_* and precise_ip. The rest is zero. */
    struct perf_event_attr attr;
    uint64_t period;         /* from a modifier in the name, or 0 */
    uint64_t default_period; /* for an event that is neither calibrated nor given a value */
    uint64_t lowest_period;  /* the smallest value that is safe and that the PMU honours */
    uint64_t period_step;    /* the PMU rounds values to a multiple of this; 1 for most */
    bool kernel_hidden;      /* kernel code was left out because this user may not see it */
    char *pmu;               /* its PMU in sysfs; NULL for the kernel's own events */
    int precise_asked;       /* by the name or the request: 0 to 3 or EBS_PRECISE_* */
    bool levels_named;       /* the name chose among user, kernel and hypervisor code */
} ebs_event;

/* On a hybrid CPU a generic event's config holds its PMU's type from this bit up. */
#define EBS_PMU_TYPE_SHIFT 32
/* Arm's architecture gives event numbers below this the same meaning on every core. */
#define EBS_ARM_COMMON_EVENTS 0x40

void ebs_event_free(ebs_event *event);

/* An array that owns its ebs_events. */
GPtrArray *ebs_events_new(void);

/* "type=4,config=0x20d1" */
char *ebs_event_encoding(const ebs_event *event);

/* Appends one ebs_event to `events`, or one per core type on a hybrid CPU. Each was opened once,
 * as a sampling event, to see that it works.
 * An unknown or malformed name is a usage error with errnum 0 and the nearest name. A known event
 * that cannot be sampled here is a usage error with the kernel's errnum and the remedy. */
ebs_error *ebs_event_resolve(const ebs_event_request *request, GPtrArray *events,
                             ebs_notices *notices);

/* The steps of ebs_event_resolve for an event from ebs_event_encode. Trying it opens it, steps
 * down to what the kernel allows and sets its periods; it substitutes nothing. */
ebs_error *ebs_event_try(ebs_event *event, bool system_wide);
int ebs_event_best_precision(const ebs_event *event);
void ebs_event_set_periods(ebs_event *event);
const char *ebs_event_why_less_precise(const ebs_event *event);

/* A reason to think that an event which opens will not count, or NULL. */
char *ebs_event_doubt(const ebs_event *event);

/* Splits "a,cpu/event=1,umask=2/,b" at the commas that part events. */
GStrv ebs_event_split_list(const char *list);

/* Whether these events can be on the counters at the same time, as one group. */
bool ebs_events_fit_together(const ebs_event *const *events, size_t count, bool system_wide);
