#include "analysis/diff/metric_diff.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/change.h"
#include "analysis/profile/metrics.h"
#include "base/each.h"

/* One function's figures on one side. */
typedef struct {
    ebs_estimate operands[EBS_MOST_OPERANDS]; /* of the mean run */
    double runs;                              /* in which the metric has a value */
    double sum;                               /* of those values */
    double squares;
} side_sums;

typedef struct {
    uint32_t id; /* in the matching */
    side_sums sides[2];
} function_sums;

/* The profile of the sampled events comes last. */
static const ebs_profile *profile_of(const ebs_compared_run *run)
{
    return run->profiles->pdata[run->profiles->len - 1];
}

static void add_node(GHashTable *functions, uint32_t id, const ebs_ledger *ledger, uint32_t node)
{
    ebs_sums *sums = g_hash_table_lookup(functions, GUINT_TO_POINTER(id));
    if (!sums) {
        sums = g_new0(ebs_sums, ledger->series);
        g_hash_table_insert(functions, GUINT_TO_POINTER(id), sums);
    }
    for (uint32_t series = 0; series < ledger->series; series++)
        ebs_sums_add(&sums[series], &ebs_ledger_sums(ledger, node)[series]);
}

/* From each function's ID to its sums by series. Several names of one run may be one function. */
static GHashTable *sum_functions(const ebs_matching *matching, const ebs_profile *profile)
{
    GHashTable *functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const ebs_ledger *ledger = profile->ledger;
    for (uint32_t node = 0; node < ledger->count; node++) {
        uint32_t parent = ledger->nodes[node].parent;
        if (profile->query.shape == EBS_FLAT && parent != EBS_NONE &&
            ledger->nodes[parent].parent != EBS_NONE)
            continue; /* an inlined part */
        uint32_t id = ebs_matching_id(matching, profile, node);
        add_node(functions, id, ledger, node);
        if (parent == EBS_NONE && id != 0)
            add_node(functions, 0, ledger, node);
    }
    return functions;
}

static bool is_sampled_enough(const ebs_profile *profile, const ebs_sums *sums, bool by_total,
                              double runs)
{
    uint64_t samples = 0;
    for (uint32_t series = 0; series < profile->ledger->series; series++)
        samples += by_total ? sums[series].total_samples : sums[series].samples;
    return (double)samples * runs >= EBS_FEWEST_SAMPLES;
}

static void add_run(side_sums *side, const ebs_profile *profile, const ebs_series_metric *metric,
                    const ebs_sums *sums, bool by_total, double runs)
{
    ebs_estimate own[EBS_MOST_OPERANDS];
    ebs_profile_operands(profile, sums, metric, by_total, own);
    for (size_t i = 0; i < ebs_formula_operand_count(metric->formula); i++) {
        side->operands[i].value += own[i].value / runs;
        side->operands[i].variance += own[i].variance / (runs * runs);
        side->operands[i].samples = MIN(side->operands[i].samples + own[i].samples, EBS_EXACT);
    }
    double value = ebs_formula_estimate(metric->formula, own).value;
    if (!isnan(value)) {
        side->runs++;
        side->sum += value;
        side->squares += value * value;
    }
}

/* The chance of such a difference from sampling error, or from the runs' own spread if that is
 * larger. */
static double test_change(const function_sums *sums, ebs_estimate before, ebs_estimate after)
{
    double difference = fabs(after.value - before.value);
    if (difference == 0)
        return 1;
    double p = erfc(difference / sqrt(2 * (before.variance + after.variance)));
    const side_sums *a = &sums->sides[0], *b = &sums->sides[1];
    double degrees = a->runs + b->runs - 2;
    if (a->runs < 1 || b->runs < 1 || degrees < 1)
        return p;
    double spread =
        (a->squares - a->sum * a->sum / a->runs + b->squares - b->sum * b->sum / b->runs) / degrees;
    if (spread <= 0)
        return p;
    return fmax(p, ebs_student_p(difference / sqrt(spread * (1 / a->runs + 1 / b->runs)), degrees));
}

typedef struct {
    const ebs_runs *runs;
    const ebs_matching *matching;
    GPtrArray *by_run[2]; /* of sum_functions */
    GHashTable *wanted;   /* the IDs of the functions that may have enough samples */
} comparison;

