#include "pmu/checkup.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "pmu/advice.h"
#include "pmu/counter.h"
#include "pmu/encode.h"
#include "pmu/group_trial.h"
#include "pmu/limits.h"
#include "pmu/sysfs.h"
#include "pmu/tables.h"
#include "pmu/tracepoint.h"
#include "pmu/trial.h"

enum {
    RING_KIB_PER_CPU = 1024, /* enough for whole stacks at the default rate */
    FILES_PER_CPU = 64,      /* enough to attach to a few dozen threads */
    SPARE_FILES = 64,
    DEFAULT_RATE = 1000,
    MOST_COUNTERS = 64,
    KALLSYMS_LINES = 64,
};

#define PASS(...) ((ebs_check){.finding = g_strdup_printf(__VA_ARGS__)})

/* Takes over `advice`, a "cause; remedy" phrase. */
static ebs_check gap(ebs_check_status status, char *advice)
{
    char *cause_end = strstr(advice, "; ");
    ebs_check check = {.status = status, .finding = advice};
    if (cause_end) {
        *cause_end = '\0';
        check.remedy = g_strdup(cause_end + 2);
    }
    return check;
}

static ebs_check limited(char *advice)
{
    return gap(EBS_CHECK_LIMITED, advice);
}

static ebs_check unknown(const char *why)
{
    return gap(EBS_CHECK_UNKNOWN, g_strdup(why));
}

static int this_cpu(void)
{
    return MAX(sched_getcpu(), 0);
}

static bool anything_opens(void)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    return ebs_counter_probe(&dummy, 0, -1) == 0;
}

static ebs_check check_seccomp(void)
{
    if (ebs_limit_filtered())
        return gap(EBS_CHECK_BLOCKED, ebs_advice_for_filter());
    return PASS("no filter blocks perf_event_open");
}

static ebs_check check_own_processes(void)
{
    if (ebs_limit_filtered())
        return unknown("the seccomp filter hides it");
    struct perf_event_attr dummy = ebs_counter_dummy();
    int errnum = ebs_counter_probe(&dummy, 0, -1);
    if (errnum)
        return gap(EBS_CHECK_BLOCKED, ebs_advice_for_open(&dummy, 0, errnum));
    return PASS("can be sampled (kernel.perf_event_paranoid is %d%s)", ebs_limit_paranoia(),
                ebs_limit_privileged() ? ", which does not bind this user" : "");
}

static ebs_check check_kernel_code(void)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    dummy.exclude_kernel = 0;
    return ebs_counter_probe(&dummy, 0, -1) ? limited(ebs_advice_for_kernel_samples())
                                            : PASS("can be sampled");
}

static ebs_check check_system_wide(void)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    return ebs_counter_probe(&dummy, -1, this_cpu()) ? limited(ebs_advice_for_cpu_wide_events())
                                                     : PASS("whole CPUs can be sampled");
}

static ebs_check check_wakers(void)
{
    g_autoptr(ebs_tracepoint) waking = NULL;
    g_autoptr(ebs_error) error = ebs_tracepoint_load("sched", "sched_waking", &waking);
    if (error)
        return limited(ebs_advice_for_wakers());
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                   .config = ebs_tracepoint_id(waking),
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_RAW};
    int errnum = ebs_counter_probe(&attr, -1, this_cpu());
    return errnum ? limited(ebs_advice_for_open(&attr, -1, errnum))
                  : PASS("wake-ups and other tracepoints can be recorded");
}

static ebs_check check_kernel_symbols(void)
{
    g_autoptr(FILE) symbols = fopen("/proc/kallsyms", "re");
    char line[1024];
    for (int i = 0; symbols && i < KALLSYMS_LINES && fgets(line, sizeof line, symbols); i++)
        if (strtoull(line, NULL, 16))
            return PASS("kernel functions can be named");
    return limited(ebs_advice_for_kernel_symbols());
}

static int counters_for(const ebs_event *event)
{
    const ebs_event *copies[MOST_COUNTERS];
    int count = 0;
    do
        copies[count++] = event;
    while (count < MOST_COUNTERS && ebs_events_fit_together(copies, (size_t)count, false));
    return count - 1;
}

/* `events` is left holding `name` on each kind of core. */
static ebs_error *try_on_cores(const char *name, GPtrArray *events)
{
    EBS_TRY(ebs_event_encode(name, events));
    for (guint i = 0; i < events->len; i++)
        EBS_TRY(ebs_event_try(events->pdata[i], &(ebs_event_use){0}));
    return NULL;
}

