#include "analysis/diff/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/change.h"
#include "analysis/measures.h"
#include "base/each.h"
#include "base/units.h"

#define LEAST_PART_SHARE 0.01

/* One event's figures. */
typedef struct {
    const ebs_runs *runs;
    const ebs_matching *matching;
    const char *event;
    /* Numbers the rows by their function's ID. Row 0 is the total, and a part's parent is the row
     * of the function that holds it. */
    ebs_ledger *rows;
    GArray *changes;  /* of ebs_change, by row */
    GArray *run_sums; /* of double, by row: those of the run at hand */
} comparison;

static ebs_side *side_of(const comparison *self, uint32_t row, int side)
{
    ebs_change *change = &g_array_index(self->changes, ebs_change, row);
    return side ? &change->after : &change->before;
}

static void add_to_row(const comparison *self, uint32_t row, int side, uint64_t weight,
                       double squares)
{
    g_array_set_size(self->changes, self->rows->count);
    g_array_set_size(self->run_sums, self->rows->count);
    g_array_index(self->run_sums, double, row) += (double)weight;
    side_of(self, row, side)->squares += squares;
}

static bool is_recursive(const comparison *self, const ebs_profile *profile, uint32_t node)
{
    const ebs_node *nodes = profile->ledger->nodes;
    uint32_t id = ebs_matching_id(self->matching, profile, node);
    for (uint32_t outer = nodes[node].parent; outer != EBS_NONE; outer = nodes[outer].parent)
        if (ebs_matching_id(self->matching, profile, outer) == id)
            return true;
    return false;
}

static void add_profile(const comparison *self, int side, const ebs_profile *profile,
                        uint32_t series)
{
    bool by_total = ebs_runs_by_total(self->runs, self->event);
    for (uint32_t node = 0; node < profile->ledger->count; node++) {
        const ebs_sums *own = &ebs_ledger_sums(profile->ledger, node)[series];
        uint32_t parent = profile->ledger->nodes[node].parent, holder = EBS_NONE;
        /* A marker with no weight of its own only says that the stacks below it are not whole. */
        if (!own->self && !ebs_profile_label(profile, node)->text[EBS_LABEL_MODULE])
            continue;
        if (profile->query.shape == EBS_FLAT && parent != EBS_NONE &&
            profile->ledger->nodes[parent].parent != EBS_NONE)
            holder = ebs_ledger_node(self->rows, EBS_NONE,
                                     ebs_matching_id(self->matching, profile, parent));
        uint32_t row =
            ebs_ledger_node(self->rows, holder, ebs_matching_id(self->matching, profile, node));
        if (parent == EBS_NONE && row != 0)
            add_to_row(self, 0, side, own->self, by_total ? 0 : own->squares);
        if (!by_total)
            add_to_row(self, row, side, own->self, own->squares);
        else
            add_to_row(self, row, side, is_recursive(self, profile, node) ? 0 : own->total, 0);
    }
}

/* Measured time has no sampling error, but it varies all the same. It is held to the standard of
 * time that is sampled every millisecond, so that a few microseconds mark nothing. Only for the
 * elapsed time of several runs is their own spread enough. */
double ebs_typical_weight(const ebs_runs *runs, int side, const char *event)
{
    double sum = 0, squares = 0, period = 1;
    const ebs_measure *derived = ebs_derived_measure(event);
    EBS_EACH(const ebs_compared_run, run, runs->runs[side]) {
        uint32_t series;
        const ebs_profile *profile = ebs_run_profile(run, event, &series);
        if (!profile)
            return runs->runs[0]->len > 1 && runs->runs[1]->len > 1 ? EBS_US : EBS_MS;
        const ebs_sums *whole = &profile->whole[series];
        sum += (double)whole->self;
        if (profile->from_switches)
            sum -= (double)(whole[EBS_SERIES_PREEMPTION].self +
                            whole[EBS_SERIES_SYNCHRONIZATION].self);
        squares += whole->squares;
        period = fmax(period, (double)ebs_profile_event(profile, series)->period);
    }
    /* With no sample at all, all that is known is that less than a period went by. */
    double typical = sum > 0 && squares > 0 ? squares / sum : period;
    return derived && derived->is_time ? fmax(typical, EBS_MS) : typical;
}

static void sum_side(const comparison *self, int side)
{
    EBS_EACH(const ebs_compared_run, run, self->runs->runs[side]) {
        uint32_t series;
        const ebs_profile *profile = ebs_run_profile(run, self->event, &series);
        g_array_set_size(self->run_sums, 0);
        add_to_row(self, 0, side, profile ? 0 : (uint64_t)run->elapsed_ns, 0);
        if (profile)
            add_profile(self, side, profile, series);
        for (uint32_t row = 0; row < self->run_sums->len; row++) {
            double sum = g_array_index(self->run_sums, double, row);
            side_of(self, row, side)->sum += sum;
            side_of(self, row, side)->run_squares += sum * sum;
        }
    }
}

static bool is_part(const comparison *self, uint32_t row)
{
    return self->rows->nodes[row].parent != EBS_NONE;
}

