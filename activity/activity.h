/* An activity: everything that the user can say about one run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "activity/trigger.h"

typedef enum {
    EBS_CALIBRATE_PER_EVENT,
    EBS_CALIBRATE_NONE,
    EBS_CALIBRATE_ALL,
} ebs_calibration;

typedef enum {
    EBS_STACKS_AUTO,
    EBS_STACKS_DWARF,
    EBS_STACKS_FP,
    EBS_STACKS_NONE,
} ebs_stacks;

typedef enum {
    EBS_UNSET = -1,
    EBS_NO,
    EBS_YES
} ebs_choice;

enum {
    EBS_DURATION_UNSET = -1,
    EBS_DURATION_NONE = 0
};

enum {
    EBS_LARGEST_XML = 1 << 20, /* bytes in an activity or an event file */
    EBS_MOST_EVENTS = 64,      /* and as many metrics */
    EBS_MOST_GROUPS = 1024,    /* in one event file */
    EBS_MOST_VARIABLES = 1024,
    EBS_HIGHEST_RATE = 100000,
    EBS_SMALLEST_MAX_SIZE = 4096
};

/* Every `place` is "FILE:LINE" for ebs_error_at, or NULL for what came from an option. */

typedef struct {
    char *name;
    char *pmu;             /* the one kind of core that it is for, or NULL */
    char *code;            /* terms for the cores' PMU, which make `name` a label; or NULL */
    uint64_t sample_after; /* 0 if it has no value of its own */
    ebs_choice calibrate;
    int precise; /* 0 to 3 or EBS_PRECISE_* */
    bool optional;
    char *group; /* the group that it came from, or NULL */
    char *place;
} ebs_event_setting;

ebs_event_setting *ebs_event_setting_new(const char *name);
ebs_event_setting *ebs_event_setting_copy(const ebs_event_setting *event);
void ebs_event_setting_free(ebs_event_setting *event);

/* In any letter case; NULL if there is none. */
ebs_event_setting *ebs_events_find(const GPtrArray *events, const char *name);

/* The same, but a formula may leave out the modifiers if that still means one event. */
ebs_event_setting *ebs_events_find_operand(const GPtrArray *events, const char *name);

/* A <metric>, or a <ratio>. A text that was not given is NULL. */
typedef struct {
    char *name;
    char *pmu; /* the one kind of core that it is for */
    char *formula;
    char *of; /* a ratio's two events, from which its formula is made */
    char *per;
    char *unit;
    char *parent;
    char *description;
    bool hidden; /* it only serves other formulas */
    char *group;
    char *place;
    GStrv operand_places; /* "FILE:LINE:COLUMN" for each name in the formula */
} ebs_metric_setting;

ebs_metric_setting *ebs_metric_setting_copy(const ebs_metric_setting *metric);
void ebs_metric_setting_free(ebs_metric_setting *metric);

typedef struct {
    char *name;                /* NULL if it has none */
    char *description;         /* likewise */
    bool named_by_name_option; /* --name, which elsewhere chooses processes */

    GStrv command;     /* NULL without an application; a path is ready to use from `directory` */
    char *directory;   /* NULL for the current one */
    GStrv environment; /* NAME=VALUE entries to add, or NULL */
    GArray *pids;      /* of pid_t */
    GArray *tids;      /* likewise */
    char *cgroup;      /* these three are the criteria, as they were given; each may be NULL */
    char *user;
    char *process_name;
    char *target_place;
    bool system_wide;
    bool terminate;
    bool detach;
    int64_t kill_after_ns;

    GPtrArray *events;        /* of ebs_event_setting, groups expanded; empty for `none` */
    GPtrArray *metrics;       /* of ebs_metric_setting */
    bool counting;            /* the events are counted, not sampled */
    bool has_default_events;  /* the user named none */
    bool lacks_topdown_table; /* top-down was asked for, and some cores have only generic events */
    uint64_t sample_after;    /* for events without their own; 0 if not given */
    ebs_calibration calibration;
    uint64_t rate;
    ebs_stacks stacks;
    bool addresses;
    bool branches;
    bool runtimes;
    bool interpreter_frames;
    bool over_time;
    bool strict;

    char *cpus; /* spelt as for --cpus */
    char *cpus_place;

    bool track_threads;
    ebs_choice context_switches; /* unset means on */
    ebs_choice wakers;           /* unset means on where the kernel allows it */
    bool switch_stacks;

    int64_t delay_ns;
    int64_t duration_ns;  /* or EBS_DURATION_* */
    uint64_t max_samples; /* 0 for no limit */
    uint64_t max_size;    /* 0 for no limit */
    bool stop_on_exit;

    int64_t keep_ns;   /* 0 to keep it all */
    int64_t rotate_ns; /* 0 for none */
    GArray *triggers;  /* of ebs_trigger */
    int64_t trigger_after_ns;
    int64_t trigger_every_ns; /* 0 for the default, which depends on `keep_ns` */
    uint64_t max_snapshots;

    bool paused;
    char *control_fifo; /* NULL without --control */
    char *ack_fifo;     /* NULL without one */
} ebs_activity;

static inline bool ebs_activity_has_criteria(const ebs_activity *activity)
{
    return activity->cgroup || activity->user || activity->process_name;
}

/* The IDs of --pid or of --tid, as pid_t. It cannot have both. */
static inline GArray *ebs_activity_attached(const ebs_activity *activity)
{
    return activity->tids->len ? activity->tids : activity->pids;
}

/* Whether the result is a folder of parts, not one file. */
static inline bool ebs_activity_has_parts(const ebs_activity *activity)
{
    return activity->keep_ns || activity->rotate_ns;
}

void ebs_activity_free(ebs_activity *activity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_activity, ebs_activity_free)
