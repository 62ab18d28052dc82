#include "analysis/diff/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/change.h"

typedef struct {
    const char *build; /* or EBS_SEVERAL_BUILDS */
    bool on_side[2];
} module_use;

typedef struct {
    const ebs_runs *runs;
    GHashTable *modules; /* of module_use, by name */
    GRegex *build_marks;
    ebs_labels *keys;   /* what rows are matched by; the first is the total */
    GPtrArray *shown;   /* by key: the module's name, on the later side if it is there */
    GPtrArray *matches; /* for each run of both sides, each node's key */
} matching;

/* What compilers add to a name, and change from one build to the next. */
#define BUILD_MARKS                                                                                \
    "(\\.(constprop|isra|part|cold|lto_priv|llvm|__uniq|specialized)(\\.[0-9]+)?"                  \
    "| \\[clone [^]]*\\]|::h[0-9a-f]{16})+$"

static void note_modules(matching *self, int side, const ebs_profile *run)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, run->quality.builds);
    for (void *name, *build; g_hash_table_iter_next(&iterator, &name, &build);) {
        module_use *use = g_hash_table_lookup(self->modules, name);
        if (!use) {
            use = g_memdup2(&(module_use){.build = build}, sizeof *use);
            g_hash_table_insert(self->modules, name, use);
        }
        use->on_side[side] = true;
        if (!g_str_equal(use->build, build))
            use->build = EBS_SEVERAL_BUILDS;
    }
}

static uint32_t match(matching *self, const ebs_label *place)
{
    const char *function = place->text[EBS_LABEL_FUNCTION], *module = place->text[EBS_LABEL_MODULE];
    const module_use *use = module ? g_hash_table_lookup(self->modules, module) : NULL;
    bool shared = use && use->on_side[0] && use->on_side[1];
    bool is_address = use && g_str_has_prefix(function, module) &&
                      g_str_has_prefix(function + strlen(module), "+0x");
    g_autofree char *name =
        g_regex_replace_literal(self->build_marks, function, -1, 0, "", 0, NULL);

    ebs_label key = EBS_BLANK_LABEL;
    /* An address means nothing in another build, and a binary may have a new name. */
    bool moved = is_address && (!shared || g_str_equal(use->build, EBS_SEVERAL_BUILDS));
    key.text[EBS_LABEL_FUNCTION] = moved ? "[unnamed]" : name ? name : function;
    key.text[EBS_LABEL_MODULE] = shared ? module : NULL;
    uint32_t id = ebs_labels_intern(self->keys, &key);
    g_ptr_array_set_size(self->shown, (int)ebs_labels_count(self->keys));
    self->shown->pdata[id] = (void *)module;
    return id;
}

static void match_run(matching *self, const ebs_profile *run)
{
    uint32_t *keys = g_new0(uint32_t, run->ledger->count + 1);
    for (uint32_t node = 0; node < run->ledger->count; node++)
        if (run->ledger->nodes[node].parent != EBS_NONE)
            keys[node] = match(self, ebs_profile_label(run, node));
    g_ptr_array_add(self->matches, keys);
}

static void match_runs(matching *self)
{
    ebs_label total = EBS_BLANK_LABEL;
    total.text[EBS_LABEL_FUNCTION] = "[total]";
    total.text[EBS_LABEL_REASON] = "not a function of that name";
    ebs_labels_intern(self->keys, &total);
    g_ptr_array_add(self->shown, NULL);
    for (int side = 0; side < 2; side++)
        for (guint i = 0; i < self->runs->runs[side]->len; i++)
            note_modules(self, side, self->runs->runs[side]->pdata[i]);
    for (int side = 0; side < 2; side++)
        for (guint i = 0; i < self->runs->runs[side]->len; i++)
            match_run(self, self->runs->runs[side]->pdata[i]);
}

static ebs_side *side_of(ebs_change *change, int side)
{
    return side ? &change->after : &change->before;
}

static guint series_of(const ebs_profile *run, const char *event)
{
    guint series = 0;
    g_ptr_array_find_with_equal_func(run->events, event, g_str_equal, &series);
    return series;
}

