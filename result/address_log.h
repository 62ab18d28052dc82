/* Within result/: the changes to address spaces, and what they leave mapped at any time. */
#pragma once

#include "result/model.h"

typedef struct ebs_address_log {
    GArray *changes;    /* of ebs_recorded_mapping, whose paths are borrowed */
    GArray *earlier;    /* of uint32_t, for each change: the one that it builds on, or EBS_NONE */
    GHashTable *latest; /* from a process to its last change's index */
} ebs_address_log;

ebs_address_log *ebs_address_log_new(void);
void ebs_address_log_free(ebs_address_log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_address_log, ebs_address_log_free)

void ebs_address_log_add(ebs_address_log *log, const ebs_recorded_mapping *change);

/* Offers the mappings that the process had made or inherited by `time_ns`, the latest first, and
 * returns the first that `accepts` does; or NULL. */
const ebs_recorded_mapping *
ebs_address_log_find(const ebs_address_log *log, uint32_t process, int64_t time_ns,
                     bool (*accepts)(void *context, const ebs_recorded_mapping *mapping),
                     void *context);

/* Appends what the process has mapped now, the oldest first, as changes of its own. */
void ebs_address_log_restate(const ebs_address_log *log, uint32_t process, GArray *changes);
