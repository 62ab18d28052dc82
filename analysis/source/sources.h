/* The text of source files. */
#pragma once

#include "analysis/source/locator.h"
#include "base/notices.h"

typedef struct ebs_sources ebs_sources;

/* Adds to `notices` what it finds missing or changed. */
ebs_sources *ebs_sources_new(ebs_locator *locator, ebs_notices *notices);
void ebs_sources_free(ebs_sources *sources);

/* How many lines the file has; 0 if it cannot be read. */
unsigned ebs_sources_length(ebs_sources *sources, const ebs_module *module, const char *path);

/* A line, counted from 1, of a file that `module` was built from, with its tabs as spaces. NULL if
 * there is no such line. Lives as long as `sources`. */
const char *ebs_sources_line(ebs_sources *sources, const ebs_module *module, const char *path,
                             unsigned line);
