/* An activity: everything that the user can say about one run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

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
    EBS_MOST_EVENTS = 64,      /* and as many ratios */
    EBS_MOST_GROUPS = 1024,    /* in one event file */
    EBS_MOST_VARIABLES = 1024,
    EBS_HIGHEST_RATE = 100000,
    EBS_SMALLEST_MAX_SIZE = 4096
};

/* Every `place` is "FILE:LINE" for ebs_error_at, or NULL for what came from an option. */

typedef struct {
    char *name;
    uint64_t sample_after; /* 0 if it has no value of its own */
    ebs_choice calibrate;
    int precise; /* 0 to 3 or EBS_PRECISE_* */
    bool optional;
    char *group; /* the group that it came from, or NULL */
    char *place;
} ebs_event_setting;

ebs_event_setting *ebs_event_setting_new(const char *name);
void ebs_event_setting_free(ebs_event_setting *event);

typedef struct {
    char *name;
    char *of; /* each is exactly the name of one of the activity's events */
    char *per;
    char *group;
    char *place;
} ebs_ratio_setting;

ebs_ratio_setting *ebs_ratio_setting_copy(const ebs_ratio_setting *ratio);
void ebs_ratio_setting_free(ebs_ratio_setting *ratio);

typedef struct {
    char *name;        /* NULL if it has none */
    char *description; /* likewise */

    GStrv command;     /* NULL without an application; a path is ready to use from `directory` */
    char *directory;   /* NULL for the current one */
    GStrv environment; /* NAME=VALUE entries to add, or NULL */
    GArray *pids;      /* of pid_t */
    bool system_wide;
    bool terminate;
    bool detach;
    int64_t kill_after_ns;

    GPtrArray *events;     /* of ebs_event_setting, groups expanded; empty for `none` */
    GPtrArray *ratios;     /* of ebs_ratio_setting */
    uint64_t sample_after; /* for events without their own; 0 if not given */
    ebs_calibration calibration;
    uint64_t rate;
    ebs_stacks stacks;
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

    bool paused;
    char *control_fifo; /* NULL without --control */
    char *ack_fifo;     /* NULL without one */
} ebs_activity;

void ebs_activity_free(ebs_activity *activity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_activity, ebs_activity_free)
