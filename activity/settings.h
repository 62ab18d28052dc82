/* Every setting, declared once: its place in XML, its option, type, default and help. */
#pragma once

#include "activity/activity.h"
#include "activity/document.h"
#include "activity/values.h"

#define EBS_XML_VERSION "1"
#define EBS_FLIGHT_ELEMENT "flight-recorder"
#define EBS_NO_EVENTS "none"
#define EBS_DEFAULT_EVENT "cycles"

/* In the order of the canonical form and of --help. */
typedef enum {
    EBS_SET_NAME,
    EBS_SET_DESCRIPTION,
    EBS_SET_STRICT,
    EBS_SET_DIRECTORY,
    EBS_SET_TERMINATE,
    EBS_SET_KILL_AFTER,
    EBS_SET_DETACH,
    EBS_SET_PIDS,
    EBS_SET_TIDS,
    EBS_SET_CGROUP,
    EBS_SET_USER,
    EBS_SET_PROCESS_NAME,
    EBS_SET_SYSTEM_WIDE,
    EBS_SET_CALIBRATION,
    EBS_SET_RATE,
    EBS_SET_SAMPLE_AFTER,
    EBS_SET_STACKS,
    EBS_SET_BRANCHES,
    EBS_SET_ADDRESSES,
    EBS_SET_RUNTIMES,
    EBS_SET_INTERPRETER_FRAMES,
    EBS_SET_OVER_TIME,
    EBS_SET_CPUS,
    EBS_SET_THREADS,
    EBS_SET_SWITCHES,
    EBS_SET_WAKERS,
    EBS_SET_SWITCH_STACKS,
    EBS_SET_DELAY,
    EBS_SET_DURATION,
    EBS_SET_MAX_SAMPLES,
    EBS_SET_MAX_SIZE,
    EBS_SET_STOP_ON_EXIT,
    EBS_SET_KEEP,
    EBS_SET_ROTATE,
    EBS_SET_TRIGGERS,
    EBS_SET_TRIGGER_AFTER,
    EBS_SET_TRIGGER_EVERY,
    EBS_SET_MAX_SNAPSHOTS,
    EBS_SET_PAUSED,
    EBS_SET_CONTROL_FIFO,
    EBS_SET_ACK_FIFO,
    EBS_SETTINGS
} ebs_setting_id;

/* Each table ends with an entry that has no type. */
extern const ebs_setting ebs_activity_settings[]; /* of ebs_activity, by ebs_setting_id */
extern const ebs_setting ebs_event_settings[];    /* of ebs_event_setting */
extern const ebs_setting ebs_metric_settings[];   /* of ebs_metric_setting */

/* The elements of <activity>, in the canonical order; ends with NULL. */
extern const char *const ebs_activity_sections[];

/* With every default, but no event. */
ebs_activity *ebs_activity_new(void);

#define EBS_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EBS_NO_NAMES ((const char *const[]){NULL})

/* Reads the table's attributes of `element` into `object`. Beside them, the element may have only
 * `other_attributes`, which the caller reads, and `children`. */
ebs_error *ebs_settings_read(const ebs_setting *table, const ebs_document *document,
                             const xmlNode *element, const char *const *other_attributes,
                             const char *const *children, void *object);

/* The document must start with `root`, in a version that this ebs reads. */
ebs_error *ebs_settings_check_root(const ebs_document *document, const char *root);

/* An attribute that must be there and not be empty. */
ebs_error *ebs_settings_require(const ebs_document *document, const xmlNode *element,
                                const char *attribute, char **value);
