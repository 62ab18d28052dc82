#include "analysis/profile/profile.h"

#include "analysis/measures.h"
#include "analysis/profile/profile_events.h"
#include "analysis/profile/tree_size.h"
#include "base/figures.h"

enum {
    TREE_NODE_BYTES = 100 /* in the ledger and the rows, besides its sums */
};

typedef struct {
    ebs_profile *profile;
    GMutex lock; /* for the profile and all below */
    ebs_part sum;
    GHashTable *samplers; /* for an imbalance: each rank with each series that it was sampling */
} merger;

static uint32_t series_count(const ebs_profile *profile)
{
    return profile->from_switches ? EBS_SWITCH_SERIES : profile->events->len;
}

static void widen(ebs_spread *spread, uint64_t value, uint32_t result)
{
    if (!spread->seen || value < spread->min)
        spread->min = value;
    if (!spread->seen || value > spread->max ||
        (value == spread->max && result < spread->max_result)) {
        spread->max = value;
        spread->max_result = result;
    }
    spread->seen++;
}

static void *sampler_key(const ebs_profile *profile, size_t index, uint32_t series)
{
    int rank = ebs_selection_setup(profile->selection, index)->rank;
    return GSIZE_TO_POINTER((size_t)series << 32 | (rank < 0 ? ~(uint32_t)index : (uint32_t)rank));
}

/* A rank that was not sampling an event is not one that had none of it. */
static void add_sampler(merger *self, const ebs_view *view)
{
    ebs_profile *profile = self->profile;
    if (!ebs_result_was_on(view->result))
        return;
    for (uint32_t i = 0; i < series_count(profile); i++)
        if (profile->from_switches ||
            ebs_event_named(view->result->setup, profile->events->pdata[i]) != EBS_NONE)
            profile->ranks[i] +=
                g_hash_table_add(self->samplers, sampler_key(profile, view->index, i));
}

static void add_rank(merger *self, const ebs_part *rank)
{
    ebs_profile *profile = self->profile;
    g_autofree uint32_t *node_ids = ebs_part_add(&self->sum, rank);
    profile->ledger = self->sum.ledger;
    g_array_set_size(profile->spreads, profile->ledger->count * profile->ledger->series * 2);
    for (uint32_t i = 0; i < rank->ledger->series; i++) {
        if (!g_hash_table_contains(self->samplers, sampler_key(profile, rank->first_result, i)))
            continue;
        for (uint32_t node = 0; node < rank->ledger->count; node++) {
            const ebs_sums *sums = &ebs_ledger_sums(rank->ledger, node)[i];
            widen(ebs_profile_spread(profile, node_ids[node], i, false), sums->self,
                  rank->first_result);
            widen(ebs_profile_spread(profile, node_ids[node], i, true), sums->total,
                  rank->first_result);
        }
    }
}

static void add_part(void *context, ebs_part *part)
{
    merger *self = context;
    g_mutex_lock(&self->lock);
    if (self->profile->query.imbalance)
        add_rank(self, part);
    else
        ebs_part_absorb(&self->sum, part);
    g_mutex_unlock(&self->lock);
}

static void add_quality(void *context, size_t index G_GNUC_UNUSED, const ebs_view *view)
{
    merger *self = context;
    g_mutex_lock(&self->lock);
    ebs_quality_add(&self->profile->quality, view);
    self->profile->filtered = view->filtered;
    if (self->profile->query.imbalance)
        add_sampler(self, view);
    g_mutex_unlock(&self->lock);
}

static ebs_error *merge_all(ebs_profile *profile)
{
    ebs_query query = profile->query;
    query.groups_only = profile->in_parts;
    g_autoptr(GHashTable) samplers = g_hash_table_new(NULL, NULL);
    merger self = {.profile = profile, .samplers = samplers};
    ebs_error *error = ebs_sum_parts(&(ebs_part_request){
        .selection = profile->selection,
        .query = &query,
        .events = profile->events,
        .keys = query.imbalance ? EBS_BY_RANK : EBS_BY_FILE,
        .see_view = add_quality,
        .see_part = add_part,
        .context = &self,
    });
    profile->labels = self.sum.labels;
    profile->ledger = self.sum.ledger;
    profile->without_lines = self.sum.without_lines;
    profile->left_out = self.sum.left_out;
    return error;
}

static void give_shape(const ebs_query *query, ebs_ledger **ledger)
{
    if (query->shape == EBS_BOTTOM_UP) {
        g_autoptr(ebs_ledger) calls = *ledger;
        *ledger = ebs_ledger_invert(calls);
    }
}

