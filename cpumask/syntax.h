/* The text of a CPU mask, apart from any machine. */
#pragma once

#include "cpumask/mask.h"

enum {
    EBS_HIGHEST_CPU = 65535,
    EBS_MOST_MASK_NUMBERS = 1 << 20 /* counting repeats, which each take time */
};

typedef enum {
    EBS_MASK_ALL,
    EBS_MASK_AVAILABLE,
    EBS_MASK_SYSTEM,
    EBS_MASK_INDEXES,
    EBS_MASK_TOPOLOGY,
} ebs_mask_mode;

/* As in an activity's <cpus mode="…">; ends with NULL. */
extern const char *const ebs_mask_mode_names[];

typedef struct {
    ebs_mask_mode mode;
    bool bare;           /* system numbers that were written without "system:" */
    ebs_cpuset *numbers; /* system numbers or indexes */
    ebs_cpuset *objects[EBS_CPU_LEVELS];
} ebs_mask;

void ebs_mask_free(ebs_mask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_mask, ebs_mask_free)

/* `text` is spelt as for --cpus. */
ebs_error *ebs_mask_parse(const char *text, ebs_mask **mask);

/* The mask as for --cpus, from a mode and the list that goes with it, which may be empty. */
ebs_error *ebs_mask_compose(ebs_mask_mode mode, const char *list, char **text);

/* The list that goes with the mask's mode: "", "0-3,8" or "core:2-3,numa:1". */
char *ebs_mask_list(const ebs_mask *mask);
