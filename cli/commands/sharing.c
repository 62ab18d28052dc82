#include "analysis/memory/sharing.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/quality.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/group_columns.h"
#include "cli/reading.h"
#include "result/fields.h"

enum {
    LINES_FOR_PEOPLE = 10,
    USES_FOR_PEOPLE = 12,
    ADDRESS_TEXT = sizeof "0x0123456789abcdef",
};

typedef struct {
    const ebs_result *result;
    const ebs_sharing *sharing;
    guint count; /* of the lines to show */
    ebs_format format;
} printer;

static void add_share(const printer *self, ebs_table *table, uint64_t weight)
{
    ebs_table_real(table, 100.0 * (double)weight / (double)self->sharing->weight,
                   self->format == EBS_FORMAT_TABLE ? 1 : 4);
}

static void add_address(ebs_table *table, uint64_t address)
{
    char text[ADDRESS_TEXT];
    g_snprintf(text, sizeof text, "0x%" PRIx64, address);
    ebs_table_text(table, text);
}

static void add_offsets(ebs_table *table, uint64_t offsets)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; offsets; offsets &= offsets - 1)
        g_string_append_printf(text, "%s%d", text->len ? " " : "", __builtin_ctzll(offsets));
    ebs_table_text(table, text->str);
}

static void print_lines(const printer *self)
{
    bool has_hits = self->format != EBS_FORMAT_TABLE || !self->sharing->from_registers;
    g_autoptr(ebs_table) table = ebs_table_new(stdout, self->format);
    ebs_table_column(table, "data", EBS_ALIGN_LEFT);
    ebs_table_column(table, "line_address", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "kind", EBS_ALIGN_LEFT);
    ebs_table_column(table, "threads", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "offsets", EBS_ALIGN_LEFT);
    ebs_table_column(table, "self_pct", EBS_ALIGN_RIGHT);
    if (has_hits)
        ebs_table_column(table, "hitm", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "address_source", EBS_ALIGN_LEFT);
    for (guint i = 0; i < self->count; i++) {
        const ebs_shared_line *line = self->sharing->lines->pdata[i];
        ebs_table_text(table, line->data);
        add_address(table, line->address);
        ebs_table_text(table, line->is_true_sharing ? "true" : "false");
        ebs_table_integer(table, line->thread_count);
        add_offsets(table, line->offsets);
        add_share(self, table, line->weight);
        if (has_hits)
            ebs_table_id(table, line->modified_hits);
        ebs_table_text(table, line->address_source);
    }
}