static ebs_check check_pmu(void)
{
    if (ebs_core_pmus()->len == 0)
        return limited(ebs_advice_for_missing_pmu());
    if (!anything_opens())
        return unknown("sysfs lists one, but no event opens");
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_error) error = try_on_cores("cycles", events);
    if (error)
        return limited(g_strconcat("cycles: ", error->message, NULL));
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < events->len; i++) {
        const ebs_event *event = events->pdata[i];
        g_string_append_printf(text, "%s%s has %d counters free for cycles", i ? ", " : "",
                               event->pmu, counters_for(event));
        if (event->cpus)
            g_string_append_printf(text, " on CPUs %s", event->cpus);
    }
    return (ebs_check){.finding = g_string_free(text, FALSE)};
}

static ebs_check check_precision(void)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_error) error = try_on_cores("cycles:P", events);
    if (error)
        return unknown("needs a hardware PMU");
    const ebs_event *event = events->pdata[0];
    if (event->attr.precise_ip)
        return PASS("cycles reaches precision %d", (int)event->attr.precise_ip);
    return limited(g_strdup_printf("%s; read samples by function, since single instructions are "
                                   "blurred by skid",
                                   ebs_event_why_less_precise(event)));
}

static ebs_check check_watchdog(void)
{
    return ebs_limit_watchdog_holds_counter() ? limited(ebs_advice_for_multiplexing())
                                              : PASS("holds no counter");
}

static ebs_check check_tables(void)
{
    g_auto(GStrv) tables = ebs_tables_of_cores();
    if (!tables[0])
        return limited(g_strdup("libpfm4 has no table for this CPU; use generic names, sysfs names "
                                "or raw codes, or install a newer libpfm4"));
    g_autofree char *names = g_strjoinv(", ", tables);
    if (ebs_tables_are_borrowed())
        return PASS("libpfm4 is older than this CPU, but its table %s has the same core", names);
    return PASS("libpfm4 knows this CPU as %s", names);
}

static ebs_check check_locked_memory(void)
{
    size_t bytes = ebs_limit_ring_bytes();
    if (bytes == SIZE_MAX)
        return PASS("no limit binds the buffers");
    size_t kib = bytes / EBS_KIB / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return kib < RING_KIB_PER_CPU ? limited(ebs_advice_for_locked_memory())
                                  : PASS("buffers may take %zu KiB a CPU", kib);
}

static ebs_check check_open_files(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < (rlim_t)(SPARE_FILES + FILES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN)))
        return limited(ebs_advice_for_open_files());
    return PASS("up to %ju may be open", (uintmax_t)files.rlim_max);
}

static ebs_check check_sample_rate(void)
{
    if (ebs_limit_sample_rate() < (uint64_t)2 * DEFAULT_RATE)
        return limited(ebs_advice_for_sample_rate());
    return PASS("the kernel throttles above %ju samples a second",
                (uintmax_t)ebs_limit_sample_rate());
}

static const struct {
    const char *name;
    ebs_check (*run)(void);
    bool opens_events;
} checks[] = {
    {"seccomp", check_seccomp, false},
    {"own-processes", check_own_processes, false},
    {"kernel-code", check_kernel_code, true},
    {"system-wide", check_system_wide, true},
    {"wakers", check_wakers, true},
    {"kernel-symbols", check_kernel_symbols, false},
    {"hardware-pmu", check_pmu, false},
    {"precise-sampling", check_precision, true},
    {"nmi-watchdog", check_watchdog, false},
    {"event-names", check_tables, false},
    {"locked-memory", check_locked_memory, false},
    {"open-files", check_open_files, false},
    {"sample-rate", check_sample_rate, false},
};

static void clear_check(void *item)
{
    ebs_check *check = item;
    g_free(check->finding);
    g_free(check->remedy);
}

GArray *ebs_checkup(void)
{
    GArray *results = g_array_new(FALSE, FALSE, sizeof(ebs_check));
    g_array_set_clear_func(results, clear_check);
    bool can_open = anything_opens();
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        ebs_check check =
            checks[i].opens_events && !can_open ? unknown("no event opens") : checks[i].run();
        check.name = checks[i].name;
        g_array_append_val(results, check);
    }
    return results;
}