/* Where the binary of one side has been rebuilt, that side has no parts, which is not a change. */
static bool is_worth_showing(const comparison *self, uint32_t part)
{
    uint32_t holder = self->rows->nodes[part].parent;
    if (side_of(self, part, 0)->sum <= LEAST_PART_SHARE * side_of(self, 0, 0)->sum &&
        side_of(self, part, 1)->sum <= LEAST_PART_SHARE * side_of(self, 0, 1)->sum)
        return false;
    bool known[2] = {side_of(self, holder, 0)->sum == 0, side_of(self, holder, 1)->sum == 0};
    for (uint32_t row = 0; row < self->rows->count; row++)
        for (int side = 0; side < 2; side++)
            known[side] |=
                self->rows->nodes[row].parent == holder && side_of(self, row, side)->sum > 0;
    return known[0] && known[1];
}

static double noise_of(const comparison *self)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(ebs_change));
    for (uint32_t row = self->rows->count > 1; row < self->rows->count; row++)
        if (!is_part(self, row))
            g_array_append_val(functions, g_array_index(self->changes, ebs_change, row));
    return ebs_common_noise((ebs_change *)functions->data, functions->len);
}

static void list_rows(const comparison *self, uint32_t event, ebs_diff *diff, GArray *tests)
{
    uint32_t series;
    const ebs_profile *first = ebs_run_profile(
        &g_array_index(self->runs->runs[0], ebs_compared_run, 0), self->event, &series);
    double noise = noise_of(self);
    for (uint32_t id = 0; id < self->rows->count; id++) {
        const ebs_change *change = &g_array_index(self->changes, ebs_change, id);
        const ebs_node *node = &self->rows->nodes[id];
        if (id && change->before.sum + change->after.sum == 0)
            continue;
        ebs_label label = ebs_matching_label(self->matching, node->label);
        ebs_diff_row row = {.function = label.text[EBS_LABEL_FUNCTION],
                            .module = label.text[EBS_LABEL_MODULE],
                            .group = ebs_matching_group(self->matching, node->label),
                            .event = event,
                            .id = is_part(self, id) ? node->parent : id,
                            .is_total = id == 0,
                            .is_clock = !first || ebs_profile_event(first, series)->is_clock,
                            .before = change->before.sum / change->before.runs,
                            .after = change->after.sum / change->after.runs};
        row.change_pct = row.before > 0 ? 100 * (row.after / row.before - 1) : NAN;
        if (!is_part(self, id)) {
            ebs_test test = ebs_test_change(change, noise);
            row.p = test.p;
            g_array_append_val(diff->rows, row);
            g_array_append_val(tests, test);
        } else if (is_worth_showing(self, id)) {
            g_array_append_val(diff->parts, row);
        }
    }
}

static void compare_event(const ebs_runs *runs, const ebs_matching *matching, uint32_t event,
                          ebs_diff *diff, GArray *tests)
{
    g_autoptr(ebs_ledger) rows = ebs_ledger_new(0);
    g_autoptr(GArray) changes = g_array_new(FALSE, TRUE, sizeof(ebs_change));
    g_autoptr(GArray) run_sums = g_array_new(FALSE, TRUE, sizeof(double));
    comparison self = {runs, matching, runs->events->pdata[event], rows, changes, run_sums};
    ebs_ledger_node(rows, EBS_NONE, 0);
    sum_side(&self, 0);
    sum_side(&self, 1);
    for (int side = 0; side < 2; side++) {
        double typical = ebs_typical_weight(runs, side, self.event);
        for (uint32_t row = 0; row < rows->count; row++) {
            side_of(&self, row, side)->runs = runs->runs[side]->len;
            side_of(&self, row, side)->typical_weight = typical;
        }
    }
    list_rows(&self, event, diff, tests);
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
    return strcmp(a->function, b->function) ?: g_strcmp0(a->module, b->module) ?: a->group ? ebs_label_compare(a->group, b->group) : 0;
}

void ebs_diff_runs(const ebs_runs *runs, const ebs_matching *matching, ebs_diff *diff)
{
    diff->rows = g_array_new(FALSE, FALSE, sizeof(ebs_diff_row));
    diff->parts = g_array_new(FALSE, FALSE, sizeof(ebs_diff_row));
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(ebs_test));
    for (uint32_t event = 0; event < runs->events->len; event++)
        compare_event(runs, matching, event, diff, tests);
    ebs_mark_significant((ebs_test *)tests->data, tests->len, EBS_FALSE_ALARMS);
    for (guint i = 0; i < tests->len; i++)
        g_array_index(diff->rows, ebs_diff_row, i).significant =
            g_array_index(tests, ebs_test, i).significant;
    g_array_sort(diff->rows, compare_rows);
    g_array_sort(diff->parts, compare_rows);
    diff->metrics = ebs_diff_metrics(runs, matching);
}

void ebs_diff_clear(ebs_diff *diff)
{
    g_clear_pointer(&diff->rows, g_array_unref);
    g_clear_pointer(&diff->parts, g_array_unref);
    g_clear_pointer(&diff->metrics, g_array_unref);
}