static ebs_table *new_use_table(ebs_format format, bool with_line_address)
{
    ebs_table *table = ebs_table_new(stdout, format);
    if (with_line_address)
        ebs_table_column(table, "line_address", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "self_pct", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "thread", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    ebs_table_column(table, "offset", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "size", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "access", EBS_ALIGN_LEFT);
    ebs_table_column(table, "data", EBS_ALIGN_LEFT);
    ebs_table_column(table, "function", EBS_ALIGN_LEFT);
    ebs_table_column(table, "line", EBS_ALIGN_LEFT);
    return table;
}

static void add_use(const printer *self, ebs_table *table, const ebs_line_use *use)
{
    const ebs_thread *thread = ebs_result_thread(self->result, use->thread);
    const char *file = use->place.file;
    if (file && self->format == EBS_FORMAT_TABLE && strrchr(file, '/'))
        file = strrchr(file, '/') + 1;
    g_autofree char *line = file ? g_strdup_printf("%s:%u", file, use->place.line) : NULL;
    add_share(self, table, use->weight);
    ebs_table_text(table, thread->label);
    ebs_table_text(table, thread->name);
    ebs_table_integer(table, use->offset);
    ebs_table_id(table, use->size ? (int)use->size : -1);
    ebs_table_text(table, ebs_line_use_access(use));
    ebs_table_text(table, use->data);
    ebs_table_text(table, use->place.function);
    ebs_table_text(table, line);
}

static void print_all_uses(const printer *self)
{
    g_autoptr(ebs_table) table = new_use_table(self->format, true);
    for (guint i = 0; i < self->count; i++) {
        const ebs_shared_line *line = self->sharing->lines->pdata[i];
        for (guint j = 0; j < line->uses->len; j++) {
            add_address(table, line->address);
            add_use(self, table, line->uses->pdata[j]);
        }
    }
}

static void explain_line(const printer *self, const ebs_shared_line *line)
{
    g_autofree char *data = ebs_text_printable(line->data);
    printf("\n0x%" PRIx64 " in %s: %s\n", line->address, data,
           line->is_true_sharing
               ? "true sharing. Padding cannot help: give each thread a copy, or write less often."
               : "false sharing. Move what each thread writes to a line of its own: alignas(64).");
    ebs_table *table = new_use_table(EBS_FORMAT_TABLE, false);
    for (guint i = 0; i < MIN(line->uses->len, USES_FOR_PEOPLE); i++)
        add_use(self, table, line->uses->pdata[i]);
    ebs_table_finish(table);
    if (line->uses->len > USES_FOR_PEOPLE)
        printf("and %u more; --accesses lists them all\n", line->uses->len - USES_FOR_PEOPLE);
}

static void print_for_people(const printer *self)
{
    const ebs_sharing *sharing = self->sharing;
    if (self->count)
        print_lines(self);
    else
        puts("No cache line went back and forth between threads.");
    if (self->count < sharing->lines->len)
        printf("and %u more; --limit 0 lists them all\n", sharing->lines->len - self->count);
    for (guint i = 0; i < self->count; i++)
        explain_line(self, sharing->lines->pdata[i]);
    printf("\n%" PRIu64 " of %" PRIu64 " samples (%.0f%%) have a data address, from %s\n",
           sharing->samples_with_address, sharing->samples,
           100.0 * (double)sharing->samples_with_address / (double)MAX(sharing->samples, 1),
           sharing->from_registers ? "their registers" : "the PMU");
}

static void say_doubts(const ebs_view *view)
{
    g_auto(ebs_quality) quality = {0};
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_quality_init(&quality);
    ebs_quality_add(&quality, view);
    ebs_quality_doubts(&quality, EBS_SHOWS_INCOMPLETE, notices);
    ebs_say_notices(notices);
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *limit_text = NULL;
    gboolean accesses = FALSE;
    const GOptionEntry entries[] = {
        {"accesses", 0, 0, G_OPTION_ARG_NONE, &accesses,
         "A row for each thread, offset and source line, in place of one for each cache line",
         NULL},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text,
         "Only the worst N cache lines; 0 is all (default: 10 in a table, else all)", "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_READS_STACKS, &reading));
    bool for_people = reading.format == EBS_FORMAT_TABLE && !accesses;
    uint64_t limit = for_people ? LINES_FOR_PEOPLE : 0;
    if (limit_text)
        EBS_TRY(ebs_parse_limit(limit_text, &limit));
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_reading_open_one(&reading, "sharing", &view));
    g_auto(ebs_sharing) sharing = {0};
    EBS_TRY(ebs_find_sharing(view, reading.locator, reading.stack_filter, &sharing));
    EBS_TRY(ebs_reading_check_patterns(&reading));

    printer self = {view->result, &sharing, (guint)MIN(sharing.lines->len, limit ?: G_MAXUINT),
                    reading.format};
    (for_people ? print_for_people : accesses ? print_all_uses : print_lines)(&self);
    say_doubts(view);
    return NULL;
}

const ebs_command ebs_sharing_command = {
    .name = "sharing",
    .operands = "[RESULT]",
    .summary = "list the cache lines that threads fight over",
    .examples = "ebs run --config memory-access -- ./app && ebs sharing\n"
                "ebs sharing --accesses --format csv",
    .run = run,
};