static void sum_groups(ebs_profile *profile)
{
    const ebs_ledger *ledger = profile->ledger;
    profile->whole = g_new0(ebs_sums, ledger->series + 1);
    for (uint32_t node = 0; node < ledger->count; node++)
        for (uint32_t i = 0; ledger->nodes[node].parent == EBS_NONE && i < ledger->series; i++)
            ebs_sums_add(&profile->whole[i], &ebs_ledger_sums(ledger, node)[i]);
}

static void clear_metric(void *data)
{
    ebs_series_metric *metric = data;
    g_free(metric->name);
    g_free(metric->unit);
    g_free(metric->parent);
    g_free(metric->description);
    ebs_formula_free(metric->formula);
}

ebs_error *ebs_profile_outline(ebs_selection *selection, const ebs_query *query, ebs_profile **out)
{
    g_autoptr(ebs_profile) profile = g_new0(ebs_profile, 1);
    profile->selection = selection;
    profile->query = *query;
    profile->in_parts = ebs_selection_count(selection) > 1 && query->keys & EBS_BY_RESULT &&
                        query->keys & EBS_BY_PLACE;
    profile->events = g_ptr_array_new_with_free_func(g_free);
    profile->metrics = g_array_new(FALSE, FALSE, sizeof(ebs_series_metric));
    g_array_set_clear_func(profile->metrics, clear_metric);
    profile->spreads = g_array_new(FALSE, TRUE, sizeof(ebs_spread));
    EBS_TRY(ebs_profile_choose_events(profile, selection));
    *out = g_steal_pointer(&profile);
    return NULL;
}

ebs_error *ebs_profile_new(ebs_selection *selection, const ebs_query *query, ebs_profile **out)
{
    g_autoptr(ebs_profile) profile = NULL;
    EBS_TRY(ebs_profile_outline(selection, query, &profile));
    EBS_TRY(ebs_keys_check(query->keys, selection));
    ebs_quality_init(&profile->quality);
    if (query->shape != EBS_FLAT)
        EBS_TRY(
            ebs_check_tree_size(selection, query, profile->events,
                                TREE_NODE_BYTES + 2 * sizeof(ebs_sums) * series_count(profile)));
    for (guint i = 0; i < profile->events->len; i++)
        ebs_quality_watch(&profile->quality, profile->events->pdata[i]);
    profile->ranks = g_new0(uint32_t, series_count(profile) + 1);
    EBS_TRY(merge_all(profile));

    for (guint i = 0; i < profile->spreads->len; i++) {
        ebs_spread *spread = &g_array_index(profile->spreads, ebs_spread, i);
        if (spread->seen < profile->ranks[i / 2 % profile->ledger->series])
            spread->min = 0;
    }
    sum_groups(profile);
    give_shape(query, &profile->ledger);
    *out = g_steal_pointer(&profile);
    return NULL;
}

typedef struct {
    const ebs_query *query;
    ebs_profile_part_visitor visit;
    void *context;
} part_walk;

static void visit_shaped(void *context, ebs_part *part)
{
    const part_walk *walk = context;
    give_shape(walk->query, &part->ledger);
    walk->visit(walk->context, part);
}

ebs_error *ebs_profile_for_each_part(const ebs_profile *profile, ebs_profile_part_visitor visit,
                                     void *context)
{
    if (!profile->in_parts) {
        visit(context, &(ebs_part){.labels = profile->labels, .ledger = profile->ledger});
        return NULL;
    }
    return ebs_sum_parts(&(ebs_part_request){
        .selection = profile->selection,
        .query = &profile->query,
        .events = profile->events,
        .keys = profile->query.keys & EBS_BY_RESULT,
        .heavy = profile->query.shape == EBS_BOTTOM_UP,
        .see_part = visit_shaped,
        .context = &(part_walk){&profile->query, visit, context},
    });
}

void ebs_profile_free(ebs_profile *profile)
{
    if (!profile)
        return;
    g_array_unref(profile->metrics);
    g_array_unref(profile->spreads);
    g_ptr_array_unref(profile->events);
    ebs_labels_free(profile->labels);
    ebs_ledger_free(profile->ledger);
    ebs_quality_clear(&profile->quality);
    g_free(profile->whole);
    g_free(profile->ranks);
    g_free(profile);
}

void ebs_profile_note_filter(const ebs_profile *profile, ebs_notices *notices)
{
    double left = (double)profile->whole[0].self, whole = left + (double)profile->left_out;
    if (!profile->query.filter || whole == 0)
        return;
    ebs_notice(notices, "%s leaves %s of the whole %s of %s%s",
               ebs_stack_filter_describe(profile->query.filter),
               ebs_pct_figure(100 * left / whole).text,
               ebs_weight_figure(whole, ebs_profile_event(profile, 0)->is_clock).text,
               (char *)profile->events->pdata[0],
               left > 0 && left < whole ? "; shares are of what is left" : "");
}
