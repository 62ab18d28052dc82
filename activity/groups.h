/* Events and metrics as they are listed: in <sampling>, in options, and in a group. */
#pragma once

#include "activity/settings.h"

typedef struct {
    char *name;          /* NULL for an activity's own list */
    char *description;   /* or NULL */
    char *counting_with; /* it is only for counting, on a PMU that lists this event; or NULL */
    GPtrArray *events;   /* of ebs_event_setting */
    GPtrArray *metrics;  /* of ebs_metric_setting */
    bool counting;       /* of an activity's list: it takes groups in their form for counting */
    bool lacks_table;    /* some kind of core has only its generic form */
    unsigned included;   /* how many groups it has taken in */
    char *place;
} ebs_event_group;

extern const ebs_setting ebs_group_settings[]; /* the attributes of <group> */

ebs_event_group *ebs_event_group_new(void);
void ebs_event_group_free(ebs_event_group *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_event_group, ebs_event_group_free)

/* In any letter case; NULL if there is none. */
ebs_event_group *ebs_event_groups_find(const GPtrArray *groups, const char *name);

/* Adds an <event>, a <metric> or a <ratio> to `list`. */
ebs_error *ebs_event_group_read(ebs_event_group *list, const ebs_document *document,
                                const xmlNode *element);

/* Adds copies of what `group` holds; with a `pmu`, they are for that kind of core alone. */
void ebs_event_group_append(ebs_event_group *list, const ebs_event_group *group, const char *pmu);

/* For a list that is still growing. */
ebs_error *ebs_event_group_check_length(const ebs_event_group *list);

/* Leaves one event and one metric of each name for each kind of core: the list's own, or else what
 * its groups agree on. */
ebs_error *ebs_event_group_fold(ebs_event_group *list);

/* Takes over those of `metrics` that `list` has the events for, unless it has their name. */
void ebs_event_group_adopt_metrics(ebs_event_group *list, const GPtrArray *metrics);

ebs_error *ebs_error_duplicate(const char *what, const char *name, const char *first_place,
                               const char *place);
