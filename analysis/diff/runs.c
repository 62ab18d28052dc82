#include "analysis/diff/runs.h"

#include "analysis/measures.h"
#include "base/each.h"
#include "base/figures.h"
#include "result/metric.h"

typedef struct {
    const char *path;
    const ebs_setup *setup;
} member;

void ebs_runs_clear(ebs_runs *runs)
{
    g_clear_pointer(&runs->runs[0], g_array_unref);
    g_clear_pointer(&runs->runs[1], g_array_unref);
    g_clear_pointer(&runs->events, g_ptr_array_unref);
    g_clear_pointer(&runs->metrics, g_ptr_array_unref);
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
        return ebs_error_usage("--event: %s did not sample '%s'; it has %s, and diff also takes "
                               "wall, off-cpu, switches and elapsed",
                               odd->path, wanted, theirs);
    if (odd == first)
        return ebs_error_failed("the results have no event in common: %s has no samples; record "
                                "it again without --events none",
                                first->path);
    return ebs_error_failed("the results have no event in common: %s has %s, and %s has %s; record "
                            "them with the same --events",
                            first->path, ours, odd->path, theirs);
}

static void add_event(GPtrArray *events, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(events, name, g_str_equal, NULL))
        g_ptr_array_add(events, g_strdup(name));
}

static ebs_error *choose_sampled(const GArray *members, const char *wanted, ebs_notices *notices,
                                 GPtrArray *events)
{
    const member *first = &g_array_index(members, member, 0), *odd = first;
    bool found = false;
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
        add_event(events, name);
        found = true;
    }
    if (!found)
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

static ebs_error *choose_event(const GArray *members, const char *wanted, ebs_notices *notices,
                               GPtrArray *events)
{
    const ebs_measure *derived = ebs_derived_measure(wanted);
    if (!derived && g_ascii_strcasecmp(wanted, EBS_EVENT_ELAPSED) != 0)
        return choose_sampled(members, wanted, notices, events);
    EBS_EACH(const member, each, members)
        EBS_TRY(derived ? ebs_check_measure(each->setup, each->path, wanted) : NULL);
    add_event(events, derived ? derived->name : EBS_EVENT_ELAPSED);
    return NULL;
}

static bool is_shared(const GArray *members, const ebs_metric *metric)
{
    EBS_EACH(const member, each, members) {
        const ebs_metric *own = ebs_metrics_find(each->setup->metrics, metric->name);
        if (!own || !g_str_equal(own->formula, metric->formula))
            return false;
    }
    return true;
}

/* A metric that is asked for by name brings its events into the comparison. */
static ebs_error *choose_operands(const GArray *members, const ebs_metric *metric,
                                  ebs_notices *notices, GPtrArray *events)
{
    g_autoptr(ebs_formula) formula = NULL;
    EBS_TRY(ebs_formula_parse(metric->formula, &formula, NULL));
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++)
        if (!g_str_equal(ebs_formula_operand(formula, i), EBS_ELAPSED))
            EBS_TRY(choose_sampled(members, ebs_formula_operand(formula, i), notices, events));
    return NULL;
}

