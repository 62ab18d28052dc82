/* Chooses and sorts each part's rows, and stores them. */
#include <math.h>

#include "analysis/profile/row_store.h"
#include "analysis/profile/shares.h"
#include "base/each.h"
#include "base/units.h"

#define MOST_IN_MEMORY (16 * EBS_MIB) /* of the rows of a profile in parts */

enum {
    BLOCK_ROWS = 1024,
    MOST_PARTS = 3 /* inlined ones, below a function */
};
#define LEAST_PART_PCT 1.0

typedef struct {
    ebs_row_key key;
    uint32_t node;
    uint32_t parent;
} candidate;

typedef struct {
    uint32_t candidate; /* an index in the lister's `kept` */
    uint32_t depth;
} entry;

/* One part on its way into the store. */
typedef struct {
    ebs_rows *rows;
    const ebs_part *part;
    GArray *kept;             /* of candidate */
    GArray *groups;           /* of candidate: those that are not rows themselves */
    GArray *parts;            /* of candidate: the inlined ones in a flat list */
    GArray *run;              /* of entry */
    const ebs_label **stored; /* by the part's label: the store's copy, once it is needed */
} lister;

bool ebs_row_weigh(const ebs_rows *rows, const ebs_sums *sums, uint32_t node, ebs_row_key *key)
{
    const ebs_profile *profile = rows->profile;
    const ebs_row_choice *choice = &rows->choice;
    ebs_shape shape = profile->query.shape;
    bool by_total = shape == EBS_FLAT ? choice->by_total : shape != EBS_BOTTOM_UP;
    bool present = profile->query.keys == EBS_BY_REGION; /* its lengths are worth a row */
    key->share = 0;
    for (uint32_t i = 0; i < profile->events->len; i++) {
        if (i != choice->series && !choice->any_series)
            continue;
        present |= (shape == EBS_BOTTOM_UP ? sums[i].samples : sums[i].total_samples) > 0;
        key->share =
            fmax(key->share, ebs_profile_pct(profile, i, by_total ? sums[i].total : sums[i].self));
    }
    const ebs_sums *own = &sums[choice->series];
    key->weight = (double)(by_total ? own->total : own->self);
    key->tie = (double)(by_total ? own->self : own->total);
    if (profile->query.imbalance) {
        key->tie = key->weight;
        key->weight = (double)ebs_profile_spread(profile, node, choice->series, by_total)->max -
                      ebs_profile_mean(profile, sums, choice->series, by_total);
    }
    return present;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

/* Ties go by name, never by ID, which depends on the order in which results were merged. */
int ebs_row_key_compare(const void *left, const void *right)
{
    const ebs_row_key *a = left, *b = right;
    int order = descending(a->weight, b->weight);
    order = order ? order : descending(a->share, b->share);
    order = order ? order : descending(a->tie, b->tie);
    if (!order && a->place != b->place)
        order = ebs_label_compare(a->place, b->place);
    return order ? order : ebs_label_compare(a->group, b->group);
}

static int compare_siblings(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    /* Callers come before the function that they are around. */
    return g_strcmp0(a->key.place->text[EBS_LABEL_RELATION], b->key.place->text[EBS_LABEL_RELATION])
               ?: ebs_row_key_compare(a, b);
}

static int compare_shares(const void *left, const void *right)
{
    return descending(*(const double *)left, *(const double *)right);
}

static const ebs_label *label_of(const lister *self, uint32_t node)
{
    return ebs_labels_get(self->part->labels, self->part->ledger->nodes[node].label);
}

/* By node: 0 for a group, and 1 for a root. The function of --around shares its callees' level. */
static uint32_t *count_levels(const ebs_part *part)
{
    const ebs_node *nodes = part->ledger->nodes;
    uint32_t *levels = g_new0(uint32_t, part->ledger->count + 1);
    for (uint32_t node = 0; node < part->ledger->count; node++) {
        const char *relation =
            ebs_labels_get(part->labels, nodes[node].label)->text[EBS_LABEL_RELATION];
        if (nodes[node].parent != EBS_NONE)
            levels[node] = levels[nodes[node].parent] + (g_strcmp0(relation, "function") != 0);
    }
    return levels;
}

/* Returns the number of the part's rows, kept or not. */
static size_t choose(const lister *self, double least_pct)
{
    const ebs_query *query = &self->rows->profile->query;
    const ebs_ledger *ledger = self->part->ledger;
    size_t present = 0;
    uint32_t deepest = self->rows->choice.depth;
    g_autofree uint32_t *levels = deepest ? count_levels(self->part) : NULL;
    for (uint32_t node = 0; node < ledger->count; node++) {
        candidate row = {.node = node, .parent = ledger->nodes[node].parent};
        if ((levels && levels[node] > deepest) ||
            !ebs_row_weigh(self->rows, ebs_ledger_sums(ledger, node), node, &row.key))
            continue;
        bool is_row = row.parent != EBS_NONE || !(query->keys & EBS_BY_PLACE);
        bool is_part = query->shape == EBS_FLAT && row.parent != EBS_NONE &&
                       ledger->nodes[row.parent].parent != EBS_NONE;
        present += is_row && !is_part;
        if (is_row && row.key.share < (is_part ? fmax(least_pct, LEAST_PART_PCT) : least_pct))
            continue;
        row.key.place = label_of(self, node);
        row.key.group = row.parent == EBS_NONE ? row.key.place : label_of(self, row.parent);
        g_array_append_val(is_part ? self->parts : is_row ? self->kept : self->groups, row);
    }
    return present;
}

/* No row has a greater share than its parent, so a tree that is cut at a share is still a tree. */
static void raise_cut(ebs_rows *rows)
{
    g_array_sort(rows->shares, compare_shares);
    g_array_set_size(rows->shares, rows->choice.limit);
    rows->cut_pct = g_array_index(rows->shares, double, rows->choice.limit - 1);
}

static const ebs_label *stored_label(const lister *self, uint32_t node)
{
    const ebs_label **stored = &self->stored[self->part->ledger->nodes[node].label];
    ebs_labels *labels = self->rows->labels;
    if (!*stored)
        *stored = ebs_labels_get(labels, ebs_labels_intern(labels, label_of(self, node)));
    return *stored;
}

static void fill_row(const lister *self, const entry *listed, const candidate *group, ebs_row *row)
{
    ebs_rows *rows = self->rows;
    const candidate *own = &g_array_index(self->kept, candidate, listed->candidate);
    const ebs_node *nodes = self->part->ledger->nodes;
    uint32_t group_node = group ? group->node : own->node;
    while (nodes[group_node].parent != EBS_NONE)
        group_node = nodes[group_node].parent;
    *row = (ebs_row){.place = stored_label(self, own->node),
                     .group = stored_label(self, group_node),
                     .node = own->node,
                     .depth = listed->depth};
    memcpy(row->sums, ebs_ledger_sums(self->part->ledger, own->node), rows->row_size - sizeof *row);
    if (!group || !rows->choice.limit)
        return;
    g_array_append_val(rows->shares, own->key.share);
    if (rows->shares->len >= 2 * rows->choice.limit)
        raise_cut(rows);
}

/* `group` is NULL for a flat list. */
static void store_run(const lister *self, const candidate *group)
{
    ebs_rows *rows = self->rows;
    if (!self->run->len)
        return;
    g_autofree void *block = g_malloc_n(MIN(self->run->len, BLOCK_ROWS), rows->row_size);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&rows->lock);
    ebs_row_run run = {.offset = ebs_spool_size(rows->spool), .count = self->run->len};
    if (group) {
        run.group = group->key;
        run.group.place = run.group.group = stored_label(self, group->node);
    }
    for (size_t done = 0; done < run.count && !rows->error; done += BLOCK_ROWS) {
        size_t count = MIN(run.count - done, BLOCK_ROWS);
        for (size_t i = 0; i < count; i++)
            fill_row(self, &g_array_index(self->run, entry, done + i), group,
                     ebs_row_at(rows, block, i));
        rows->error = ebs_spool_append(rows->spool, block, count * rows->row_size);
    }
    g_array_append_val(rows->runs, run);
    EBS_EACH(const entry, listed, self->run)
        rows->stored += group || !listed->depth;
}

