#include "engine/perfdata/setup.h"

#include <time.h>

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/recorder/sample_fields.h"
#include "pmu/event.h"
#include "pmu/generic.h"

#define LATEST_DATE_NS (INT64_MAX / 2)

static bool is_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* NULL for the kernel's own events, and if the file does not say. */
static const char *pmu_of(const ebs_perf_recording *recording, const struct perf_event_attr *attr)
{
    uint32_t type = !is_hardware(attr) ? attr->type
                                       : (uint32_t)(attr->config >> EBS_PMU_TYPE_SHIFT) ?: PERF_TYPE_RAW;
    return type == PERF_TYPE_RAW || type >= PERF_TYPE_MAX
               ? g_hash_table_lookup(recording->pmus, GUINT_TO_POINTER(type))
               : NULL;
}

/* The name of the hardware trace that an event is, or NULL. */
static const char *trace_of(const ebs_perf_recording *recording, const ebs_perf_event *event)
{
    static const char *const traces[][2] = {{"intel_pt", "Intel PT"},
                                            {"intel_bts", "Intel BTS"},
                                            {"cs_etm", "CoreSight"},
                                            {"arm_spe", "Arm SPE"},
                                            {"hisi_ptt", "PCIe"}};
    const char *pmu = pmu_of(recording, &event->attr) ?: event->name;
    for (size_t i = 0; pmu && i < G_N_ELEMENTS(traces); i++)
        if (g_str_has_prefix(pmu, traces[i][0]))
            return traces[i][1];
    return NULL;
}

typedef struct {
    struct perf_event_attr wanted;
    char *name;
} name_search;

static void compare_generic(const char *name, const char *description G_GNUC_UNUSED, void *context)
{
    name_search *search = context;
    struct perf_event_attr attr = {0};
    if (!search->name && ebs_generic_find(name, &attr) && attr.type == search->wanted.type &&
        attr.config == search->wanted.config)
        search->name = g_strdup(name);
}

/* "cycles", on whichever kind of core; NULL if it is no generic event. */
static char *generic_name(const struct perf_event_attr *attr)
{
    name_search search = {.wanted = *attr};
    if (is_hardware(attr))
        search.wanted.config &= UINT32_MAX;
    ebs_generic_each(compare_generic, &search);
    return search.name;
}

static bool is_taken(const ebs_setup *setup, const char *name)
{
    EBS_EACH(const ebs_recorded_event, event, setup->events)
        if (g_str_equal(event->name, name))
            return true;
    return false;
}

static char *unique_name(const ebs_setup *setup, const char *wanted)
{
    g_autofree char *valid = g_utf8_make_valid(wanted, -1);
    char *name = g_strdup(valid);
    for (unsigned copy = 2; is_taken(setup, name); copy++) {
        g_free(name);
        name = g_strdup_printf("%s#%u", valid, copy);
    }
    return name;
}

static void add_event(const ebs_perf_recording *recording, const ebs_perf_event *event,
                      ebs_setup *setup)
{
    const struct perf_event_attr *attr = &event->attr;
    char *generic = generic_name(attr), *encoding = ebs_event_encoding(&(ebs_event){.attr = *attr});
    const char *levels = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";
    g_autofree char *made_up = g_strconcat(generic ?: encoding, levels, NULL);
    struct perf_event_attr stored = *attr;
    stored.size = sizeof stored;
    ebs_recorded_event recorded = {
        .name = unique_name(setup, event->name ?: made_up),
        .encoding = encoding,
        .is_clock = attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK,
        .user = !attr->exclude_user,
        .kernel = !attr->exclude_kernel,
        .precise = attr->precise_ip,
        .group = (int)event->group,
        .fields = ebs_fields_from_kernel(attr),
        .pmu = g_strdup(pmu_of(recording, attr)),
        .attr = g_bytes_new(&stored, sizeof stored),
    };
    recorded.requested = generic ?: g_strdup(recorded.name);
    g_array_append_val(setup->events, recorded);
    setup->has_stacks |= attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
                         ebs_perf_has_branch_call_stack(attr);
    setup->has_switch_stacks |= setup->has_switches && ebs_perf_gives_switch_stacks(event);
    if (attr->freq && !setup->rate)
        setup->rate = (int)MIN(attr->sample_freq, INT_MAX);
}

bool ebs_perf_gives_switch_stacks(const ebs_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool counts_switches = attr->type == PERF_TYPE_SOFTWARE
                               ? attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES
                               : event->name && g_str_has_prefix(event->name, "sched:sched_switch");
    return counts_switches && !attr->freq && attr->sample_period == 1 &&
           attr->sample_type & PERF_SAMPLE_CALLCHAIN;
}

