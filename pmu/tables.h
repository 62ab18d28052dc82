/* libpfm4's tables of each CPU's own events. The library starts on first use. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/error.h"
#include "pmu/generic.h"

/* The names of the tables that describe this machine's cores. Never NULL. */
GStrv ebs_tables_of_cores(void);

/* False for a CPU that is newer than the library. */
bool ebs_tables_know_cpu(void);

/* Whether the table is another CPU's, which has the same kind of core. */
bool ebs_tables_are_borrowed(void);

/* Whether `name` starts with an event of some table, whatever follows it. */
bool ebs_tables_have(const char *name);

/* Sets `type` and the config words. */
ebs_error *ebs_tables_lookup(const char *name, struct perf_event_attr *attr);

/* Every event of the cores' tables, once for each unit mask. */
void ebs_tables_each(ebs_name_visitor *visit, void *context);
