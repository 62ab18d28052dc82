#include "analysis/profile.h"

#include "analysis/each_view.h"
#include "analysis/gather.h"
#include "analysis/profile_events.h"
#include "base/each.h"

/* Some results' sums, on their way into the profile. */
typedef struct {
    ebs_labels *labels;
    ebs_ledger *ledger;
    uint32_t first_result;
    uint32_t awaited; /* results */
} part;

typedef struct {
    ebs_profile *profile;
    size_t results;
    GMutex lock;       /* for the profile and the ranks */
    GHashTable *ranks; /* of part: a rank's results are summed before ranks are compared */
} merger;

static void clear_part(part *self)
{
    g_clear_pointer(&self->labels, ebs_labels_free);
    g_clear_pointer(&self->ledger, ebs_ledger_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(part, clear_part)

static void free_part(void *self)
{
    clear_part(self);
    g_free(self);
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

/* Returns the node that each of the part's became. */
static uint32_t *add_part(ebs_labels *labels, ebs_ledger *ledger, const part *added)
{
    g_autofree uint32_t *label_ids = g_new(uint32_t, ebs_labels_count(added->labels) + 1);
    for (uint32_t i = 0; i < ebs_labels_count(added->labels); i++)
        label_ids[i] = ebs_labels_intern(labels, ebs_labels_get(added->labels, i));
    uint32_t *node_ids = g_new(uint32_t, added->ledger->count + 1);
    for (uint32_t i = 0; i < added->ledger->count; i++) {
        const ebs_node *node = &added->ledger->nodes[i];
        uint32_t parent = node->parent == EBS_NONE ? EBS_NONE : node_ids[node->parent];
        node_ids[i] = ebs_ledger_node(ledger, parent, label_ids[node->label]);
        for (uint32_t series = 0; series < ledger->series; series++)
            ebs_sums_add(&ebs_ledger_sums(ledger, node_ids[i])[series],
                         &ebs_ledger_sums(added->ledger, i)[series]);
    }
    return node_ids;
}

static void merge(ebs_profile *profile, const part *rank)
{
    g_autofree uint32_t *node_ids = add_part(profile->labels, profile->ledger, rank);
    profile->ranks++;
    if (!profile->query.imbalance)
        return;
    g_array_set_size(profile->spreads, profile->ledger->count * profile->ledger->series * 2);
    for (uint32_t node = 0; node < rank->ledger->count; node++)
        for (uint32_t i = 0; i < rank->ledger->series; i++) {
            const ebs_sums *sums = &ebs_ledger_sums(rank->ledger, node)[i];
            widen(ebs_profile_spread(profile, node_ids[node], i, false), sums->self,
                  rank->first_result);
            widen(ebs_profile_spread(profile, node_ids[node], i, true), sums->total,
                  rank->first_result);
        }
}

static void merge_in_rank(ebs_profile *profile, part *rank, part *added)
{
    if (rank->ledger) {
        g_free(add_part(rank->labels, rank->ledger, added));
    } else {
        rank->labels = g_steal_pointer(&added->labels);
        rank->ledger = g_steal_pointer(&added->ledger);
    }
    if (--rank->awaited == 0) {
        merge(profile, rank);
        clear_part(rank);
    }
}

static void add_result(void *context, size_t index, const ebs_view *view)
{
    merger *self = context;
    ebs_profile *profile = self->profile;
    g_auto(part) own = {ebs_labels_new(), ebs_ledger_new(profile->ledger->series), index, 0};
    bool alone = self->results == 1 && !profile->query.imbalance;
    ebs_gather(view, &profile->query, profile->events, alone ? profile->labels : own.labels,
               alone ? profile->ledger : own.ledger);

    g_mutex_lock(&self->lock);
    ebs_coverage_add(&profile->coverage, profile->events, view->result);
    profile->filtered = view->filtered;
    part *rank = g_hash_table_lookup(self->ranks, GINT_TO_POINTER(view->result->setup->rank));
    if (rank)
        merge_in_rank(profile, rank, &own);
    else
        merge(profile, &own);
    g_mutex_unlock(&self->lock);
}

static ebs_error *merge_all(ebs_profile *profile, ebs_selection *selection)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(NULL, NULL, NULL, free_part);
    merger self = {.profile = profile, .results = ebs_selection_count(selection), .ranks = ranks};
    for (uint32_t i = 0; profile->query.imbalance && i < self.results; i++) {
        int number = ebs_selection_setup(selection, i)->rank;
        if (number < 0)
            continue;
        part *rank = g_hash_table_lookup(ranks, GINT_TO_POINTER(number));
        if (!rank) {
            rank = g_memdup2(&(part){.first_result = i}, sizeof *rank);
            g_hash_table_insert(ranks, GINT_TO_POINTER(number), rank);
        }
        rank->awaited++;
    }
    return ebs_selection_for_each(selection, add_result, &self);
}

static void sum_groups(ebs_profile *profile)
{
    const ebs_ledger *ledger = profile->ledger;
    profile->whole = g_new0(ebs_sums, ledger->series + 1);
    for (uint32_t node = 0; node < ledger->count; node++)
        for (uint32_t i = 0; ledger->nodes[node].parent == EBS_NONE && i < ledger->series; i++)
            ebs_sums_add(&profile->whole[i], &ebs_ledger_sums(ledger, node)[i]);
}

ebs_error *ebs_profile_new(ebs_selection *selection, const ebs_query *query, ebs_profile **out)
{
    g_autoptr(ebs_profile) profile = g_new0(ebs_profile, 1);
    profile->query = *query;
    profile->events = g_ptr_array_new_with_free_func(g_free);
    profile->ratios = g_array_new(FALSE, FALSE, sizeof(ebs_ratio));
    profile->spreads = g_array_new(FALSE, TRUE, sizeof(ebs_spread));
    profile->labels = ebs_labels_new();
    EBS_TRY(ebs_profile_choose_events(profile, selection));
    profile->ledger =
        ebs_ledger_new(profile->from_switches ? EBS_SWITCH_SERIES : profile->events->len);
    ebs_coverage_init(&profile->coverage, profile->events->len);
    EBS_TRY(merge_all(profile, selection));

    EBS_EACH(ebs_spread, spread, profile->spreads)
        spread->min = spread->seen < profile->ranks ? 0 : spread->min;
    if (query->shape == EBS_BOTTOM_UP) {
        g_autoptr(ebs_ledger) calls = profile->ledger;
        profile->ledger = ebs_ledger_invert(calls);
    }
    sum_groups(profile);
    *out = g_steal_pointer(&profile);
    return NULL;
}

void ebs_profile_free(ebs_profile *profile)
{
    if (!profile)
        return;
    for (guint i = 0; i < profile->ratios->len; i++)
        g_free(g_array_index(profile->ratios, ebs_ratio, i).name);
    g_array_unref(profile->ratios);
    g_array_unref(profile->spreads);
    g_ptr_array_unref(profile->events);
    ebs_labels_free(profile->labels);
    ebs_ledger_free(profile->ledger);
    ebs_coverage_clear(&profile->coverage);
    g_free(profile->whole);
    g_free(profile);
}
