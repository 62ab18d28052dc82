/* Answers the recorder's questions about the machine of a perf.data recording. A file here is used
 * only if it is the recorded one: by its build ID, or else by its inode and its date. */
#pragma once

#include "base/notices.h"
#include "engine/perfdata/survey.h"
#include "engine/recorder/machine.h"

typedef struct ebs_perf_binaries ebs_perf_binaries;

/* Borrows all its arguments. `symbol_paths` may be NULL. */
ebs_perf_binaries *ebs_perf_binaries_new(const ebs_perf_recording *recording,
                                         const ebs_perf_survey *survey,
                                         const char *const *symbol_paths, ebs_notices *notices);
void ebs_perf_binaries_free(ebs_perf_binaries *binaries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_binaries, ebs_perf_binaries_free)

const ebs_machine *ebs_perf_binaries_machine(const ebs_perf_binaries *binaries);
