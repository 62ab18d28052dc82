/* The parts of the canonical form. Lines end with a line feed and are indented by two spaces. */
#pragma once

#include "activity/activity.h"

/* The activity as an XML document in one canonical form, which reads back the same. */
char *ebs_activity_to_xml(const ebs_activity *activity);

/* One of ebs_activity_sections, from its "<" to its last ">"; NULL if it has nothing to say. */
char *ebs_section_to_xml(const ebs_activity *activity, const char *section);

char *ebs_event_to_xml(const ebs_event_setting *event);
char *ebs_metric_to_xml(const ebs_metric_setting *metric);
