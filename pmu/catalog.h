/* The events that this machine has names for, and whether each can be sampled. */
#pragma once

#include <stdbool.h>

#include "pmu/event.h"

typedef struct {
    const ebs_event *event;
    const char *description;
    bool usable;
    const char *note; /* why it is not usable, or what limits it; NULL if nothing does */
} ebs_catalog_entry;

typedef void ebs_catalog_visitor(const ebs_catalog_entry *entry, void *context);

/* Whether `text` holds `pattern`, which may have * and ?, in any letter case. NULL matches all. */
bool ebs_catalog_matches(const char *pattern, const char *text);

/* Opens and visits each event whose name or description matches, and the event that `pattern`
 * itself spells. Tracepoints run to thousands, so they are left out if there is no pattern. */
void ebs_catalog_search(const char *pattern, ebs_catalog_visitor *visit, void *context);
