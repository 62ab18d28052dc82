/* Takes groups, or single metrics with the events that they need, from event files into a list. */
#pragma once

#include "activity/groups.h"

#define EBS_TOPDOWN_GROUP "topdown"

/* Adds all that the group `name` of that event file holds; a NULL `path` means the shipped one.
 * `precise` goes to each of its events that has no precision, unless it is EBS_PRECISE_UNSET. */
ebs_error *ebs_event_group_include(ebs_event_group *list, const char *path, const char *name,
                                   int precise);

/* Each name is a metric of `own`, or a group or a metric of that event file. */
ebs_error *ebs_event_group_include_metrics(ebs_event_group *list, const ebs_event_group *own,
                                           const char *path, const char *const *names);

/* What is sampled or counted when nothing is named. */
ebs_error *ebs_event_group_include_defaults(ebs_event_group *list);
