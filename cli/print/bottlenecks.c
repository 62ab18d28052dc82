#include "cli/print/bottlenecks.h"

#include <math.h>
#include <string.h>

#include "analysis/profile/rows.h"
#include "base/each.h"
#include "cli/command.h"
#include "cli/print/figures.h"
#include "cli/print/metrics.h"

enum {
    MOST_FUNCTIONS = 3,
    LEAST_PCT = 5
};

#define FOR_MEMORY "`ebs run --config memory-access` shows which data it waits for"
#define FOR_BRANCHES "`ebs run --config branches` shows which branches are mispredicted"
#define FOR_FETCH                                                                                  \
    "`ebs run --events L1-icache-load-misses,iTLB-load-misses` shows where code is missed"
#define FOR_CODE "`ebs annotate` shows which instructions take the time"

typedef struct {
    const char *name;
    const char *meaning;
    const char *next;
} topdown_part;

static const topdown_part parts[] = {
    {"frontend_bound", "waiting for instructions", FOR_FETCH},
    {"fetch_latency", "misses in the instruction cache or TLB, and jumps", FOR_FETCH},
    {"fetch_bandwidth", "slow decoding", FOR_CODE},
    {"bad_speculation", "work that is thrown away", FOR_BRANCHES},
    {"branch_mispredicts", "mispredicted branches", FOR_BRANCHES},
    {"machine_clears", "restarts of the pipeline, as after races for a cache line",
     "`ebs run --config memory-access`, then `ebs sharing`, shows lines that threads fight over"},
    {"backend_bound", "waiting for data or execution units", FOR_MEMORY},
    {"memory_bound", "waiting for memory", FOR_MEMORY},
    {"resource_bound", "full queues, often behind loads", FOR_MEMORY},
    {"core_bound", "busy execution units and chains of dependence", FOR_CODE},
    {"retiring", "useful work", FOR_CODE},
    {"heavy_operations", "instructions of many operations", FOR_CODE},
    {"light_operations", "simple instructions", FOR_CODE},
    {"smt_contention", "the core's other thread", "run with one thread on each core"},
};

/* A hybrid CPU's metrics are named as in "cpu_atom/retiring/". */
static const topdown_part *part_of(const ebs_series_metric *metric)
{
    const char *slash = strchr(metric->name, '/');
    const char *name = slash ? slash + 1 : metric->name;
    g_autofree char *plain = g_strndup(name, strcspn(name, "/"));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (g_str_equal(parts[i].name, plain))
            return &parts[i];
    return NULL;
}

static bool on_same_cores(const ebs_series_metric *one, const ebs_series_metric *other)
{
    size_t length = strcspn(one->name, "/");
    return !one->name[length] || strncmp(one->name, other->name, length + 1) == 0;
}

typedef struct {
    const ebs_series_metric *metric;
    ebs_estimate estimate;
} finding;

/* Of the level-1 metrics, the one with most samples: it tells the kind of core that ran the code.
 */
static const ebs_series_metric *best_sampled(const ebs_profile *profile, const ebs_sums *sums)
{
    finding best = {0};
    EBS_EACH(const ebs_series_metric, metric, profile->metrics) {
        ebs_estimate estimate = ebs_profile_metric(profile, sums, metric, false);
        if (!metric->depth && part_of(metric) && !isnan(estimate.value) &&
            estimate.samples > best.estimate.samples)
            best = (finding){metric, estimate};
    }
    return best.metric;
}

/* Among the siblings from `first` on. There is none unless two or more are known. */
static finding largest(const ebs_profile *profile, const ebs_sums *sums,
                       const ebs_series_metric *first, unsigned depth,
                       const ebs_series_metric *cores)
{
    const ebs_series_metric *end =
        &g_array_index(profile->metrics, ebs_series_metric, profile->metrics->len);
    finding best = {0};
    unsigned count = 0;
    for (const ebs_series_metric *metric = first; metric < end && metric->depth >= depth;
         metric++) {
        if (metric->depth > depth || !part_of(metric) || !on_same_cores(cores, metric))
            continue;
        ebs_estimate estimate = ebs_profile_metric(profile, sums, metric, false);
        if (isnan(estimate.value))
            return (finding){0};
        if (!count++ || estimate.value > best.estimate.value)
            best = (finding){metric, estimate};
    }
    return count > 1 ? best : (finding){0};
}

static void append_finding(GString *text, finding found)
{
    g_string_append_printf(text, "%s, %s: %s", found.metric->name,
                           ebs_metric_figure(found.estimate.value, found.metric->unit).text,
                           part_of(found.metric)->meaning);
}

typedef struct {
    FILE *out;
    const ebs_profile *profile;
    const char *next; /* as said for the function before */
} printer;

static void describe_row(void *context, const ebs_row *row)
{
    printer *self = context;
    const ebs_profile *profile = self->profile;
    const ebs_series_metric *cores = row->depth ? NULL : best_sampled(profile, row->sums);
    if (!cores)
        return;
    finding whole =
        largest(profile, row->sums, (const ebs_series_metric *)profile->metrics->data, 0, cores);
    if (!whole.metric)
        return;
    finding part = largest(profile, row->sums, whole.metric + 1, 1, cores);
    g_autofree char *name = ebs_brief_name(row->place->text[EBS_LABEL_FUNCTION]);
    g_autoptr(GString) text = g_string_new(NULL);
    append_finding(text, whole);
    if (part.metric)
        append_finding(g_string_append(text, ". Most of that is "), part);
    ebs_print_line(self->out, "In %s the largest part is %s.", name, text->str);
    const char *next = part_of(part.metric ? part.metric : whole.metric)->next;
    if (g_strcmp0(next, self->next) != 0)
        ebs_print_line(self->out, "  Next: %s.", next);
    self->next = next;
}

ebs_error *ebs_print_bottlenecks(FILE *out, const ebs_profile *profile)
{
    if (profile->query.shape != EBS_FLAT || profile->query.keys != EBS_BY_FUNCTION ||
        !best_sampled(profile, profile->whole))
        return NULL;
    ebs_row_choice choice = {.series = best_sampled(profile, profile->whole)->row_series,
                             .limit = MOST_FUNCTIONS,
                             .least_pct = LEAST_PCT};
    g_autoptr(ebs_rows) rows = NULL;
    EBS_TRY(ebs_rows_new(profile, &choice, &rows));
    printer self = {out, profile, NULL};
    EBS_TRY(ebs_rows_visit(rows, describe_row, &self));
    if (self.next)
        fputc('\n', out);
    return NULL;
}
