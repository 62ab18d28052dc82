/* ebs regions: how often each region ran and for how long, or its instances one by one. */
#include <string.h>

#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/region_columns.h"
#include "cli/reading.h"

enum {
    ROWS_FOR_PEOPLE = 40
};

typedef struct {
    int64_t start_ns;
    int64_t length_ns;
    const char *name, *thread, *flaw, *file;
} instance;

typedef struct {
    const ebs_view *view;
    GArray *instances;
    uint64_t limit;
    uint64_t count;
} listing;

static int longest_instance_first(const void *left, const void *right)
{
    int64_t a = ((const instance *)left)->length_ns, b = ((const instance *)right)->length_ns;
    return (a < b) - (a > b);
}

static void keep_longest(listing *self)
{
    g_array_sort(self->instances, longest_instance_first);
    if (self->limit)
        g_array_set_size(self->instances, MIN(self->instances->len, self->limit));
}

static void add_instance(void *context, const ebs_region *region, const char *name)
{
    listing *self = context;
    const ebs_view *view = self->view;
    const char *thread =
        region->thread == EBS_NONE ? NULL : ebs_result_thread(view->result, region->thread)->label;
    instance added = {region->start_ns + view->offset_ns,
                      region->end_ns - region->start_ns,
                      ebs_selection_keep(view->selection, name),
                      thread ? ebs_selection_keep(view->selection, thread) : NULL,
                      ebs_region_flaw(region),
                      ebs_selection_path(view->selection, view->index)};
    g_array_append_val(self->instances, added);
    self->count++;
    if (self->limit && self->instances->len / 2 > self->limit)
        keep_longest(self);
}

static void print_instances(const ebs_reading_options *reading, const GArray *instances)
{
    bool for_people = reading->format == EBS_FORMAT_TABLE;
    bool with_file = !for_people || ebs_selection_count(reading->selection) > 1;
    g_autoptr(ebs_table) table = ebs_table_new(stdout, reading->format);
    ebs_table_column(table, "region", EBS_ALIGN_LEFT);
    ebs_table_column(table, "thread", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "start_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, for_people ? "length" : "length_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "flaw", EBS_ALIGN_LEFT);
    if (with_file)
        ebs_table_column(table, "file", EBS_ALIGN_LEFT);
    EBS_EACH(const instance, each, instances) {
        ebs_table_text(table, each->name);
        ebs_table_text(table, each->thread);
        ebs_table_seconds(table, each->start_ns);
        ebs_region_add_length(table, for_people, each->length_ns);
        ebs_table_text(table, each->flaw);
        if (with_file)
            ebs_table_text(table, each->file);
    }
}

/* Gives the number of rows that there are. */
static ebs_error *list_instances(const ebs_reading_options *reading, uint64_t limit, uint64_t *rows)
{
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(instance));
    listing self = {.instances = instances, .limit = limit};
    for (size_t i = 0; i < ebs_selection_count(reading->selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(reading->selection, i, &view));
        self.view = view;
        ebs_view_scan_regions(view, add_instance, &self);
    }
    keep_longest(&self);
    print_instances(reading, instances);
    *rows = self.count;
    return NULL;
}

static int most_time_first(const void *left, const void *right)
{
    const ebs_region_lengths *a = left, *b = right;
    return a->total_ns == b->total_ns  ? strcmp(a->name, b->name)
           : a->total_ns < b->total_ns ? 1
                                       : -1;
}

static void print_names(GHashTable *lengths, ebs_format format, uint64_t limit)
{
    static const char *const flaws[] = {"never_ended", "ended_twice", "cut"};
    bool for_people = format == EBS_FORMAT_TABLE;
    bool shown[] = {!for_people, !for_people, !for_people};
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ebs_region_lengths));
    EBS_EACH_VALUE(const ebs_region_lengths, own, lengths) {
        g_array_append_vals(rows, own, 1);
        shown[0] |= own->never_ended > 0;
        shown[1] |= own->ended_twice > 0;
        shown[2] |= own->cut > 0;
    }
    g_array_sort(rows, most_time_first);
    if (limit)
        g_array_set_size(rows, MIN(rows->len, limit));
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    ebs_table_column(table, "region", EBS_ALIGN_LEFT);
    ebs_region_add_columns(table, for_people);
    ebs_table_column(table, for_people ? "total" : "total_s", EBS_ALIGN_RIGHT);
    for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++)
        if (shown[i])
            ebs_table_column(table, flaws[i], EBS_ALIGN_RIGHT);
    EBS_EACH(const ebs_region_lengths, row, rows) {
        ebs_table_text(table, row->name);
        ebs_region_add_cells(table, for_people, row);
        ebs_region_add_length(table, for_people, row->total_ns);
        const uint64_t counts[] = {row->never_ended, row->ended_twice, row->cut};
        for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++)
            if (shown[i])
                ebs_table_integer(table, (int64_t)counts[i]);
    }
}

static ebs_error *list_names(const ebs_reading_options *reading, uint64_t limit, uint64_t *rows)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(GHashTable) lengths = NULL;
    EBS_TRY(ebs_measure_regions(reading->selection, notices, &lengths));
    print_names(lengths, reading->format, limit);
    ebs_say_notices(notices);
    *rows = g_hash_table_size(lengths);
    return NULL;
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    gboolean each = FALSE;
    g_autofree char *limit_text = NULL;
    const GOptionEntry entries[] = {
        {"instances", 0, 0, G_OPTION_ARG_NONE, &each, "A row for each instance, the longest first",
         NULL},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text,
         "Only the first N rows (40 in a table); 0 shows all", "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_TAKES_FILTERS, &reading));
    uint64_t limit = reading.format == EBS_FORMAT_TABLE ? ROWS_FOR_PEOPLE : 0, rows = 0;
    EBS_TRY(ebs_parse_limit(limit_text, &limit));
    if (reading.filter.cpus)
        return ebs_error_usage("--cpu: a region belongs to a thread, wherever that runs; 'ebs "
                               "report --by region --cpu LIST' gives its cost on some CPUs");
    EBS_TRY(ebs_reading_open(&reading));
    EBS_TRY((each ? list_instances : list_names)(&reading, limit, &rows));
    if (reading.format == EBS_FORMAT_TABLE && limit && rows > limit)
        ebs_print_left_out(rows - limit);
    if (!rows)
        ebs_say("notice: there are no regions here; a program marks them with ebs.h, and a script "
                "with 'mark NAME' on --control");
    return NULL;
}

const ebs_command ebs_regions_command = {
    .name = "regions",
    .operands = "[RESULT…]",
    .summary = "show how often each marked region ran, and for how long",
    .examples = "ebs regions\n"
                "ebs regions --region request --instances --limit 10\n"
                "ebs report --region request --slowest 1%\n",
    .run = run,
};
