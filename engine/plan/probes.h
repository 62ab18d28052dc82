/* From "uprobe:PATH:SYMBOL" or "usdt:PATH:PROVIDER:NAME" to places in a file. Sets nothing. */
#pragma once

#include "pmu/uprobes.h"

typedef struct {
    char *name;    /* the event's: as it was written, with any wildcard filled in */
    GArray *sites; /* of ebs_uprobe_site */
} ebs_probe;

typedef struct {
    int file;
    GArray *probes; /* of ebs_probe, by name; several only for a wildcard */
} ebs_probe_list;

/* `name` has no modifiers. One that matches nothing is a usage error with the remedy. */
ebs_error *ebs_probes_find(const char *name, ebs_probe_list **out);
void ebs_probe_list_free(ebs_probe_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_probe_list, ebs_probe_list_free)