/* There are few parts, since each has a good share of the whole. */
static void list_parts(const lister *self, uint32_t function)
{
    size_t listed = 0;
    EBS_EACH(const candidate, part, self->parts)
        if (part->parent == function && listed++ < MOST_PARTS) {
            g_array_append_val(self->run, ((entry){self->kept->len, 1}));
            g_array_append_vals(self->kept, part, 1);
        }
}

static void store_flat(const lister *self)
{
    size_t limit = self->rows->choice.limit;
    g_array_sort(self->kept, ebs_row_key_compare);
    g_array_sort(self->parts, ebs_row_key_compare);
    for (uint32_t i = 0, count = self->kept->len; i < count && (!limit || i < limit); i++) {
        g_array_append_val(self->run, ((entry){i, 0}));
        list_parts(self, g_array_index(self->kept, candidate, i).node);
    }
    store_run(self, NULL);
}

/* With a list of its own for a stack: inlining can make a tree tens of thousands deep. */
static void list_depth_first(const lister *self, const uint32_t *first_child, uint32_t group)
{
    const candidate *siblings = (const candidate *)self->kept->data;
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_set_size(self->run, 0);
    for (uint32_t at = first_child[group]; at != EBS_NONE;) {
        const candidate *here = &siblings[at];
        g_array_append_val(self->run, ((entry){at, path->len}));
        bool last = at + 1 == self->kept->len || here[1].parent != here->parent;
        uint32_t next_sibling = last ? EBS_NONE : at + 1;
        g_array_append_val(path, next_sibling);
        for (at = first_child[here->node]; at == EBS_NONE && path->len;) {
            at = g_array_index(path, uint32_t, path->len - 1);
            g_array_set_size(path, path->len - 1);
        }
    }
}

