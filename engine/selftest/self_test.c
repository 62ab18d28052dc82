#include "engine/selftest/self_test.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/selftest/probe.h"
#include "pmu/sysfs.h"
#include "pmu/trial.h"

#define WORK_NS (100 * EBS_MS)
#define SAMPLED_NS (300 * EBS_MS)

enum {
    PAGES = 4000,
    FEWEST_SAMPLES = 20
};

/* A test's `run` sets its status and what it found; an error makes it fail. */
typedef ebs_error *test_function(ebs_probe *probe, ebs_self_test *test);

G_GNUC_PRINTF(3, 4)
static ebs_error *conclude(ebs_self_test *test, bool passed, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    test->found = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    test->status = passed ? EBS_SELF_TEST_PASS : EBS_SELF_TEST_FAIL;
    return NULL;
}

static ebs_error *unavailable(ebs_self_test *test, const char *why)
{
    test->found = g_strndup(why, strcspn(why, ";")); /* the remedies are plain `doctor`'s */
    test->status = EBS_SELF_TEST_UNAVAILABLE;
    return NULL;
}

static const ebs_planned_event *first_event(const ebs_probe *probe)
{
    return ebs_plan_event(probe->plan, ebs_probe_first_event(probe));
}

static ebs_error *count_per_round(ebs_probe *probe, ebs_workload *work, uint64_t rounds,
                                  double *count)
{
    rounds = rounds ? rounds : ebs_rounds_for(work, WORK_NS);
    EBS_TRY(ebs_probe_run(probe, work, rounds, NULL, NULL));
    *count = probe->counts[ebs_probe_first_event(probe)] / (double)rounds;
    return NULL;
}

static ebs_error *test_page_faults(ebs_probe *probe, ebs_self_test *test)
{
    double count = 0;
    EBS_TRY(count_per_round(probe, ebs_touch_pages, PAGES, &count));
    return conclude(test, fabs(count - 1) <= 0.01, "%.4f", count);
}

static ebs_error *test_instructions(ebs_probe *probe, ebs_self_test *test)
{
    double count = 0;
    EBS_TRY(count_per_round(probe, ebs_count_down, 0, &count));
    return conclude(test, fabs(count - 2) <= 0.02, "%.4f", count);
}

static ebs_error *test_branches(ebs_probe *probe, ebs_self_test *test)
{
    double count = 0;
    EBS_TRY(count_per_round(probe, ebs_count_down, 0, &count));
    return conclude(test, fabs(count - 1) <= 0.01, "%.4f", count);
}

static ebs_error *test_branch_misses(ebs_probe *probe, ebs_self_test *test)
{
    double random = 0, steady = 0;
    EBS_TRY(count_per_round(probe, ebs_branch_at_random, 0, &random));
    EBS_TRY(count_per_round(probe, ebs_branch_predictably, 0, &steady));
    return conclude(test, fabs(random - 0.5) <= 0.15 && steady < 0.01, "%.3f and %.3f", random,
                    steady);
}

static ebs_error *test_cache_misses(ebs_probe *probe, ebs_self_test *test)
{
    double far = 0, near = 0;
    EBS_TRY(count_per_round(probe, ebs_chase_far, 0, &far));
    EBS_TRY(count_per_round(probe, ebs_chase_near, 0, &near));
    return conclude(test, far > 0.5 && near < 0.01, "%.3f and %.3f", far, near);
}

/* NaN unless this kind of core has the metric. */
static double metric_value(const ebs_probe *probe, const char *name)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_event));
    EBS_EACH(ebs_planned_event, planned, probe->plan->events)
        g_array_append_val(events, ((ebs_recorded_event){.name = planned->event->name}));
    double value = NAN;
    EBS_EACH(const ebs_metric, metric, probe->plan->metrics)
        if (isnan(value) && ebs_metric_is_called(metric->name, name))
            value = ebs_metric_value(metric, events, probe->counts, NAN);
    return value;
}

static bool plans_metric(const ebs_probe *probe, const char *name)
{
    EBS_EACH(const ebs_metric, metric, probe->plan->metrics)
        if (ebs_metric_is_called(metric->name, name))
            return true;
    return false;
}

/* The named share must be large in one piece of work, and under half of that in the other. */
static ebs_error *test_share(ebs_probe *probe, ebs_self_test *test, const char *name,
                             ebs_workload *high, ebs_workload *low, double least_pct)
{
    if (!plans_metric(probe, "retiring") || !plans_metric(probe, name))
        return unavailable(test, "there is no top-down table with slots for this CPU");
    EBS_TRY(ebs_probe_run(probe, high, ebs_rounds_for(high, SAMPLED_NS), NULL, NULL));
    double high_pct = metric_value(probe, name);
    EBS_TRY(ebs_probe_run(probe, low, ebs_rounds_for(low, SAMPLED_NS), NULL, NULL));
    double low_pct = metric_value(probe, name);
    return conclude(test, high_pct > least_pct && low_pct < high_pct / 2, "%.1f%% and %.1f%%",
                    high_pct, low_pct);
}

