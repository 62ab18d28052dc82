/* The events that the kernel names alike on every CPU, under perf's names. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

typedef void ebs_name_visitor(const char *name, const char *description, void *context);

/* Sets `type` and `config`. Letter case does not matter. */
bool ebs_generic_find(const char *name, struct perf_event_attr *attr);

void ebs_generic_each(ebs_name_visitor *visit, void *context);