static void store_trees(const lister *self)
{
    uint32_t nodes = self->part->ledger->count;
    g_array_sort(self->kept, compare_siblings);
    g_autofree uint32_t *first_child = g_new(uint32_t, nodes + 1);
    memset(first_child, 0xff, nodes * sizeof *first_child);
    for (guint i = self->kept->len; i--;)
        first_child[g_array_index(self->kept, candidate, i).parent] = i;
    EBS_EACH(const candidate, group, self->groups) {
        list_depth_first(self, first_child, group->node);
        store_run(self, group);
    }
}

static void store_part(void *context, const ebs_part *part)
{
    ebs_rows *rows = context;
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_autoptr(GArray) run = g_array_new(FALSE, FALSE, sizeof(entry));
    g_autofree const ebs_label **stored =
        g_new0(const ebs_label *, ebs_labels_count(part->labels) + 1);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(candidate));
    lister self = {rows, part, kept, groups, parts, run, stored};

    g_mutex_lock(&rows->lock);
    double least_pct = fmax(rows->choice.least_pct, rows->cut_pct);
    g_mutex_unlock(&rows->lock);
    size_t present = choose(&self, least_pct);
    (rows->profile->query.shape == EBS_FLAT ? store_flat : store_trees)(&self);
    g_mutex_lock(&rows->lock);
    rows->present += present;
    g_mutex_unlock(&rows->lock);
}

ebs_error *ebs_rows_new(const ebs_profile *profile, const ebs_row_choice *choice, ebs_rows **out)
{
    g_autoptr(ebs_rows) rows = g_new(ebs_rows, 1);
    *rows = (ebs_rows){
        .profile = profile,
        .choice = *choice,
        .row_size = sizeof(ebs_row) + profile->ledger->series * sizeof(ebs_sums),
        .labels = ebs_labels_new(),
        .spool = ebs_spool_new(profile->in_parts ? MOST_IN_MEMORY : SIZE_MAX),
        .runs = g_array_new(FALSE, FALSE, sizeof(ebs_row_run)),
        .shares = g_array_new(FALSE, FALSE, sizeof(double)),
    };
    EBS_TRY(ebs_profile_for_each_part(profile, store_part, rows));
    EBS_TRY(g_steal_pointer(&rows->error));
    if (profile->query.shape != EBS_FLAT)
        g_array_sort(rows->runs, ebs_row_key_compare);
    if (rows->shares->len > choice->limit)
        raise_cut(rows);
    *out = g_steal_pointer(&rows);
    return NULL;
}

void ebs_rows_free(ebs_rows *rows)
{
    ebs_labels_free(rows->labels);
    ebs_spool_free(rows->spool);
    g_array_unref(rows->runs);
    g_array_unref(rows->shares);
    g_clear_pointer(&rows->error, ebs_error_free);
    g_free(rows);
}

size_t ebs_rows_count(const ebs_rows *rows)
{
    return rows->choice.limit ? MIN(rows->stored, rows->choice.limit) : rows->stored;
}

size_t ebs_rows_left_out(const ebs_rows *rows)
{
    return rows->present - ebs_rows_count(rows);
}
