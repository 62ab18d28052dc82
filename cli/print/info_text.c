#include "analysis/select/moment.h"
#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/print/figures.h"
#include "cli/print/info.h"
#include "cli/print/table.h"
#include "cli/print/trust.h"
#include "cpumask/mask.h"

enum {
    MOST_LISTED = 12 /* of gaps, and of an event's values; JSON has them all */
};

#define fact(name, format, ...) ebs_print_line(stdout, "%-10s " format, name, __VA_ARGS__)

static char *cpu_list(const GArray *cpus)
{
    g_autoptr(ebs_cpuset) set = hwloc_bitmap_alloc();
    for (guint i = 0; i < cpus->len; i++)
        hwloc_bitmap_set(set, g_array_index(cpus, int, i));
    return ebs_cpuset_format(set);
}

static void print_origin(const ebs_result *result)
{
    const ebs_setup *setup = result->setup;
    g_autofree char *started = ebs_format_moment(setup, 0, 3);
    g_autofree char *masked = cpu_list(setup->cpus), *online = cpu_list(setup->online_cpus);
    fact("result", "%s (%s bytes, format %u, ebs %s)", result->path,
         ebs_count_figure(result->file_size).text, result->format_version, setup->ebs_version);
    if (result->file_count > 1)
        fact("files", "%s", ebs_count_figure(result->file_count).text);
    if (ebs_is_imported(setup))
        fact("imported", "from %s", setup->imported_from);
    fact("complete", "%s",
         result->complete          ? "yes"
         : result->still_recording ? "not yet: still recording"
                                   : "no: the result is incomplete");
    fact("target", "%s", setup->target);
    fact("started", "%s", started);
    fact("host", "%s (Linux %s, %s, %s)", setup->host, setup->kernel, setup->architecture,
         setup->processor);
    if (setup->job && *setup->job)
        fact("job", "%s", setup->job);
    if (setup->rank >= 0)
        fact("rank", "%d", setup->rank);
    fact("cpus", "%s (online: %s)", masked, online);
}

static void print_contents(const ebs_setup *setup)
{
    const struct {
        bool recorded;
        const char *name;
    } parts[] = {{setup->has_stacks, "stacks"},
                 {setup->has_lifetimes, "thread lifetimes"},
                 {setup->has_switches, "context switches"},
                 {setup->has_next_threads, "next threads"},
                 {setup->has_wakers, "wakers"},
                 {setup->has_switch_stacks, "stacks at switches"}};
    for (int recorded = 1; recorded >= 0; recorded--) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            if (parts[i].recorded == recorded)
                g_string_append_printf(list, "%s%s", list->len ? ", " : "", parts[i].name);
        if (list->len)
            fact(recorded ? "with" : "without", "%s", list->str);
    }
}

static void print_totals(const ebs_result *result)
{
    const ebs_totals *totals = &result->totals;
    guint pauses = MAX(result->windows->len, 1) - 1;
    g_autofree char *paused = g_strdup_printf(", with %u pause%s", pauses, ebs_plural(pauses));
    if (ebs_result_was_never_on(result))
        fact("sampling", "%s", "never on");
    else
        fact("sampling", "from %.3f s to %.3f s%s", ebs_seconds(result->sampling_start_ns),
             ebs_seconds(result->sampling_end_ns), pauses ? paused : "");
    if (!result->still_recording)
        fact("stopped by", "%s", ebs_describe_stop(result));
    size_t processes = ebs_count_threads(result, true);
    fact("threads", "%s in %s process%s", ebs_count_figure(ebs_count_threads(result, false)).text,
         ebs_count_figure(processes).text, processes == 1 ? "" : "es");
    if (result->setup->has_stacks)
        fact("samples", "%s (%s with whole stacks)", ebs_count_figure(totals->samples).text,
             ebs_count_figure(totals->complete_stacks).text);
    else
        fact("samples", "%s", ebs_count_figure(totals->samples).text);
    ebs_losses losses = ebs_result_losses(result);
    g_autofree char *lost = ebs_describe_losses(&losses);
    fact("lost", "%s", ebs_losses_any(&losses) ? lost : "nothing");
    if (totals->stolen_ns)
        fact("stolen", "%s of these CPUs' time, by the hypervisor",
             ebs_weight_figure((double)totals->stolen_ns, true).text);
}

static void put_event(ebs_table *table, const ebs_recorded_event *event,
                      const ebs_event_totals *totals, bool has_count)
{
    ebs_table_text(table, event->name);
    ebs_table_text(table, ebs_count_figure(totals->samples).text);
    ebs_table_text(table, ebs_weight_figure((double)totals->estimated, event->is_clock).text);
    ebs_table_text(
        table, has_count ? ebs_weight_figure((double)totals->counted, event->is_clock).text : "-");
    ebs_table_text(
        table, has_count
                   ? ebs_weight_figure((double)ebs_event_unsampled(totals), event->is_clock).text
                   : "-");
    ebs_table_text(table, ebs_count_figure(totals->sample_after).text);
    ebs_table_boolean(table, event->calibrated);
    ebs_table_text(table, ebs_pct_figure(100 * totals->running_fraction).text);
}