/* Those with samples come first, since a report is sorted by its first event. */
static ebs_error *describe_events(const ebs_perf_recording *recording,
                                  const ebs_perf_survey *survey, ebs_notices *notices,
                                  uint32_t *ids, ebs_setup *setup)
{
    for (int sampled = 1; sampled >= 0; sampled--) {
        for (guint i = 0; i < recording->events->len; i++) {
            const ebs_perf_event *event = ebs_perf_event_at(recording, i);
            if (survey->sampled[i] != sampled)
                continue;
            const char *trace = sampled ? NULL : trace_of(recording, event);
            bool tracks = !sampled && event->attr.type == PERF_TYPE_SOFTWARE &&
                          event->attr.config == PERF_COUNT_SW_DUMMY;
            ids[i] = trace || tracks ? EBS_NONE : setup->events->len;
            if (trace)
                ebs_notice(notices,
                           "ebs does not decode the %s trace, and passes over it; 'perf inject "
                           "--itrace' turns a trace into samples",
                           trace);
            if (ids[i] == EBS_MAX_EVENTS)
                return ebs_error_failed("%s has more than the %d events that a result can hold; "
                                        "record fewer",
                                        recording->name, EBS_MAX_EVENTS);
            if (ids[i] != EBS_NONE)
                add_event(recording, event, setup);
        }
    }
    return NULL;
}

static void describe_command(const ebs_perf_recording *recording, ebs_setup *setup)
{
    GString *text = g_string_new(NULL);
    bool among_options = true;
    for (guint i = 0; i < recording->command_line->len; i++) {
        const char *word = recording->command_line->pdata[i];
        g_autofree char *program = i ? NULL : g_path_get_basename(word);
        g_autofree char *shown = ebs_text_shell_word(program ?: word);
        g_string_append_printf(text, "%s%s", i ? " " : "", shown);
        among_options &= !g_str_equal(word, "--");
        setup->whole_machine |=
            among_options && g_regex_match_simple("^(-[bdg]*a[bdg]*|--all-cpus)$", word, 0, 0);
    }
    if (!text->len)
        g_string_append(text, "perf record");
    setup->target = g_string_free(text, FALSE);
}

/* Unless perf was given a clock with -k, the file's date must stand for the recording's end. */
static void describe_start(const ebs_perf_recording *recording, const ebs_perf_survey *survey,
                           ebs_setup *setup)
{
    uint64_t start = recording->realtime_offset_ns
                         ? survey->first_time + (uint64_t)recording->realtime_offset_ns
                         : (uint64_t)recording->mtime_ns - (survey->last_time - survey->first_time);
    setup->start_realtime_ns = start < LATEST_DATE_NS ? (int64_t)start : 0;
    setup->start_clock_ns = (int64_t)survey->first_time;
    struct tm local;
    tzset();
    time_t seconds = setup->start_realtime_ns / EBS_SECOND;
    setup->utc_offset_s = localtime_r(&seconds, &local) ? (int)local.tm_gmtoff : 0;
}

static void describe_machine(const ebs_perf_recording *recording, const ebs_perf_survey *survey,
                             ebs_setup *setup)
{
    setup->host = g_strdup(recording->host ?: "unknown");
    setup->kernel = g_strdup(recording->kernel_release ?: "of unknown version");
    setup->architecture = g_strdup(recording->architecture);
    setup->processor = g_strdup(recording->processor ?: "unknown processor");
    setup->cpu_id = g_strdup(recording->cpu_id);
    setup->imported_from = recording->from_simpleperf
                               ? g_strdup("simpleperf")
                               : g_strjoin(" ", "perf", recording->perf_version, NULL);
    int count = (int)CLAMP(MAX(recording->cpu_count, survey->cpu_count), 1, EBS_MAX_CPUS);
    for (int cpu = 0; cpu < count; cpu++) {
        g_array_append_val(setup->cpus, cpu);
        g_array_append_val(setup->online_cpus, cpu);
    }
}

ebs_error *ebs_perf_describe(const ebs_perf_recording *recording, const ebs_perf_survey *survey,
                             ebs_notices *notices, uint32_t *ids, ebs_setup **out)
{
    g_autoptr(ebs_setup) setup = ebs_setup_new();
    setup->ebs_version = g_strdup(EBS_VERSION);
    setup->whole_machine = survey->has_idle_samples;
    setup->has_mappings = true;
    setup->has_lifetimes = survey->has_lifetimes || survey->has_switches;
    setup->has_switches = survey->has_switches;
    setup->has_next_threads = survey->has_cpu_wide_switches;
    describe_command(recording, setup);
    describe_start(recording, survey, setup);
    describe_machine(recording, survey, setup);
    EBS_TRY(describe_events(recording, survey, notices, ids, setup));
    *out = g_steal_pointer(&setup);
    return NULL;
}