/* `wanted` is a metric's name, an event's, or NULL for all of both. */
static ebs_error *choose_compared(const GArray *members, const char *wanted, ebs_notices *notices,
                                  ebs_runs *runs)
{
    bool is_metric = false;
    EBS_EACH(const ebs_metric, metric, g_array_index(members, member, 0).setup->metrics) {
        if (wanted && !ebs_metric_is_called(metric->name, wanted))
            continue;
        is_metric = true;
        if (wanted)
            EBS_TRY(choose_operands(members, metric, notices, runs->events));
        if (is_shared(members, metric))
            add_event(runs->metrics, metric->name);
        else
            ebs_notice(notices,
                       "%s is left out, since not every result has the same formula for it",
                       metric->name);
    }
    if (!wanted)
        return choose_sampled(members, NULL, notices, runs->events);
    return is_metric ? NULL : choose_event(members, wanted, notices, runs->events);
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

typedef struct {
    const ebs_runs_request *request;
    const GArray *members; /* of both sides */
    const ebs_runs *runs;
    ebs_notices *notices;
} reader;

static bool can_split_by_function(const reader *self, const char *event)
{
    EBS_EACH(const member, each, self->members) {
        g_autoptr(ebs_error) lacking = ebs_check_measure_stacks(each->setup, each->path, event);
        if (lacking) {
            ebs_notice(self->notices,
                       "only the [total] of %s is compared; for its functions, record every run "
                       "with --switch-stacks",
                       event);
            return false;
        }
    }
    return true;
}

/* `event` is NULL for all the sampled ones. */
static ebs_error *add_profile(const reader *self, ebs_selection *selection, const char *event,
                              ebs_compared_run *run)
{
    ebs_query query = self->request->query;
    query.event = event;
    query.recorded_names = true;
    query.keys = self->request->keys.set;
    if (query.keys & EBS_BY_PLACE && !can_split_by_function(self, event))
        query.keys &= ~EBS_BY_PLACE;
    EBS_TRY(ebs_keys_check(query.keys, selection));
    /* Functions may be merged when they are matched, so totals can only be summed after that. */
    if (ebs_runs_by_total(self->runs, event))
        query.shape = EBS_TOP_DOWN;
    if (query.shape != EBS_FLAT)
        query.inlining = EBS_INLINED_FOLDED;
    ebs_profile *profile = NULL;
    EBS_TRY(ebs_profile_new(selection, &query, &profile));
    g_ptr_array_add(run->profiles, profile);
    run->elapsed_ns = profile->quality.elapsed_ns;
    return NULL;
}

static ebs_error *check_run(const reader *self, const ebs_selection *selection,
                            const ebs_quality *quality)
{
    const ebs_notices *warnings = ebs_selection_warnings(selection);
    if (quality->incomplete)
        return ebs_error_failed("only complete results can be compared; %s",
                                warnings->len ? (char *)warnings->pdata[0] : "one is incomplete");
    if (quality->never_on == quality->results)
        return ebs_error_failed("there is nothing to compare in %s", (char *)warnings->pdata[0]);
    if (quality->never_on)
        ebs_notice(self->notices, "%s", (char *)warnings->pdata[0]);
    if (quality->cut_by_limit)
        ebs_notice(self->notices,
                   "%s stopped at a limit on samples or size, not at the end of its work",
                   ebs_selection_path(selection, 0));
    if (quality->losses.samples || quality->losses.dropped)
        ebs_notice(self->notices, "%s lost samples, so its run's figures are too low",
                   quality->first_loser ?: "a result");
    ebs_quality_doubts(quality, EBS_SHOWS_LOSSES | EBS_SHOWS_UNSAMPLED, self->notices);
    return NULL;
}

static ebs_error *read_run(const reader *self, const GArray *paths, ebs_compared_run *run)
{
    g_autoptr(ebs_selection) selection = NULL;
    EBS_TRY(ebs_selection_new((const char *const *)paths->data, self->request->filter, &selection));
    const GPtrArray *events = self->runs->events;
    bool has_sampled = false;
    for (guint i = 0; i < events->len; i++) {
        if (ebs_derived_measure(events->pdata[i]))
            EBS_TRY(add_profile(self, selection, events->pdata[i], run));
        else
            has_sampled |= !g_str_equal(events->pdata[i], EBS_EVENT_ELAPSED);
    }
    if (has_sampled || !run->profiles->len)
        EBS_TRY(add_profile(self, selection, NULL, run));
    const ebs_profile *last = run->profiles->pdata[run->profiles->len - 1];
    return check_run(self, selection, &last->quality);
}

static ebs_error *read_side(const reader *self, const GArray *members, GArray *side)
{
    g_autoptr(GPtrArray) runs = split_into_runs(members);
    const GArray *first = runs->pdata[0], *last = runs->pdata[runs->len - 1];
    if (first->len != last->len)
        return ebs_error_failed("the runs on one side must have the same ranks, but the one with "
                                "%s has %u and the one with %s has %u",
                                g_array_index(first, char *, 0), first->len,
                                g_array_index(last, char *, 0), last->len);
    for (guint i = 0; i < runs->len; i++) {
        ebs_compared_run run = {
            .profiles = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_profile_free)};
        g_array_append_val(side, run);
        EBS_TRY(read_run(self, runs->pdata[i], &g_array_index(side, ebs_compared_run, i)));
    }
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

static void clear_run(void *run)
{
    g_ptr_array_unref(((ebs_compared_run *)run)->profiles);
}

ebs_error *ebs_runs_read(const ebs_runs_request *request, ebs_notices *notices, ebs_runs *runs)
{
    for (int side = 0; side < 2; side++) {
        runs->runs[side] = g_array_new(FALSE, FALSE, sizeof(ebs_compared_run));
        g_array_set_clear_func(runs->runs[side], clear_run);
    }
    runs->events = g_ptr_array_new_with_free_func(g_free);
    runs->metrics = g_ptr_array_new_with_free_func(g_free);
    runs->figure = request->figure;
    runs->keys = request->keys;
    g_autoptr(ebs_selection) earlier = NULL, later = NULL;
    EBS_TRY(list_side(request->sides[0], &earlier));
    EBS_TRY(list_side(request->sides[1], &later));
    g_autoptr(GArray) first = list_members(earlier), second = list_members(later);
    g_autoptr(GArray) all = g_array_append_vals(g_array_copy(first), second->data, second->len);
    if (!request->events)
        EBS_TRY(choose_compared(all, NULL, notices, runs));
    for (const char *const *event = request->events; event && *event; event++)
        EBS_TRY(choose_compared(all, *event, notices, runs));
    if (request->with_elapsed)
        add_event(runs->events, EBS_EVENT_ELAPSED);
    reader self = {request, all, runs, notices};
    EBS_TRY(read_side(&self, first, runs->runs[0]));
    return read_side(&self, second, runs->runs[1]);
}

const ebs_profile *ebs_run_profile(const ebs_compared_run *run, const char *event, uint32_t *series)
{
    for (guint i = 0; i < run->profiles->len; i++) {
        const ebs_profile *profile = run->profiles->pdata[i];
        if (g_ptr_array_find_with_equal_func(profile->events, event, g_str_equal, series))
            return profile;
    }
    return NULL;
}

bool ebs_runs_by_total(const ebs_runs *runs, const char *event)
{
    const ebs_measure *derived = ebs_derived_measure(event);
    return runs->figure == EBS_COMPARE_USUAL ? derived && derived->by_total
                                             : runs->figure == EBS_COMPARE_TOTAL;
}

char *ebs_runs_describe_filter(const ebs_runs *runs)
{
    const ebs_profile *profile = NULL;
    double pct[2];
    for (int side = 0; side < 2; side++) {
        double left = 0, left_out = 0;
        EBS_EACH(const ebs_compared_run, run, runs->runs[side]) {
            profile = run->profiles->pdata[0];
            left += (double)profile->whole->self;
            left_out += (double)profile->left_out;
        }
        pct[side] = left > 0 ? 100 * left / (left + left_out) : 0;
    }
    if (!profile || !profile->query.filter || !profile->events->len)
        return NULL;
    return g_strdup_printf("%s leaves %s of the whole %s before, and %s after",
                           ebs_stack_filter_describe(profile->query.filter),
                           ebs_pct_figure(pct[0]).text, (char *)profile->events->pdata[0],
                           ebs_pct_figure(pct[1]).text);
}

double ebs_runs_mean_elapsed(const ebs_runs *runs, int side)
{
    double sum = 0;
    EBS_EACH(const ebs_compared_run, run, runs->runs[side])
        sum += (double)run->elapsed_ns;
    return sum / runs->runs[side]->len;
}