static void print_events(const ebs_result *result)
{
    static const char *const columns[] = {"samples",      "estimated",  "counted", "unsampled",
                                          "sample_after", "calibrated", "running"};
    g_autoptr(ebs_table) table = ebs_table_new(stdout, EBS_FORMAT_TABLE);
    ebs_table_column(table, "event", EBS_ALIGN_LEFT);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        ebs_table_column(table, columns[i], EBS_ALIGN_RIGHT);
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        put_event(table, ebs_result_event(result, id), &result->totals.events[id],
                  !ebs_is_imported(result->setup));
}

static void print_counted(const ebs_result *result)
{
    fact("runs", "%u", result->windows->len);
    fact("stopped by", "%s", ebs_stop_reason_name(result->totals.stop_reason));
    putchar('\n');
    g_autoptr(ebs_table) table = ebs_table_new(stdout, EBS_FORMAT_TABLE);
    ebs_table_column(table, "event", EBS_ALIGN_LEFT);
    ebs_table_column(table, "counted", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "running", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "encoding", EBS_ALIGN_LEFT);
    for (uint32_t id = 0; id < result->setup->events->len; id++) {
        const ebs_recorded_event *event = ebs_result_event(result, id);
        const ebs_event_totals *totals = &result->totals.events[id];
        ebs_figure counted = ebs_weight_figure((double)totals->counted, event->is_clock);
        ebs_table_text(table, event->name);
        ebs_table_text(table, totals->running_fraction > 0 ? counted.text : NULL);
        ebs_table_text(table, ebs_pct_figure(100 * totals->running_fraction).text);
        ebs_table_text(table, event->encoding);
    }
}

static void print_rest(size_t count)
{
    if (count > MOST_LISTED)
        printf("  and %zu more, which --format json lists\n", count - MOST_LISTED);
}

static void print_event_details(const ebs_result *result, uint32_t id)
{
    const ebs_recorded_event *event = ebs_result_event(result, id);
    const ebs_event_totals *totals = &result->totals.events[id];
    putchar('\n');
    ebs_print_line(stdout, "%s (%s): %s code", event->name, event->encoding,
                   event->user && event->kernel ? "user and kernel"
                   : event->user                ? "user"
                                                : "kernel");
    if (g_strcmp0(event->name, event->requested) != 0)
        ebs_print_line(stdout, "  requested as %s", event->requested);
    if (event->precise)
        printf("  precise level %d\n", event->precise);
    if (totals->lost)
        printf("  lost %s samples\n", ebs_count_figure(totals->lost).text);
    if (totals->throttles)
        printf("  throttled %s time%s, for %s\n", ebs_count_figure(totals->throttles).text,
               ebs_plural(totals->throttles),
               ebs_weight_figure((double)totals->throttled_ns, true).text);
    size_t count = 0;
    EBS_EACH(const ebs_period_change, change, result->periods) {
        if (change->event != id || count++ >= MOST_LISTED)
            continue;
        printf("  from %.3f s: ", ebs_seconds(change->time_ns));
        if (change->sample_after)
            printf("a sample after every %s\n", ebs_count_figure(change->sample_after).text);
        else
            puts("frequency mode");
    }
    print_rest(count);
}

static void print_gaps(const GArray *gaps)
{
    if (gaps->len)
        puts("\ngaps:");
    for (guint i = 0; i < MIN(gaps->len, MOST_LISTED); i++) {
        const ebs_gap *gap = &g_array_index(gaps, ebs_gap, i);
        printf("  %.3f s to %.3f s: CPU %d lost %s", ebs_seconds(gap->start_ns),
               ebs_seconds(gap->end_ns), gap->cpu, ebs_gap_kind_name(gap->kind));
        if (gap->records)
            printf(" (%s)", ebs_count_figure(gap->records).text);
        putchar('\n');
    }
    print_rest(gaps->len);
}

/* What a terminal must not get becomes a character reference, so that the XML means the same. */
static char *printable_xml(const char *line)
{
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    GString *text = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        g_autofree char *character = g_utf8_substring(at, 0, 1);
        g_autofree char *printable = ebs_text_printable(character);
        if (g_str_equal(character, printable))
            g_string_append(text, character);
        else
            g_string_append_printf(text, "&#%u;", g_utf8_get_char(at));
    }
    return g_string_free(text, FALSE);
}

void ebs_info_print_activity(const ebs_result *result, const char *indent)
{
    g_auto(GStrv) lines = g_strsplit(result->setup->activity, "\n", -1);
    for (char **line = lines; *line && (**line || line[1]); line++) {
        g_autofree char *text = printable_xml(*line);
        printf("%s%s\n", indent, text);
    }
}

void ebs_info_print(const ebs_result *result)
{
    print_origin(result);
    if (result->setup->has_counts) {
        print_counted(result);
    } else {
        print_totals(result);
        print_contents(result->setup);
    }
    if (result->setup->events->len && !result->setup->has_counts) {
        putchar('\n');
        print_events(result);
    }
    for (uint32_t id = 0; !result->setup->has_counts && id < result->setup->events->len; id++)
        print_event_details(result, id);
    print_gaps(result->gaps);
    if (result->notices->len)
        puts("\nnotices:");
    for (guint i = 0; i < result->notices->len; i++)
        ebs_print_line(stdout, "  %s", (char *)result->notices->pdata[i]);
    if (!ebs_is_imported(result->setup))
        puts("\nactivity:");
    ebs_info_print_activity(result, "  ");
}