static void sum_side(const matching *self, int side, const char *event, ebs_change *changes)
{
    const GPtrArray *runs = self->runs->runs[side];
    uint32_t count = ebs_labels_count(self->keys);
    for (guint i = 0; i < runs->len; i++) {
        const ebs_profile *run = runs->pdata[i];
        const uint32_t *keys = self->matches->pdata[i + (side ? self->runs->runs[0]->len : 0)];
        guint series = series_of(run, event);
        g_autofree double *sums = g_new0(double, count);
        for (uint32_t node = 0; node < run->ledger->count; node++) {
            const ebs_sums *own = &ebs_ledger_sums(run->ledger, node)[series];
            sums[keys[node]] += (double)own->self;
            side_of(&changes[keys[node]], side)->squares += own->squares;
        }
        for (uint32_t key = 0; key < count; key++) {
            side_of(&changes[key], side)->sum += sums[key];
            side_of(&changes[key], side)->run_squares += sums[key] * sums[key];
        }
    }
    /* With no sample at all, all that is known is that less than a period went by. */
    const ebs_side *total = side_of(&changes[0], side);
    const ebs_profile *first = runs->pdata[0];
    double typical =
        total->sum > 0 ? total->squares / total->sum
                       : (double)MAX(ebs_profile_event(first, series_of(first, event))->period, 1);
    for (uint32_t key = 0; key < count; key++) {
        side_of(&changes[key], side)->runs = runs->len;
        side_of(&changes[key], side)->typical_weight = typical;
    }
}

static void compare_event(const matching *self, uint32_t event, ebs_diff *diff, GArray *tests)
{
    const char *name = self->runs->events->pdata[event];
    const ebs_profile *first = self->runs->runs[0]->pdata[0];
    uint32_t count = ebs_labels_count(self->keys);
    g_autofree ebs_change *changes = g_new0(ebs_change, count);
    sum_side(self, 0, name, changes);
    sum_side(self, 1, name, changes);
    double noise = ebs_common_noise(changes + 1, count - 1);
    for (uint32_t key = 0; key < count; key++) {
        const ebs_change *change = &changes[key];
        if (key && change->before.sum + change->after.sum == 0)
            continue;
        ebs_label label = *ebs_labels_get(self->keys, key);
        label.text[EBS_LABEL_MODULE] = self->shown->pdata[key];
        const ebs_label *kept =
            ebs_labels_get(diff->labels, ebs_labels_intern(diff->labels, &label));
        ebs_test test = ebs_test_change(change, noise);
        ebs_diff_row row = {.function = kept->text[EBS_LABEL_FUNCTION],
                            .module = kept->text[EBS_LABEL_MODULE],
                            .event = event,
                            .is_total = key == 0,
                            .is_clock = ebs_profile_event(first, series_of(first, name))->is_clock,
                            .before = change->before.sum / change->before.runs,
                            .after = change->after.sum / change->after.runs,
                            .p = test.p};
        row.change_pct = row.before > 0 ? 100 * (row.after / row.before - 1) : NAN;
        g_array_append_val(diff->rows, row);
        g_array_append_val(tests, test);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const ebs_diff_row *a = left, *b = right;
    double first = fabs(a->after - a->before), second = fabs(b->after - b->before);
    if (a->event != b->event)
        return a->event < b->event ? -1 : 1;
    if (a->is_total != b->is_total)
        return b->is_total - a->is_total;
    if (a->significant != b->significant)
        return b->significant - a->significant;
    if (first != second)
        return first > second ? -1 : 1;
    int order = strcmp(a->function, b->function);
    return order ? order : g_strcmp0(a->module, b->module);
}

void ebs_diff_runs(const ebs_runs *runs, ebs_diff *diff)
{
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GRegex) build_marks = g_regex_new(BUILD_MARKS, G_REGEX_RAW, 0, NULL);
    g_autoptr(ebs_labels) keys = ebs_labels_new();
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
    matching self = {runs, modules, build_marks, keys, shown, matches};
    match_runs(&self);

    diff->rows = g_array_new(FALSE, FALSE, sizeof(ebs_diff_row));
    diff->labels = ebs_labels_new();
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(ebs_test));
    for (uint32_t event = 0; event < runs->events->len; event++)
        compare_event(&self, event, diff, tests);
    ebs_mark_significant((ebs_test *)tests->data, tests->len, EBS_FALSE_ALARMS);
    for (guint i = 0; i < tests->len; i++)
        g_array_index(diff->rows, ebs_diff_row, i).significant =
            g_array_index(tests, ebs_test, i).significant;
    g_array_sort(diff->rows, compare_rows);
}

void ebs_diff_clear(ebs_diff *diff)
{
    g_clear_pointer(&diff->rows, g_array_unref);
    g_clear_pointer(&diff->labels, ebs_labels_free);
}

bool ebs_diff_regressed(const ebs_diff_row *row, double limit_pct)
{
    return row->significant && (isnan(row->change_pct) || row->change_pct > limit_pct);
}
