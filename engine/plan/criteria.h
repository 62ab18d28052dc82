/* What --cgroup, --user and --name ask of a process. It must meet all that are given. */
#pragma once

#include "activity/activity.h"
#include "engine/cgroups.h"

#define EBS_ANY_USER ((uid_t)-1)

typedef struct {
    ebs_cgroup *cgroup; /* or NULL */
    uid_t user;
    GRegex *name; /* or NULL */
} ebs_criteria;

ebs_error *ebs_criteria_new(const ebs_activity *activity, ebs_criteria **out);
void ebs_criteria_free(ebs_criteria *criteria);

static inline bool ebs_criteria_is_cgroup_alone(const ebs_criteria *criteria)
{
    return !criteria->name && criteria->user == EBS_ANY_USER;
}

/* The arrays here are of pid_t. */

/* Drops the tasks that are not in the cgroup, or not the user's. A name plays no part, since it
 * holds for a process's descendants too, and for good. */
void ebs_criteria_keep_members(const ebs_criteria *criteria, GArray *tids);

/* Drops the tasks that fail any criterion. The name of ebs itself matches nothing. */
void ebs_criteria_keep_matches(const ebs_criteria *criteria, GArray *pids);

/* The tasks that may meet the criteria: the threads of a cgroup that is the only one, or else every
 * process. The second function keeps only those that do. */
GArray *ebs_criteria_list_candidates(const ebs_criteria *criteria);
GArray *ebs_criteria_list_matches(const ebs_criteria *criteria);
