#include "engine/plan/criteria.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/each.h"
#include "engine/procfs.h"

enum {
    LONGEST_TASK_NAME = 15 /* the kernel cuts a longer one */
};

static ebs_error *find_user(const char *text, uid_t *user)
{
    const struct passwd *entry = getpwnam(text);
    guint64 number = 0;
    if (!entry && !g_ascii_string_to_unsigned(text, 10, 0, EBS_ANY_USER - 1, &number, NULL))
        return ebs_error_usage("there is no user '%.60s'; 'ps -eo user,uid,comm' shows who runs "
                               "what, and a container's user is given by number",
                               text);
    *user = entry ? entry->pw_uid : (uid_t)number;
    return NULL;
}

static ebs_error *compile_name(const char *text, GRegex **name)
{
    g_autoptr(GError) failure = NULL;
    *name = g_regex_new(text, G_REGEX_RAW, 0, &failure);
    return *name ? NULL
                 : ebs_error_usage("the name '%.60s' is not a regular expression (%.200s); put \\ "
                                   "before a character that stands for itself",
                                   text, failure->message);
}

ebs_error *ebs_criteria_new(const ebs_activity *activity, ebs_criteria **out)
{
    ebs_criteria *criteria = *out = g_new(ebs_criteria, 1);
    *criteria = (ebs_criteria){.user = EBS_ANY_USER};
    if (activity->cgroup)
        EBS_TRY(ebs_cgroup_find(activity->cgroup, &criteria->cgroup));
    if (activity->user)
        EBS_TRY(find_user(activity->user, &criteria->user));
    return activity->process_name ? compile_name(activity->process_name, &criteria->name) : NULL;
}

void ebs_criteria_free(ebs_criteria *criteria)
{
    if (!criteria)
        return;
    ebs_cgroup_free(criteria->cgroup);
    g_clear_pointer(&criteria->name, g_regex_unref);
    g_free(criteria);
}

/* Its name as 'ps -e' prints it, or in full. */
static bool is_named(pid_t pid, const GRegex *name)
{
    g_autofree char *own = ebs_proc_task_file(pid, "comm");
    if (!own || !*own)
        return false;
    own[strlen(own) - 1] = '\0';
    if (g_regex_match(name, own, 0, NULL))
        return true;
    g_autofree char *program =
        strlen(own) == LONGEST_TASK_NAME ? ebs_proc_task_file(pid, "cmdline") : NULL;
    g_autofree char *whole = program ? g_path_get_basename(program) : NULL;
    return whole && g_str_has_prefix(whole, own) && g_regex_match(name, whole, 0, NULL);
}

void ebs_criteria_keep_members(const ebs_criteria *criteria, GArray *tids)
{
    g_autoptr(GHashTable) in_cgroup =
        criteria->cgroup && tids->len ? ebs_cgroup_threads(criteria->cgroup) : NULL;
    guint kept = 0;
    EBS_EACH(pid_t, tid, tids)
        if ((!in_cgroup || g_hash_table_contains(in_cgroup, GINT_TO_POINTER(*tid))) &&
            (criteria->user == EBS_ANY_USER || ebs_proc_is_owned_by(*tid, criteria->user)))
            g_array_index(tids, pid_t, kept++) = *tid;
    g_array_set_size(tids, kept);
}

void ebs_criteria_keep_matches(const ebs_criteria *criteria, GArray *pids)
{
    ebs_criteria_keep_members(criteria, pids);
    guint kept = 0;
    EBS_EACH(pid_t, pid, pids)
        if (!criteria->name || (*pid != getpid() && is_named(*pid, criteria->name)))
            g_array_index(pids, pid_t, kept++) = *pid;
    g_array_set_size(pids, kept);
}

GArray *ebs_criteria_list_candidates(const ebs_criteria *criteria)
{
    if (!ebs_criteria_is_cgroup_alone(criteria))
        return ebs_proc_processes(false);
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GHashTable) members = ebs_cgroup_threads(criteria->cgroup);
    EBS_EACH_VALUE(void, member, members)
        g_array_append_val(tids, ((pid_t){GPOINTER_TO_INT(member)}));
    return tids;
}

GArray *ebs_criteria_list_matches(const ebs_criteria *criteria)
{
    GArray *tids = ebs_criteria_list_candidates(criteria);
    if (!ebs_criteria_is_cgroup_alone(criteria))
        ebs_criteria_keep_matches(criteria, tids);
    return tids;
}
