/* The files of configs/, which are compiled in. */
#pragma once

#include <glib.h>

#define EBS_SHIPPED_EVENTS "events.xml"
#define EBS_SHIPPED_SCHEMA "activity.xsd"

/* The text of the file with this name ("hotspots.xml"), or NULL. */
const char *ebs_shipped_text(const char *file);

/* "branches", "hotspots", … */
GStrv ebs_shipped_activities(void);

/* "cpus/skylake.xml", … */
GStrv ebs_shipped_cpu_tables(void);
