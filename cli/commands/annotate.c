#include <inttypes.h>

#include "analysis/measures.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print/listing.h"
#include "cli/print/table.h"
#include "cli/reading.h"
#include "result/fields.h"

static void add_columns(ebs_table *table, const ebs_listing *listing)
{
    static const char *const names[] = {"function",  "module",  "event",  "file",        "line",
                                        "source",    "samples", "self",   "total",       "self_pct",
                                        "total_pct", "address", "offset", "instruction", "inlined"};
    const size_t of_instructions = 4;
    for (size_t i = 0; i < G_N_ELEMENTS(names) - (listing->instructions ? 0 : of_instructions); i++)
        ebs_table_column(table, names[i], EBS_ALIGN_LEFT);
    static const char *const of_branches[] = {"taken", "mispredictions", "taken_pct"};
    for (size_t i = 0; listing->branches && i < G_N_ELEMENTS(of_branches); i++)
        ebs_table_column(table, of_branches[i], EBS_ALIGN_LEFT);
}

static void add_branch_cells(ebs_table *table, const ebs_listing *listing, ebs_annotated_cost cost,
                             double taken_pct)
{
    if (!listing->branches)
        return;
    ebs_table_integer(table, (int64_t)cost.taken);
    ebs_table_integer(table, (int64_t)cost.mispredicted);
    ebs_table_real(table, taken_pct, 2);
}

static void add_common_cells(ebs_table *table, const ebs_listing *listing,
                             const ebs_annotation *annotation, const ebs_annotated_line *line,
                             ebs_annotated_cost cost)
{
    ebs_table_text(table, annotation->name);
    ebs_table_text(table, annotation->module->name);
    ebs_table_text(table, listing->event);
    if (line) {
        ebs_table_text(table, line->file);
        ebs_table_integer(table, line->line);
        ebs_table_text(
            table, ebs_sources_line(listing->sources, annotation->module, line->file, line->line));
    } else {
        for (int i = 0; i < 3; i++)
            ebs_table_empty(table);
    }
    ebs_table_integer(table, (int64_t)cost.samples);
    ebs_table_integer(table, (int64_t)cost.self);
    ebs_table_integer(table, (int64_t)cost.total);
    ebs_table_real(table, ebs_listing_percent(cost.self, annotation->cost.self), 2);
    ebs_table_real(table, ebs_listing_percent(cost.total, annotation->cost.total), 2);
}

static void add_instruction_rows(ebs_table *table, const ebs_listing *listing,
                                 const ebs_annotation *annotation)
{
    for (unsigned i = 0; i < annotation->instructions->len; i++) {
        const ebs_annotated_instruction *instruction =
            &g_array_index(annotation->instructions, ebs_annotated_instruction, i);
        g_autofree char *address = g_strdup_printf("0x%" PRIx64, instruction->address);
        add_common_cells(table, listing, annotation, instruction->line, instruction->cost);
        ebs_table_text(table, address);
        ebs_table_integer(table, (int64_t)(instruction->address - annotation->function.start));
        ebs_table_text(table, instruction->text);
        ebs_table_text(table, instruction->inlined);
        add_branch_cells(table, listing, instruction->cost, ebs_instruction_taken_pct(instruction));
    }
}

static void add_line_rows(ebs_table *table, const ebs_listing *listing,
                          const ebs_annotation *annotation)
{
    for (unsigned i = 0; i < annotation->lines->len; i++) {
        const ebs_annotated_line *line = annotation->lines->pdata[i];
        add_common_cells(table, listing, annotation, line, line->cost);
        add_branch_cells(table, listing, line->cost, NAN);
    }
    if (annotation->unplaced.total || annotation->unplaced.taken) {
        add_common_cells(table, listing, annotation, NULL, annotation->unplaced);
        add_branch_cells(table, listing, annotation->unplaced, NAN);
    }
}

