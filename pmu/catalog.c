#include "pmu/catalog.h"

#include <string.h>

#include "base/cleanup.h"
#include "pmu/advice.h"
#include "pmu/counter.h"
#include "pmu/encode.h"
#include "pmu/tables.h"
#include "pmu/tracepoint.h"
#include "pmu/trial.h"

typedef struct {
    const char *pattern;
    ebs_catalog_visitor *visit;
    void *context;
    GHashTable *seen;   /* of folded names */
    GPtrArray *matches; /* of a name, then its description */
    bool tracepoints_open;
} search;

/* Vendors write INST_RETIRED.ANY_P where libpfm4 writes INST_RETIRED:ANY_P. */
static char *folded(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_strdelimit(g_ascii_strdown(valid, -1), ".", ':');
}

bool ebs_catalog_matches(const char *pattern, const char *text)
{
    if (!pattern)
        return true;
    g_autofree char *wanted = folded(pattern), *offered = folded(text);
    g_autofree char *anywhere = g_strconcat("*", wanted, "*", NULL);
    return g_pattern_match_simple(anywhere, offered);
}

static void offer(const char *name, const char *description, void *context)
{
    search *state = context;
    if ((ebs_catalog_matches(state->pattern, name) ||
         ebs_catalog_matches(state->pattern, description)) &&
        g_hash_table_add(state->seen, folded(name))) {
        g_ptr_array_add(state->matches, g_strdup(name));
        g_ptr_array_add(state->matches, g_strdup(description));
    }
}

/* Closing a tracepoint takes tens of milliseconds, so the first that opens speaks for all. */
static ebs_error *try_event(search *state, ebs_event *event)
{
    bool tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;
    ebs_event_set_periods(event);
    if (tracepoint && state->tracepoints_open)
        return NULL;
    EBS_TRY(ebs_event_try(event, &(ebs_event_use){0}));
    state->tracepoints_open |= tracepoint && !event->attr.exclude_kernel;
    return NULL;
}

static char *limits_of(const ebs_event *event)
{
    if (!event->kernel_hidden)
        return NULL;
    g_autofree char *advice = ebs_advice_for_kernel_samples();
    return g_strconcat("user code only: ", advice, NULL);
}

static void show(search *state, const char *name, const char *description)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    ebs_error_free(ebs_event_encode(name, events));
    for (guint i = 0; i < events->len; i++) {
        ebs_event *event = events->pdata[i];
        g_autoptr(ebs_error) error = try_event(state, event);
        g_autofree char *obstacle = error ? g_strdup(error->message) : ebs_event_doubt(event);
        g_autofree char *limits = obstacle ? NULL : limits_of(event);
        ebs_catalog_entry entry = {event, description, !obstacle, obstacle ? obstacle : limits};
        state->visit(&entry, state->context);
    }
}

void ebs_catalog_search(const char *pattern, ebs_catalog_visitor *visit, void *context)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
    search state = {pattern, visit, context, seen, matches, false};
    ebs_generic_each(offer, &state);
    ebs_tables_each(offer, &state);
    ebs_event_each_sysfs_name(offer, &state);
    g_auto(GStrv) tracepoints = pattern ? ebs_tracepoint_names() : NULL;
    for (char **name = tracepoints; name && *name; name++)
        offer(*name, "", &state);

    /* While one event stays open, the kernel does not set the PMU up afresh for each. */
    struct perf_event_attr idle = {.disabled = 1, .exclude_kernel = 1, .exclude_hv = 1};
    ebs_autoclose int held G_GNUC_UNUSED = ebs_counter_open(&idle, 0, -1, -1);
    g_autofree char *spelt = pattern ? folded(pattern) : NULL;
    if (pattern && !g_hash_table_contains(seen, spelt))
        show(&state, pattern, "");
    for (guint i = 0; i < matches->len; i += 2)
        show(&state, matches->pdata[i], matches->pdata[i + 1]);
}
