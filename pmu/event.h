/* From an event's name to what the kernel needs to count it on this machine. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/notices.h"
#include "pmu/attribute.h"

typedef enum {
    EBS_EVENT_CLOCK,    /* cpu-clock and task-clock: one event is a nanosecond */
    EBS_EVENT_SOFTWARE, /* counted by the kernel; never waits for a counter */
    EBS_EVENT_HARDWARE, /* needs a counter, so it may be multiplexed */
} ebs_event_kind;

enum {
    EBS_PRECISE_UNSET = -1,
    EBS_PRECISE_BEST = 4
};

/* Where a sample's data address comes from. */
typedef enum {
    EBS_NO_ADDRESSES,
    EBS_ADDRESSES_FROM_FAULTS,    /* PERF_SAMPLE_ADDR */
    EBS_ADDRESSES_FROM_PMU,       /* with PERF_SAMPLE_DATA_SRC and _WEIGHT too */
    EBS_ADDRESSES_FROM_REGISTERS, /* PERF_SAMPLE_REGS_USER, to be worked out with the code */
} ebs_address_method;

/* Stands for the best way to sample loads and stores here: PEBS, IBS, or else the timer. */
#define EBS_MEMORY_ACCESSES "memory-accesses"

typedef struct {
    const char *name;
    const char *code;  /* terms for the cores' PMU, which make `name` a label; or NULL */
    const char *probe; /* the tracepoint that was made for a probe, with any modifiers; or NULL */
    const char *pmu;   /* the one core PMU that it is wanted on, or NULL */
    int precise;       /* 0 to 3 or EBS_PRECISE_*; a level in the name is used when unset */
    uint64_t period;   /* given beside the name, or 0 */
    bool has_rivals;   /* other events may be precise too */
    bool strict;       /* fail instead of substituting or stepping down */
    ebs_event_use use;
} ebs_event_request;

typedef struct {
    char *name;      /* as reported: "cpu-clock" after substitution, "cpu_atom/cycles/" if hybrid;
                      * without a period modifier */
    char *requested; /* as the user wrote it */
    char *cpus;      /* the CPUs that have this PMU as a kernel list ("0-15"), or NULL for all */
    ebs_event_kind kind;
    /* What to count, and the fields for addresses and branches; pmu/attribute.h adds the rest. */
    struct perf_event_attr attr;
    ebs_event_use use; /* that it was tried for */
    ebs_address_method addresses;
    uint64_t period;         /* from a modifier in the name, or 0 */
    uint64_t default_period; /* for an event that is neither calibrated nor given a value */
    uint64_t lowest_period;  /* the smallest value that is safe and that the PMU honours */
    uint64_t period_step;    /* the PMU rounds values to a multiple of this; 1 for most */
    bool kernel_hidden;      /* kernel code was left out because this user may not see it */
    char *pmu;               /* its PMU in sysfs; NULL for the kernel's own events */
    int precise_asked;       /* by the name or the request: 0 to 3 or EBS_PRECISE_* */
    bool spares_level_3;     /* EBS_PRECISE_BEST stops at 2 */
    bool guests_named;       /* the name chose between host and guests */
    bool is_probe;           /* a uprobe or a USDT site */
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

/* Whether its samples come from AMD's Instruction-Based Sampling. */
bool ebs_event_uses_ibs(const ebs_event *event);

/* Whether, in frequency mode, a sample has the period that begins, not the one that has ended. */
bool ebs_event_reports_next_period(const ebs_event *event);

/* Sets the default, the lowest and the step as far as they are known without a trial. */
void ebs_event_set_periods(ebs_event *event);

/* The highest precision that sysfs promises. */
int ebs_event_best_precision(const ebs_event *event);

/* A reason to think that an event which opens will not count, or NULL. */
char *ebs_event_doubt(const ebs_event *event);

/* A new event that the kernel demands before this one in its group, or NULL. It only counts. */
ebs_event *ebs_event_new_leader(const ebs_event *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_event, ebs_event_free)

/* Splits "a,cpu/event=1,umask=2/,b" at the commas that part events. */
GStrv ebs_event_split_list(const char *list);
