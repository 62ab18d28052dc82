#include "analysis/diff/runs.h"

#include "analysis/measures.h"
#include "analysis/select/tally.h"
#include "base/each.h"

typedef struct {
    const char *path;
    const ebs_setup *setup;
} member;

void ebs_runs_clear(ebs_runs *runs)
{
    g_clear_pointer(&runs->runs[0], g_ptr_array_unref);
    g_clear_pointer(&runs->runs[1], g_ptr_array_unref);
    g_clear_pointer(&runs->events, g_ptr_array_unref);
}

static const ebs_recorded_event *event_named(const ebs_setup *setup, const char *name)
{
    uint32_t id = ebs_event_named(setup, name);
    return id == EBS_NONE ? NULL : &g_array_index(setup->events, ebs_recorded_event, id);
}

static const member *first_without(const GArray *members, const char *event)
{
    for (guint i = 0; i < members->len; i++)
        if (!event_named(g_array_index(members, member, i).setup, event))
            return &g_array_index(members, member, i);
    return NULL;
}

static char *event_list(const ebs_setup *setup)
{
    GString *list = g_string_new(setup->events->len ? "" : "no event");
    for (guint i = 0; i < setup->events->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               g_array_index(setup->events, ebs_recorded_event, i).name);
    return g_string_free(list, FALSE);
}

static ebs_error *check_privileges(const GArray *members, const char *name)
{
    const member *first = &g_array_index(members, member, 0);
    const ebs_recorded_event *model = event_named(first->setup, name);
    for (guint i = 1; i < members->len; i++) {
        const member *other = &g_array_index(members, member, i);
        const ebs_recorded_event *event = event_named(other->setup, name);
        if (event->kernel == model->kernel && event->user == model->user)
            continue;
        bool in_kernel = event->kernel != model->kernel;
        bool first_has = in_kernel ? model->kernel : model->user;
        return ebs_error_failed("the results cannot be compared: %s in %s includes %s code, and in "
                                "%s it does not; record both as the same user, or both with :u",
                                name, (first_has ? first : other)->path,
                                in_kernel ? "kernel" : "user", (first_has ? other : first)->path);
    }
    return NULL;
}

static ebs_error *no_common_event(const GArray *members, const member *odd, const char *wanted)
{
    const member *first = &g_array_index(members, member, 0);
    g_autofree char *ours = event_list(first->setup), *theirs = event_list(odd->setup);
    if (wanted)
        return ebs_error_usage("--event: %s did not sample '%s'; it has %s", odd->path, wanted,
                               theirs);
    if (odd == first)
        return ebs_error_failed("the results have no event in common: %s has no samples; record "
                                "it again without --events none",
                                first->path);
    return ebs_error_failed("the results have no event in common: %s has %s, and %s has %s; record "
                            "them with the same --events",
                            first->path, ours, odd->path, theirs);
}

static ebs_error *choose_events(const GArray *members, const char *wanted, ebs_notices *notices,
                                GPtrArray *events)
{
    const member *first = &g_array_index(members, member, 0), *odd = first;
    for (uint32_t id = 0; id < first->setup->events->len; id++) {
        const char *name = g_array_index(first->setup->events, ebs_recorded_event, id).name;
        if (wanted && ebs_find_event(first->setup, wanted) != id)
            continue;
        const member *lacking = first_without(members, name);
        if (lacking) {
            odd = lacking;
            continue;
        }
        EBS_TRY(check_privileges(members, name));
        g_ptr_array_add(events, g_strdup(name));
    }
    if (!events->len)
        return no_common_event(members, odd, wanted);
    for (guint i = 0; !wanted && i < members->len; i++) {
        const GArray *own = g_array_index(members, member, i).setup->events;
        for (guint id = 0; id < own->len; id++) {
            const char *name = g_array_index(own, ebs_recorded_event, id).name;
            if (!g_ptr_array_find_with_equal_func(events, name, g_str_equal, NULL))
                ebs_notice(notices, "%s is left out, since not every result has it", name);
        }
    }
    return NULL;
}

static int compare_starts(const void *left, const void *right)
{
    int64_t a = ((const member *)left)->setup->start_realtime_ns;
    int64_t b = ((const member *)right)->setup->start_realtime_ns;
    return (a > b) - (a < b);
}

static GArray *list_members(const ebs_selection *selection)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(member));
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        member each = {ebs_selection_path(selection, i), ebs_selection_setup(selection, i)};
        g_array_append_val(members, each);
    }
    g_array_sort(members, compare_starts);
    return members;
}