static void print(const ebs_listing *listing, const GPtrArray *annotations, ebs_format format)
{
    g_autoptr(ebs_table) table = format == EBS_FORMAT_TABLE ? NULL : ebs_table_new(stdout, format);
    if (table)
        add_columns(table, listing);
    for (unsigned i = 0; i < annotations->len; i++) {
        if (!table && i > 0)
            putchar('\n');
        if (!table)
            ebs_listing_print(listing, annotations->pdata[i]);
        else if (listing->instructions)
            add_instruction_rows(table, listing, annotations->pdata[i]);
        else
            add_line_rows(table, listing, annotations->pdata[i]);
    }
}

static ebs_error *annotate(ebs_reading_options *reading, ebs_annotate_request request,
                           ebs_listing listing)
{
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_reading_open_one(reading, "annotate", &view));
    request.filter = reading->stack_filter;
    const ebs_setup *setup = view->result->setup;
    uint32_t event = request.event ? ebs_find_event(setup, request.event) : 0;
    if (event < setup->events->len)
        request.event = ebs_result_event(view->result, event)->name;
    else if (!request.event && !setup->has_switch_stacks)
        return ebs_error_failed("%s was recorded with --events none, and has no samples to "
                                "annotate; record again with an event",
                                ebs_selection_path(reading->selection, 0));
    else if (!request.event)
        request.event = EBS_EVENT_OFF_CPU;

    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(GPtrArray) annotations = NULL;
    EBS_TRY(ebs_annotate(view, reading->locator, &request, notices, &annotations,
                         &listing.event_total));
    listing.event = request.event;
    listing.branches = event < setup->events->len && ebs_result_event(view->result, event)->fields &
                                                         EBS_FIELD_BIT(EBS_FIELD_BRANCHES);
    listing.sources = ebs_sources_new(reading->locator, notices);
    print(&listing, annotations, reading->format);
    ebs_sources_free(listing.sources);
    fflush(stdout);
    ebs_say_notices(notices);
    return NULL;
}

static ebs_error *choose_parts(char *by, ebs_listing *listing)
{
    static const char *const parts[] = {"line", "instruction", NULL};
    listing->lines = !by || g_ascii_strcasecmp(g_strstrip(by), parts[0]) == 0;
    listing->instructions = !by || g_ascii_strcasecmp(by, parts[1]) == 0;
    if (listing->lines || listing->instructions)
        return NULL;
    g_autofree char *advice = ebs_text_suggest(by, parts);
    return ebs_error_usage("--by: annotate cannot go by '%s'; %s", by, advice);
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *function = NULL;
    g_autofree char *module = NULL;
    g_autofree char *event = NULL;
    g_autofree char *by = NULL;
    gboolean all = FALSE;
    const GOptionEntry entries[] = {
        {"function", 0, 0, G_OPTION_ARG_FILENAME, &function,
         "The function, as report names it or without scope and parameters (default: the hottest)",
         "NAME"},
        {"module", 0, 0, G_OPTION_ARG_FILENAME, &module, "Only in this binary", "NAME"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &event, "The event (default: the first)", "NAME"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Only the source, or only the instructions",
         "line|instruction"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Also show long stretches that have no samples",
         NULL},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(ebs_reading_parse(context, argv, entries,
                              EBS_TAKES_FORMAT | (EBS_READS_STACKS & ~EBS_TAKES_MODULE), &reading));

    ebs_listing listing = {.everything = all};
    EBS_TRY(choose_parts(by, &listing));
    return annotate(&reading,
                    (ebs_annotate_request){.function = function, .module = module, .event = event},
                    listing);
}

const ebs_command ebs_annotate_command = {
    .name = "annotate",
    .operands = "[RESULT]",
    .summary = "show a function's samples by source line and by instruction",
    .examples =
        "ebs annotate --function main\n"
        "ebs annotate r002.ebs --function Parser::next --by line --format csv\n"
        "ebs annotate --function solve --symbol-path old-build --source-map /build=$HOME/src",
    .run = run,
};
