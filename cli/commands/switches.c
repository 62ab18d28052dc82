#include "analysis/keys.h"
#include "analysis/schedule/caveats.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/switch_rows.h"
#include "cli/reading.h"

static void note_what_is_missing(const ebs_setup *setup, ebs_notices *notices)
{
    if (!setup->has_next_threads)
        ebs_notice(notices, "the next threads were not recorded; to fill next_tid, record as root "
                            "or with CAP_PERFMON (see 'ebs doctor')");
    if (!setup->has_wakers)
        ebs_notice(notices, "the wakers were not recorded; to fill woken_by, record as root and "
                            "without --no-wakers (see 'ebs doctor')");
}

static ebs_error *list(const ebs_view *view, ebs_format format, const ebs_switch_choice *choice,
                       bool by_region)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_require_switches(view->selection, notices));

    const ebs_setup *setup = view->result->setup;
    if ((choice->kinds || choice->filter) && !setup->has_switch_stacks)
        return ebs_error_failed(
            "%s has no stacks at context switches, which %s; record with --switch-stacks",
            view->result->path, choice->filter ? "the filters look at" : "tell the kinds of wait");
    EBS_TRY(ebs_print_switches(view, choice, by_region, format, notices));

    ebs_caveats caveats = {0};
    ebs_caveats_add(&caveats, 0, view);
    note_what_is_missing(setup, notices);
    ebs_caveats_explain(&caveats, view->selection, notices);
    ebs_say_notices(notices);
    return NULL;
}

static ebs_error *choose_reasons(const char *list, ebs_switch_choice *choice)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (ebs_leave leave = EBS_LEAVE_PREEMPTION; leave <= EBS_LEAVE_EXIT; leave++)
        g_strv_builder_add(builder, ebs_leave_names[leave]);
    for (ebs_wait_kind kind = 0; ebs_wait_kind_names[kind]; kind++)
        g_strv_builder_add(builder, ebs_wait_kind_names[kind]);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_auto(GStrv) words = g_strsplit(*list ? list : " ", ",", -1);
    for (char **word = words; *word; word++) {
        unsigned index = 0;
        while (names[index] && g_ascii_strcasecmp(names[index], g_strstrip(*word)) != 0)
            index++;
        g_autofree char *hint = ebs_text_suggest(*word, (const char *const *)names);
        if (!names[index])
            return ebs_error_usage("--reason: unknown reason '%s'; %s", *word, hint);
        if (index < EBS_LEAVE_EXIT)
            choice->reasons |= 1U << (EBS_LEAVE_PREEMPTION + index);
        else
            choice->kinds |= 1U << (index - EBS_LEAVE_EXIT);
    }
    return NULL;
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *min_off = NULL;
    g_autofree char *limit_text = NULL, *reasons = NULL, *sort = NULL, *by = NULL;
    const GOptionEntry entries[] = {
        {"min-off", 0, 0, G_OPTION_ARG_FILENAME, &min_off,
         "Only those that kept a thread off the CPU at least this long", "LENGTH"},
        {"reason", 0, 0, G_OPTION_ARG_FILENAME, &reasons,
         "Only these: preemption, synchronization or exit; with stacks also lock, io, socket, "
         "pipe, sleep, child or other",
         "LIST"},
        {"sort", 0, 0, G_OPTION_ARG_FILENAME, &sort,
         "The earliest first (the default), or the longest", "time|length"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Add the region that the thread was in", "region"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text, "Only the first N rows; 0 is all", "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_READS_STACKS, &reading));

    ebs_switch_choice choice = {.longest_first = sort && g_ascii_strcasecmp(sort, "length") == 0};
    if (sort && !choice.longest_first && g_ascii_strcasecmp(sort, "time") != 0)
        return ebs_error_usage("--sort: unknown value '%s'; choose from time, length", sort);
    ebs_key_list keys = {0};
    EBS_TRY(by ? ebs_key_list_parse(&keys, by, EBS_BY_REGION) : NULL);
    EBS_TRY(reasons ? choose_reasons(reasons, &choice) : NULL);
    if (min_off)
        EBS_TRY(ebs_error_prefix(ebs_parse_duration(min_off, &choice.min_off_ns), "--min-off: "));
    uint64_t limit = 0;
    EBS_TRY(ebs_parse_limit(limit_text, &limit));
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_reading_open_one(&reading, "switches", &view));
    choice.limit = limit ? limit : UINT64_MAX;
    choice.locator = reading.locator;
    choice.filter = reading.stack_filter;
    return list(view, reading.format, &choice, keys.set & EBS_BY_REGION);
}

const ebs_command ebs_switches_command = {
    .name = "switches",
    .operands = "[RESULT]",
    .summary = "list each time that a thread left a CPU, why, and for how long",
    .examples = "ebs switches --limit 20\n"
                "ebs switches --min-off 10ms\n"
                "ebs switches --reason lock,io --sort length --limit 10\n"
                "ebs switches --thread worker --at 01:23:45 --format csv",
    .run = run,
};