static ebs_error *test_back_end(ebs_probe *probe, ebs_self_test *test)
{
    return test_share(probe, test, "backend_bound", ebs_chase_far, ebs_branch_at_random, 60);
}

static ebs_error *test_speculation(ebs_probe *probe, ebs_self_test *test)
{
    return test_share(probe, test, "bad_speculation", ebs_branch_at_random, ebs_branch_predictably,
                      15);
}

typedef struct {
    double all;
    double matching;
    double others; /* what the matching ones are a share of, with themselves */
} tally;

static void tally_split(void *context, const ebs_decoded_sample *sample)
{
    tally *sums = context;
    sums->all++;
    sums->matching += ebs_is_in_count_down(sample->ip);
    sums->others += ebs_is_in_copy_of_count_down(sample->ip);
}

static void tally_exact(void *context, const ebs_decoded_sample *sample)
{
    tally *sums = context;
    sums->all++;
    bool in_loop = ebs_is_in_count_down(sample->ip);
    sums->matching += in_loop && sample->exact_ip;
    sums->others += in_loop && !sample->exact_ip;
}

static void tally_addresses(void *context, const ebs_decoded_sample *sample)
{
    tally *sums = context;
    sums->all++;
    bool right = ebs_is_in_far_chain(sample->address);
    sums->matching += right;
    sums->others += sample->address && !right && sample->mode == PERF_RECORD_MISC_USER;
}

static void tally_branches(void *context, const ebs_decoded_sample *sample)
{
    tally *sums = context;
    sums->all++;
    for (size_t i = 0; ebs_is_in_count_down(sample->ip) && i < sample->branch_count; i++) {
        bool right = ebs_is_in_count_down(sample->branches[i].from) &&
                     sample->branches[i].to == (uintptr_t)ebs_count_down;
        sums->matching += right;
        sums->others += !right;
    }
}

static ebs_error *sample(ebs_probe *probe, ebs_workload *work, ebs_probe_visitor *visit,
                         tally *sums, double *pct)
{
    EBS_TRY(ebs_probe_run(probe, work, ebs_rounds_for(work, SAMPLED_NS), visit, sums));
    if (sums->matching + sums->others < FEWEST_SAMPLES)
        return ebs_error_failed("only %.0f of %.0f samples of %s tell",
                                sums->matching + sums->others, sums->all,
                                first_event(probe)->event->name);
    *pct = 100 * sums->matching / (sums->matching + sums->others);
    return NULL;
}

static ebs_error *test_sampling(ebs_probe *probe, ebs_self_test *test)
{
    tally sums = {0};
    double pct = 0;
    EBS_TRY(sample(probe, ebs_count_down_split, tally_split, &sums, &pct));
    return conclude(test, fabs(pct - 75) <= 10, "%.1f%% of %.0f samples of %s", pct, sums.all,
                    first_event(probe)->event->name);
}

static ebs_error *test_weights(ebs_probe *probe, ebs_self_test *test)
{
    if (first_event(probe)->event->kind == EBS_EVENT_CLOCK)
        return unavailable(test, "this machine has no hardware PMU");
    tally sums = {0};
    double pct = 0;
    EBS_TRY(sample(probe, ebs_count_down, tally_split, &sums, &pct));
    pct = 100 * sums.all * (double)first_event(probe)->period /
          probe->counts[ebs_probe_first_event(probe)];
    return conclude(test, fabs(pct - 100) <= 10, "%.1f%%", pct);
}

static ebs_error *test_precision(ebs_probe *probe, ebs_self_test *test)
{
    const ebs_event *event = first_event(probe)->event;
    if (event->attr.precise_ip < 2)
        return unavailable(test, ebs_event_why_less_precise(event));
    tally sums = {0};
    double pct = 0;
    EBS_TRY(sample(probe, ebs_count_down, tally_exact, &sums, &pct));
    return conclude(test, pct >= 90, "%.1f%% at precision %d", pct, (int)event->attr.precise_ip);
}

