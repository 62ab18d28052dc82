/* The page's regions. Of too many, it has the longest. */
#include <inttypes.h>

#include "analysis/region_lengths.h"
#include "export/page/html_page.h"

enum {
    MOST_REGIONS = 500000,
    LENGTH_CLASSES = 65 /* by the number of bits */
};

/* In the order of REGIONS in viewer/regions.js. */
typedef struct {
    int64_t start, length, owner, depth, name;
} region_row;

typedef struct {
    ebs_html_table *table;
    const ebs_html_result *part;
    uint64_t counts[LENGTH_CLASSES];
    unsigned least_class;
    GHashTable *places; /* by name and flaw: the place in `names` plus 1 */
    json_t *names;
} region_writer;

ebs_html_table *ebs_html_region_table(FILE *out)
{
    return ebs_html_table_new(out, "regions", sizeof(region_row) / sizeof(int64_t));
}

static unsigned class_of(const ebs_region *region)
{
    return g_bit_storage((gulong)(region->end_ns - region->start_ns));
}

static void count_region(void *context, const ebs_region *region, const char *name G_GNUC_UNUSED)
{
    ((region_writer *)context)->counts[class_of(region)]++;
}

static int64_t place_of(region_writer *self, const char *name, const char *flaw)
{
    char *text = flaw ? g_strdup_printf("%s [%s]", name, flaw) : g_strdup(name);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(self->places, text));
    if (!place) {
        json_array_append_new(self->names, ebs_html_text(text));
        place = (guint)json_array_size(self->names);
    }
    g_hash_table_insert(self->places, text, GUINT_TO_POINTER(place));
    return place - 1;
}

static void add_region(void *context, const ebs_region *region, const char *name)
{
    region_writer *self = context;
    const ebs_html_result *part = self->part;
    if (class_of(region) < self->least_class)
        return;
    int64_t start_ns = MAX(region->start_ns, part->view->from_ns);
    region_row row = {.start = start_ns + part->view->offset_ns,
                      .length = MIN(region->end_ns, part->view->to_ns) - start_ns,
                      .owner = region->thread == EBS_NONE
                                   ? -1 - (int64_t)part->index
                                   : (int64_t)part->first_thread + region->thread,
                      .depth = region->depth,
                      .name = place_of(self, name, ebs_region_flaw(region))};
    ebs_html_table_add(self->table, (const int64_t *)&row);
}

void ebs_html_add_regions(ebs_html_table *table, const ebs_html_result *part, FILE *out,
                          ebs_notices *notices)
{
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    region_writer self = {.table = table, .part = part, .places = places, .names = json_array()};
    ebs_view_scan_regions(part->view, count_region, &self);
    uint64_t room = MOST_REGIONS / ebs_selection_count(part->view->selection);
    for (self.least_class = LENGTH_CLASSES;
         self.least_class && self.counts[self.least_class - 1] <= room; self.least_class--)
        room -= self.counts[self.least_class - 1];
    if (self.least_class)
        ebs_notice(notices, "there are too many regions for the page, so it lacks the shortest; "
                            "--from, --to or --region keeps more of them");
    ebs_view_scan_regions(part->view, add_region, &self);
    ebs_html_put_json(out, "region-names", self.names);
}