static void sum_side(const comparison *self, const char *name, int side, function_sums *sums)
{
    const GArray *runs = self->runs->runs[side];
    bool by_total = self->runs->figure == EBS_COMPARE_TOTAL;
    for (guint i = 0; i < runs->len; i++) {
        const ebs_profile *profile = profile_of(&g_array_index(runs, ebs_compared_run, i));
        const ebs_series_metric *metric = ebs_profile_find_metric(profile, name);
        const ebs_sums *own =
            g_hash_table_lookup(self->by_run[side]->pdata[i], GUINT_TO_POINTER(sums->id));
        if (metric && own)
            add_run(&sums->sides[side], profile, metric, own, by_total && sums->id, runs->len);
    }
}

static void compare_metric(const comparison *self, const ebs_series_metric *metric, GArray *rows)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, self->wanted);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);) {
        function_sums sums = {.id = GPOINTER_TO_UINT(id)};
        sum_side(self, metric->name, 0, &sums);
        sum_side(self, metric->name, 1, &sums);
        ebs_label label = ebs_matching_label(self->matching, sums.id);
        ebs_metric_change row = {metric, label.text[EBS_LABEL_FUNCTION],
                                 label.text[EBS_LABEL_MODULE], .is_total = sums.id == 0,
                                 .group = ebs_matching_group(self->matching, sums.id)};
        row.before = ebs_formula_estimate(metric->formula, sums.sides[0].operands);
        row.after = ebs_formula_estimate(metric->formula, sums.sides[1].operands);
        if (isnan(row.before.value) || isnan(row.after.value))
            continue;
        row.p = test_change(&sums, row.before, row.after);
        g_array_append_val(rows, row);
    }
}

static void gather_runs(comparison *self, int side)
{
    const GArray *runs = self->runs->runs[side];
    EBS_EACH(const ebs_compared_run, run, runs) {
        GHashTable *functions = sum_functions(self->matching, profile_of(run));
        g_ptr_array_add(self->by_run[side], functions);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, functions);
        for (void *id, *sums; g_hash_table_iter_next(&iterator, &id, &sums);)
            if (is_sampled_enough(profile_of(run), sums, self->runs->figure == EBS_COMPARE_TOTAL,
                                  runs->len))
                g_hash_table_add(self->wanted, id);
    }
}

static void mark_significant(GArray *rows)
{
    g_autofree ebs_test *tests = g_new0(ebs_test, rows->len + 1);
    for (guint i = 0; i < rows->len; i++)
        tests[i].p = g_array_index(rows, ebs_metric_change, i).p;
    ebs_mark_significant(tests, rows->len, EBS_FALSE_ALARMS);
    for (guint i = 0; i < rows->len; i++)
        g_array_index(rows, ebs_metric_change, i).significant = tests[i].significant;
}

static int compare_rows(const void *left, const void *right)
{
    const ebs_metric_change *a = left, *b = right;
    uint64_t first = a->before.samples + a->after.samples;
    uint64_t second = b->before.samples + b->after.samples;
    if (a->metric != b->metric)
        return a->metric < b->metric ? -1 : 1;
    if (a->is_total != b->is_total)
        return b->is_total - a->is_total;
    if (a->significant != b->significant)
        return b->significant - a->significant;
    if (first != second)
        return first > second ? -1 : 1;
    int order = strcmp(a->function, b->function);
    return order ? order : g_strcmp0(a->module, b->module);
}

GArray *ebs_diff_metrics(const ebs_runs *runs, const ebs_matching *matching)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ebs_metric_change));
    const ebs_profile *first = profile_of(&g_array_index(runs->runs[0], ebs_compared_run, 0));
    /* Totals come as trees, in which a recursive function would count twice. */
    if (!runs->metrics->len || runs->figure == EBS_COMPARE_TOTAL)
        return rows;
    g_autoptr(GPtrArray) before =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    comparison self = {runs, matching, {before, after}, wanted};
    gather_runs(&self, 0);
    gather_runs(&self, 1);
    EBS_EACH(const ebs_series_metric, metric, first->metrics)
        if (g_ptr_array_find_with_equal_func(runs->metrics, metric->name, g_str_equal, NULL))
            compare_metric(&self, metric, rows);
    mark_significant(rows);
    g_array_sort(rows, compare_rows);
    return rows;
}