/* The first result of each rank is in the first run, its second in the second, and so on. Returns
 * an array of paths for each run. */
static GPtrArray *split_into_runs(const GArray *members)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EBS_EACH(const member, each, members) {
        void *rank = GINT_TO_POINTER(MAX(each->setup->rank, 0));
        guint run = GPOINTER_TO_UINT(g_hash_table_lookup(seen, rank));
        g_hash_table_insert(seen, rank, GUINT_TO_POINTER(run + 1));
        if (run == runs->len)
            g_ptr_array_add(runs, g_array_new(TRUE, FALSE, sizeof(char *)));
        g_array_append_val(runs->pdata[run], each->path);
    }
    return runs;
}

static void note_losses(const ebs_selection *selection, ebs_notices *notices)
{
    ebs_tally losers = {0};
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_losses *losses = ebs_selection_losses(selection, i);
        ebs_tally_count(&losers, i, losses->samples || losses->dropped);
    }
    g_autofree char *name = ebs_tally_name(&losers, selection);
    if (losers.results)
        ebs_notice(notices, "%s lost samples, so its figures are too low", name);
}

static ebs_error *read_run(const GArray *paths, const ebs_filter *filter, ebs_notices *notices,
                           GPtrArray *profiles)
{
    g_autoptr(ebs_selection) selection = NULL;
    EBS_TRY(ebs_selection_new((const char *const *)paths->data, filter, &selection));
    ebs_profile *profile = NULL;
    EBS_TRY(ebs_profile_new(selection, &(ebs_query){.keys = EBS_BY_FUNCTION}, &profile));
    g_ptr_array_add(profiles, profile);
    const ebs_notices *warnings = ebs_selection_warnings(selection);
    if (profile->quality.incomplete)
        return ebs_error_failed("only complete results can be compared; %s",
                                warnings->len ? (char *)warnings->pdata[0] : "one is incomplete");
    if (profile->quality.never_on == profile->quality.results)
        return ebs_error_failed("there is nothing to compare in %s", (char *)warnings->pdata[0]);
    if (profile->quality.never_on)
        ebs_notice(notices, "%s", (char *)warnings->pdata[0]);
    note_losses(selection, notices);
    if (profile->quality.cut_by_limit)
        ebs_notice(notices, "%s stopped at a limit on samples or size, not at the end of its work",
                   g_array_index(paths, char *, 0));
    return NULL;
}

static ebs_error *read_side(const GArray *members, const ebs_filter *filter, ebs_notices *notices,
                            GPtrArray *profiles)
{
    g_autoptr(GPtrArray) runs = split_into_runs(members);
    const GArray *first = runs->pdata[0], *last = runs->pdata[runs->len - 1];
    if (first->len != last->len)
        return ebs_error_failed("the runs on one side must have the same ranks, but the one with "
                                "%s has %u and the one with %s has %u",
                                g_array_index(first, char *, 0), first->len,
                                g_array_index(last, char *, 0), last->len);
    for (guint i = 0; i < runs->len; i++)
        EBS_TRY(read_run(runs->pdata[i], filter, notices, profiles));
    return NULL;
}

static ebs_error *list_side(const char *const *paths, ebs_selection **selection)
{
    EBS_TRY(ebs_selection_new(paths, NULL, selection));
    const ebs_notices *warnings = ebs_selection_warnings(*selection);
    if (warnings->len)
        return ebs_error_failed("only complete results can be compared; %s",
                                (char *)warnings->pdata[0]);
    return NULL;
}

ebs_error *ebs_runs_read(const char *const *before, const char *const *after, const char *event,
                         const ebs_filter *filter, ebs_notices *notices, ebs_runs *runs)
{
    for (int side = 0; side < 2; side++)
        runs->runs[side] = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_profile_free);
    runs->events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(ebs_selection) earlier = NULL, later = NULL;
    EBS_TRY(list_side(before, &earlier));
    EBS_TRY(list_side(after, &later));
    g_autoptr(GArray) first = list_members(earlier), second = list_members(later);
    g_autoptr(GArray) all = g_array_append_vals(g_array_copy(first), second->data, second->len);
    EBS_TRY(choose_events(all, event, notices, runs->events));
    EBS_TRY(read_side(first, filter, notices, runs->runs[0]));
    return read_side(second, filter, notices, runs->runs[1]);
}
