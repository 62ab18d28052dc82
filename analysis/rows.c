#include "analysis/rows.h"

#include <math.h>

#include "analysis/statistics.h"

typedef struct {
    uint32_t node;
    uint32_t parent;
    double share;  /* the most that it has of any series that counts */
    double weight; /* in the series that gives the order */
    double tie;
} candidate;

double ebs_profile_pct(const ebs_profile *profile, uint32_t series, uint64_t weight)
{
    uint64_t whole = profile->whole[series].self;
    return whole ? 100.0 * (double)weight / (double)whole : 0;
}

/* Time off the CPU is measured, so only the rest has an error. */
static ebs_weighed sampled_part(const ebs_profile *profile, const ebs_sums *sums, uint32_t series)
{
    uint64_t sum = sums[series].self;
    if (profile->from_switches)
        sum -= sums[EBS_SERIES_PREEMPTION].self + sums[EBS_SERIES_SYNCHRONIZATION].self;
    return (ebs_weighed){(double)sum, sums[series].squares};
}

double ebs_profile_error_pct(const ebs_profile *profile, uint32_t node, uint32_t series)
{
    ebs_weighed part = sampled_part(profile, ebs_ledger_sums(profile->ledger, node), series);
    ebs_weighed whole = sampled_part(profile, profile->whole, series);
    if (profile->from_switches && part.squares == 0)
        return 0;
    return ebs_share_error(part, whole) * ebs_profile_pct(profile, series, (uint64_t)whole.sum);
}

double ebs_profile_ratio(const ebs_profile *profile, uint32_t node, const ebs_ratio *ratio,
                         bool of_total)
{
    const ebs_sums *sums =
        node == EBS_NONE ? profile->whole : ebs_ledger_sums(profile->ledger, node);
    const ebs_sums *of = &sums[ratio->of], *per = &sums[ratio->per];
    uint64_t samples =
        of_total ? MIN(of->total_samples, per->total_samples) : MIN(of->samples, per->samples);
    if (samples < EBS_FEWEST_RATIO_SAMPLES)
        return NAN;
    return of_total ? (double)of->total / (double)per->total : (double)of->self / (double)per->self;
}

double ebs_profile_pct_without_lines(const ebs_profile *profile)
{
    const ebs_ledger *ledger = profile->ledger;
    uint64_t weight = 0;
    for (uint32_t node = 0; node < ledger->count; node++) {
        const ebs_label *label = ebs_profile_label(profile, node);
        const char *module = label->text[EBS_LABEL_MODULE];
        if (!module || *module == '[' || label->text[EBS_LABEL_SOURCE])
            continue;
        /* A bottom-up tree repeats a place's weight under its callers. */
        if (profile->query.shape != EBS_BOTTOM_UP ||
            ledger->nodes[ledger->nodes[node].parent].parent == EBS_NONE)
            weight += ebs_ledger_sums(ledger, node)->self;
    }
    return ebs_profile_pct(profile, 0, weight);
}

double ebs_profile_mean(const ebs_profile *profile, uint32_t node, uint32_t series, bool of_total)
{
    const ebs_sums *sums = &ebs_ledger_sums(profile->ledger, node)[series];
    return (double)(of_total ? sums->total : sums->self) / profile->ranks;
}