static ebs_error *test_addresses(ebs_probe *probe, ebs_self_test *test)
{
    if (first_event(probe)->event->addresses != EBS_ADDRESSES_FROM_PMU)
        return unavailable(test, "neither PEBS nor IBS gives them to this user here");
    ebs_plan_event(probe->plan, ebs_probe_first_event(probe))->period =
        first_event(probe)->event->period_step > 1 ? 100000 : 1009;
    tally sums = {0};
    double pct = 0;
    EBS_TRY(sample(probe, ebs_chase_far, tally_addresses, &sums, &pct));
    return conclude(test, pct >= 90, "%.1f%% from %s", pct, first_event(probe)->event->name);
}

static ebs_error *test_branch_records(ebs_probe *probe, ebs_self_test *test)
{
    tally sums = {0};
    double pct = 0;
    EBS_TRY(sample(probe, ebs_count_down, tally_branches, &sums, &pct));
    return conclude(test, pct >= 90, "%.1f%%", pct);
}

#define COUNT(event)                                                                               \
    {                                                                                              \
        "--events", event, .counting = true                                                        \
    }
#define METRICS(names)                                                                             \
    {                                                                                              \
        "--metrics", names, .counting = true                                                       \
    }

static const struct {
    const char *name;
    const char *expected;
    ebs_probe_request request;
    test_function *run;
} tests[] = {
    {"page-faults", "1 for each new page", COUNT("page-faults:u"), test_page_faults},
    {"instructions", "2 a round", COUNT("instructions:u"), test_instructions},
    {"branches", "1 a round", COUNT("branches:u"), test_branches},
    {"branch-misses", "0.5 if random, 0 if steady", COUNT("branch-misses:u"), test_branch_misses},
    {"cache-misses", "over 0.5 a load if far, 0 if near", COUNT("L1-dcache-load-misses:u"),
     test_cache_misses},
    {"backend-bound", "over 60% if loads miss, else under half that", METRICS("topdown"),
     test_back_end},
    {"bad-speculation", "over 15% if random, else under half that", METRICS("topdown"),
     test_speculation},
    {"sampling", "75% in one of two loops", {"--events", .value = "cycles:u"}, test_sampling},
    {"weights", "100% of the counter", {"--events", .value = "cycles:u"}, test_weights},
    {"precise-sampling", "all exact", {"--events", .value = "cycles:P"}, test_precision},
    {"data-addresses",
     "all in one array",
     {"--events", EBS_MEMORY_ACCESSES, .addresses = true},
     test_addresses},
    {"branch-records",
     "all the loop's",
     {"--events", "cycles:u", .branches = true},
     test_branch_records},
};

static void run_on(int cpu, const char *pmu, GArray *results)
{
    cpu_set_t *one = CPU_ALLOC(EBS_MAX_CPUS);
    CPU_ZERO_S(CPU_ALLOC_SIZE(EBS_MAX_CPUS), one);
    CPU_SET_S((size_t)cpu, CPU_ALLOC_SIZE(EBS_MAX_CPUS), one);
    sched_setaffinity(0, CPU_ALLOC_SIZE(EBS_MAX_CPUS), one);
    CPU_FREE(one);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        ebs_self_test test = {tests[i].name, pmu, .expected = tests[i].expected};
        g_auto(ebs_probe) probe = {0};
        g_autoptr(ebs_error) refusal = ebs_probe_plan(&probe, &tests[i].request, cpu);
        g_autoptr(ebs_error) error = refusal ? NULL : tests[i].run(&probe, &test);
        if (refusal)
            unavailable(&test, pmu ? refusal->message : "this machine has no hardware PMU");
        else if (error)
            conclude(&test, false, "%s", error->message);
        g_array_append_val(results, test);
    }
}

static void clear_test(void *test)
{
    g_free(((ebs_self_test *)test)->found);
}

ebs_error *ebs_run_self_tests(GArray **tested)
{
    g_auto(ebs_probe) any = {0};
    EBS_TRY(ebs_probe_plan(&any, &tests[0].request, MAX(sched_getcpu(), 0)));
    GArray *results = *tested = g_array_new(FALSE, FALSE, sizeof(ebs_self_test));
    g_array_set_clear_func(results, clear_test);
    if (ebs_core_pmus()->len == 0)
        run_on(any.cpu, NULL, results);
    EBS_EACH(const ebs_core_pmu, core, ebs_core_pmus()) {
        g_autoptr(ebs_cpuset) cpus = hwloc_bitmap_alloc_full();
        if (core->cpus)
            hwloc_bitmap_list_sscanf(cpus, core->cpus);
        hwloc_bitmap_and(cpus, cpus, any.plan->available);
        if (!hwloc_bitmap_iszero(cpus))
            run_on(hwloc_bitmap_last(cpus), core->name, results);
    }
    return NULL;
}
