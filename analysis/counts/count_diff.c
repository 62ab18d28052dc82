#include "analysis/counts/count_diff.h"

#include <math.h>

#include "analysis/diff/change.h"
#include "base/each.h"
#include "result/counts.h"

typedef struct {
    ebs_count_change change;
    size_t results;                  /* that have it */
    const ebs_recorded_event *event; /* as the first of them describes it; NULL for a metric */
    const char *path;                /* of that result */
} tally;

typedef struct {
    GArray *tallies;
    ebs_selection *keeper;
    int side;
    const ebs_setup *setup; /* of the result that is being added */
    const char *path;
    ebs_error *error;
} gathering;

bool ebs_selection_has_counts(const ebs_selection *selection)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        if (ebs_selection_setup(selection, i)->has_counts)
            return true;
    return false;
}

ebs_error *ebs_selection_require_counts(const ebs_selection *selection)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        if (!ebs_selection_setup(selection, i)->has_counts)
            return ebs_error_usage("%s holds samples, and another result holds the counts of 'ebs "
                                   "stat'; name results of one kind",
                                   ebs_selection_path(selection, i));
    return NULL;
}

static tally *tally_for(gathering *self, const ebs_count_row *row, const ebs_recorded_event *event)
{
    EBS_EACH(tally, each, self->tallies)
        if (g_str_equal(each->change.sides[0].name, row->name) && !each->event == !event)
            return each;
    ebs_count_row blank = {.name = ebs_selection_keep(self->keeper, row->name),
                           .unit = ebs_selection_keep(self->keeper, row->unit),
                           .is_metric = row->is_metric,
                           .is_clock = row->is_clock,
                           .depth = row->depth,
                           .value = NAN};
    tally added = {.change.sides = {blank, blank}, .event = event, .path = self->path};
    g_array_append_val(self->tallies, added);
    return &g_array_index(self->tallies, tally, self->tallies->len - 1);
}

static void merge_runs(ebs_count_row *all, const ebs_count_row *more)
{
    if (!more->repeats)
        return;
    double distance = all->repeats ? more->value - all->value : 0;
    double share = (double)more->repeats / (all->repeats + more->repeats);
    all->value = all->repeats ? all->value + distance * share : more->value;
    all->squares += more->squares + distance * distance * all->repeats * share;
    all->repeats += more->repeats;
}

static void add_rows(void *context, const ebs_count_scope *scope G_GNUC_UNUSED, const GArray *rows)
{
    gathering *self = context;
    for (guint i = 0; i < rows->len && !self->error; i++) {
        const ebs_count_row *row = &g_array_index(rows, ebs_count_row, i);
        if (!row->is_present)
            continue;
        const ebs_recorded_event *event =
            row->is_metric ? NULL : &g_array_index(self->setup->events, ebs_recorded_event, i);
        tally *sums = tally_for(self, row, event);
        if (event && (event->kernel != sums->event->kernel || event->user != sums->event->user))
            self->error = ebs_error_failed(
                "the results cannot be compared: %s covers other code in %s than in %s; count both "
                "as the same user, or both with :u",
                row->name, sums->path, self->path);
        sums->results++;
        merge_runs(&sums->change.sides[self->side], row);
    }
}

static ebs_error *add_result(gathering *self, ebs_selection *selection, size_t index)
{
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_selection_open(selection, index, &view));
    self->setup = ebs_selection_setup(selection, index);
    self->path = ebs_selection_path(selection, index);
    g_autoptr(ebs_counts) counts = ebs_counts_new(self->setup);
    EBS_TRY(ebs_counts_add_view(counts, view, 0, 0));
    if (!view->result->complete)
        return ebs_error_failed("only complete results can be compared, and %s is not", self->path);
    ebs_counts_visit(counts, add_rows, self);
    return g_steal_pointer(&self->error);
}

/* Student's test. Counts have no sampling error, so the runs' own scatter is all the noise. */
static double chance_of(const ebs_count_row *before, const ebs_count_row *after)
{
    double degrees = (double)before->repeats + after->repeats - 2;
    if (!before->repeats || !after->repeats || degrees < 1)
        return NAN;
    double variance = (before->squares + after->squares) / degrees *
                      (1.0 / before->repeats + 1.0 / after->repeats);
    double difference = after->value - before->value;
    return variance > 0 ? ebs_student_p(difference / sqrt(variance), degrees) : difference == 0;
}

static void judge(GArray *changes)
{
    g_autofree ebs_test *tests = g_new0(ebs_test, changes->len);
    for (guint i = 0; i < changes->len; i++) {
        ebs_count_change *change = &g_array_index(changes, ebs_count_change, i);
        const ebs_count_row *before = &change->sides[0], *after = &change->sides[1];
        change->change_pct =
            before->value ? 100 * (after->value - before->value) / fabs(before->value) : NAN;
        change->p = chance_of(before, after);
        tests[i] = isnan(change->p) ? (ebs_test){1, 1, false} : (ebs_test){change->p, 0, false};
    }
    ebs_mark_significant(tests, changes->len, EBS_FALSE_ALARMS);
    for (guint i = 0; i < changes->len; i++)
        g_array_index(changes, ebs_count_change, i).significant = tests[i].significant;
}

static bool is_called(const char *name, const char *typed)
{
    return g_ascii_strcasecmp(name, typed) == 0 ||
           (g_str_equal(name, EBS_ELAPSED_TIME) && g_ascii_strcasecmp(typed, "elapsed") == 0);
}

static ebs_error *check_found(const GArray *changes, const char *typed)
{
    EBS_EACH(const ebs_count_change, change, changes)
        if (is_called(change->sides[0].name, typed))
            return NULL;
    return ebs_error_usage(
        "--event: not every result has '%s'; 'ebs report RESULT' lists what one has", typed);
}

ebs_error *ebs_counts_diff(ebs_selection *const sides[2], char *const *only, ebs_notices *notices,
                           GArray **changes)
{
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(tally));
    gathering self = {.tallies = tallies, .keeper = sides[0]};
    size_t results = 0;
    for (self.side = 0; self.side < 2; self.side++) {
        EBS_TRY(ebs_selection_require_counts(sides[self.side]));
        for (size_t i = 0; i < ebs_selection_count(sides[self.side]); i++, results++)
            EBS_TRY(add_result(&self, sides[self.side], i));
    }
    g_autoptr(GArray) common = g_array_new(FALSE, FALSE, sizeof(ebs_count_change));
    EBS_EACH(const tally, sums, tallies) {
        const char *name = sums->change.sides[0].name;
        bool is_wanted = !only;
        for (char *const *typed = only; typed && *typed; typed++)
            is_wanted |= is_called(name, *typed);
        if (is_wanted && sums->results == results)
            g_array_append_val(common, sums->change);
        else if (is_wanted)
            ebs_notice(notices, "%s is left out, since not every result has it", name);
    }
    for (char *const *typed = only; typed && *typed; typed++)
        EBS_TRY(check_found(common, *typed));
    if (!common->len)
        return ebs_error_failed("the results have no counts in common");
    judge(common);
    *changes = g_steal_pointer(&common);
    return NULL;
}

bool ebs_count_regressed(const ebs_count_change *change, double limit_pct)
{
    return !change->sides[0].is_metric && change->sides[1].value > change->sides[0].value &&
           (change->significant || isnan(change->p)) &&
           (isnan(change->change_pct) || change->change_pct > limit_pct);
}