/* False if the node has nothing in the series that count. */
static bool weigh(const ebs_profile *profile, const ebs_row_choice *choice, candidate *row)
{
    ebs_shape shape = profile->query.shape;
    bool by_total = shape == EBS_FLAT ? choice->by_total : shape == EBS_TOP_DOWN, present = false;
    const ebs_sums *sums = ebs_ledger_sums(profile->ledger, row->node);
    for (uint32_t i = 0; i < profile->events->len; i++) {
        if (i != choice->series && !choice->any_series)
            continue;
        present |= (shape == EBS_BOTTOM_UP ? sums[i].samples : sums[i].total_samples) > 0;
        row->share =
            fmax(row->share, ebs_profile_pct(profile, i, by_total ? sums[i].total : sums[i].self));
    }
    sums += choice->series;
    row->weight = (double)(by_total ? sums->total : sums->self);
    row->tie = (double)(by_total ? sums->self : sums->total);
    if (profile->query.imbalance) {
        row->tie = row->weight;
        row->weight =
            (double)ebs_profile_spread(profile, row->node, choice->series, by_total)->max -
            ebs_profile_mean(profile, row->node, choice->series, by_total);
    }
    return present;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

/* Never by ID, which depends on the order in which results happened to be merged. */
static int compare_names(const ebs_profile *profile, uint32_t a, uint32_t b)
{
    const ebs_node *nodes = profile->ledger->nodes;
    for (; a != b && a != EBS_NONE && b != EBS_NONE; a = nodes[a].parent, b = nodes[b].parent)
        if (nodes[a].label != nodes[b].label)
            return ebs_label_compare(ebs_profile_label(profile, a), ebs_profile_label(profile, b));
    return (a != EBS_NONE) - (b != EBS_NONE);
}

static int compare_weights(const void *left, const void *right, void *profile)
{
    const candidate *a = left, *b = right;
    int order = descending(a->weight, b->weight);
    order = order ? order : descending(a->share, b->share);
    order = order ? order : descending(a->tie, b->tie);
    return order ? order : compare_names(profile, a->node, b->node);
}

static int compare_siblings(const void *left, const void *right, void *profile)
{
    const candidate *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    return compare_weights(a, b, profile);
}

/* Puts a node after its parent, whose share is no lower, so that any start of the list is a tree.
 */
static int compare_shares(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    int order = descending(a->share, b->share);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

typedef struct {
    const GArray *siblings; /* of candidate, by parent */
    const uint32_t *first_child;
    GArray *rows;
} tree_walk;

/* With a list of its own for a stack: inlining can make a tree tens of thousands deep. */
static void list_group(const tree_walk *walk, uint32_t group)
{
    const candidate *siblings = (const candidate *)walk->siblings->data;
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = walk->first_child[group]; at != EBS_NONE;) {
        const candidate *here = &siblings[at];
        bool last = at + 1 == walk->siblings->len || here[1].parent != here->parent;
        ebs_row row = {here->node, group, path->len, walk->first_child[here->parent] == at, last};
        g_array_append_val(walk->rows, row);
        uint32_t next_sibling = last ? EBS_NONE : at + 1;
        g_array_append_val(path, next_sibling);
        for (at = walk->first_child[here->node]; at == EBS_NONE && path->len;) {
            at = g_array_index(path, uint32_t, path->len - 1);
            g_array_set_size(path, path->len - 1);
        }
    }
}

static void list_tree(const ebs_profile *profile, GArray *places, GArray *groups, GArray *rows)
{
    g_array_sort_with_data(places, compare_siblings, (void *)profile);
    g_array_sort_with_data(groups, compare_weights, (void *)profile);
    g_autofree uint32_t *first_child = g_new(uint32_t, profile->ledger->count + 1);
    memset(first_child, 0xff, profile->ledger->count * sizeof *first_child);
    for (guint i = places->len; i--;)
        first_child[g_array_index(places, candidate, i).parent] = i;
    tree_walk walk = {places, first_child, rows};
    for (guint i = 0; i < groups->len; i++)
        list_group(&walk, g_array_index(groups, candidate, i).node);
}

GArray *ebs_profile_rows(const ebs_profile *profile, const ebs_row_choice *choice, size_t *left_out)
{
    bool is_tree = profile->query.shape != EBS_FLAT;
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(candidate));
    size_t count = 0;
    for (uint32_t node = 0; node < profile->ledger->count; node++) {
        candidate row = {.node = node, .parent = profile->ledger->nodes[node].parent};
        if (!weigh(profile, choice, &row))
            continue;
        bool is_row = row.parent != EBS_NONE || !(profile->query.keys & EBS_BY_PLACE);
        count += is_row;
        if (!is_row || row.share >= choice->least_pct)
            g_array_append_val(is_row ? kept : groups, row);
    }
    if (!is_tree)
        g_array_sort_with_data(kept, compare_weights, (void *)profile);
    if (choice->limit && kept->len > choice->limit) {
        if (is_tree)
            g_array_sort(kept, compare_shares);
        g_array_set_size(kept, (guint)choice->limit);
    }

    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(ebs_row), kept->len);
    if (is_tree)
        list_tree(profile, kept, groups, rows);
    for (guint i = 0; !is_tree && i < kept->len; i++) {
        const candidate *each = &g_array_index(kept, candidate, i);
        ebs_row row = {.node = each->node,
                       .group = each->parent == EBS_NONE ? each->node : each->parent};
        g_array_append_val(rows, row);
    }
    if (left_out)
        *left_out = count - rows->len;
    return rows;
}
