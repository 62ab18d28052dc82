/* Events and ratios as they are listed: in <sampling>, in options, and in an event file's groups.
 */
#pragma once

#include "activity/settings.h"

typedef struct {
    char *name;        /* NULL for an activity's own list */
    char *description; /* or NULL */
    GPtrArray *events; /* of ebs_event_setting */
    GPtrArray *ratios; /* of ebs_ratio_setting */
    unsigned included; /* how many groups it has taken in */
    char *place;
} ebs_event_group;

extern const ebs_setting ebs_group_settings[]; /* the attributes of <group> */

ebs_event_group *ebs_event_group_new(void);
void ebs_event_group_free(ebs_event_group *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_event_group, ebs_event_group_free)

/* The groups of an event file, or the shipped ones if `path` is NULL. */
ebs_error *ebs_event_file_load(const char *path, GPtrArray **groups);

/* Adds an <event> or a <ratio> to `list`. */
ebs_error *ebs_event_group_read(ebs_event_group *list, const ebs_document *document,
                                const xmlNode *element);

/* Adds all that the group `name` of that event file holds. */
ebs_error *ebs_event_group_include(ebs_event_group *list, const char *path, const char *name);

/* Leaves one event and one ratio of each name: the list's own, or else what its groups agree on.
 * Spells each ratio's events as the events themselves are spelt. */
ebs_error *ebs_event_group_settle(ebs_event_group *list);

/* Takes over those of `ratios` that `list` has the events for, unless it has their name. */
void ebs_event_group_adopt_ratios(ebs_event_group *list, const GPtrArray *ratios);

/* In any letter case; NULL if there is none. */
ebs_event_setting *ebs_events_find(const GPtrArray *events, const char *name);
