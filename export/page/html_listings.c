/* The source lines and instructions of the costliest functions. Long stretches with no samples are
 * left out, as `ebs annotate` leaves them. */
#include <inttypes.h>

#include "analysis/annotate/annotate.h"
#include "analysis/source/sources.h"
#include "base/each.h"
#include "export/page/html_analyses.h"

enum {
    MOST_FUNCTIONS = 100,
    MOST_EVENTS = 3, /* sampled ones, besides the one that was asked for */
    CONTEXT = 6,     /* rows kept on each side of one with samples */
    SHORT_LISTING = 100
};

typedef struct {
    const ebs_annotation *annotation;
    ebs_sources *sources; /* NULL where their text is left out */
    GPtrArray *files;     /* the paths that the annotation's rows name by their index */
} lister;

static json_int_t file_number(const lister *self, const char *path)
{
    guint index = self->files->len;
    if (!g_ptr_array_find_with_equal_func(self->files, path, g_str_equal, &index))
        g_ptr_array_add(self->files, (void *)path);
    return index;
}

static const char *text_of(const lister *self, const char *file, unsigned line)
{
    return self->sources ? ebs_sources_line(self->sources, self->annotation->module, file, line)
                         : NULL;
}

/* In the order of an Entry in viewer/listing.js. `line` may be NULL. */
static json_t *new_row(const lister *self, const ebs_annotated_cost *cost,
                       const ebs_annotated_line *line, const char *text)
{
    return json_pack("[IIIIIo]", (json_int_t)cost->samples, (json_int_t)cost->self,
                     (json_int_t)cost->total, line ? file_number(self, line->file) : -1,
                     (json_int_t)(line ? line->line : 0), ebs_html_text(text ?: ""));
}

/* Lines from `first` up to `end` that have no cost, as far as the file has them. */
static void add_context(const lister *self, json_t *rows, const char *file, uint64_t first,
                        uint64_t end)
{
    unsigned length =
        self->sources ? ebs_sources_length(self->sources, self->annotation->module, file) : 0;
    for (uint64_t line = first; line < end && line <= length; line++) {
        ebs_annotated_line empty = {.file = file, .line = (unsigned)line};
        json_array_append_new(rows,
                              new_row(self, &empty.cost, &empty, text_of(self, file, empty.line)));
    }
}

static json_t *list_lines(const lister *self)
{
    g_autoptr(GPtrArray) sampled = g_ptr_array_new();
    for (guint i = 0; i < self->annotation->lines->len; i++)
        if (((ebs_annotated_line *)self->annotation->lines->pdata[i])->cost.total)
            g_ptr_array_add(sampled, self->annotation->lines->pdata[i]);
    json_t *rows = json_array();
    uint64_t unlisted = 1; /* the first line of the file at hand that has no row yet */
    for (guint i = 0; i < sampled->len; i++) {
        const ebs_annotated_line *line = sampled->pdata[i];
        const ebs_annotated_line *next = sampled->pdata[MIN(i + 1, sampled->len - 1)];
        bool goes_on = next != line && g_str_equal(next->file, line->file);
        uint64_t at = line->line, end = MIN(at + CONTEXT + 1, goes_on ? next->line : UINT64_MAX);
        add_context(self, rows, line->file, MAX(unlisted, at - MIN(at, CONTEXT)), at);
        json_array_append_new(
            rows, new_row(self, &line->cost, line, text_of(self, line->file, line->line)));
        add_context(self, rows, line->file, at + 1, end);
        unlisted = goes_on ? end : 1;
    }
    if (self->annotation->unplaced.total)
        json_array_append_new(rows, new_row(self, &self->annotation->unplaced, NULL, NULL));
    return rows;
}

static bool is_near_samples(const GArray *instructions, size_t index)
{
    for (size_t i = index - MIN(index, CONTEXT); i < MIN(instructions->len, index + CONTEXT + 1);
         i++)
        if (g_array_index(instructions, ebs_annotated_instruction, i).cost.total)
            return true;
    return instructions->len <= SHORT_LISTING;
}

static json_t *list_instructions(const lister *self)
{
    json_t *rows = json_array();
    const ebs_annotation *annotation = self->annotation;
    for (size_t i = 0; !annotation->lines_only && i < annotation->instructions->len; i++) {
        const ebs_annotated_instruction *each =
            &g_array_index(annotation->instructions, ebs_annotated_instruction, i);
        if (!is_near_samples(annotation->instructions, i))
            continue;
        json_t *row = new_row(self, &each->cost, each->line, each->text);
        json_array_append_new(
            row, json_integer((json_int_t)(each->address - annotation->function.start)));
        json_array_append_new(row, json_integer((json_int_t)each->size));
        json_array_append_new(row, ebs_html_text(each->inlined ?: ""));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *describe_function(const ebs_annotation *annotation, ebs_sources *sources)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    lister self = {annotation, sources, paths};
    json_t *lines = list_lines(&self), *instructions = list_instructions(&self);
    json_t *files = json_array();
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *name = g_path_get_basename(paths->pdata[i]);
        json_array_append_new(files, ebs_html_text(sources ? paths->pdata[i] : name));
    }
    g_autofree char *start = g_strdup_printf("0x%" PRIx64, annotation->function.start);
    return json_pack("{so so ss sI sI sI so so so}", "name", ebs_html_text(annotation->name),
                     "module", ebs_html_text(annotation->module->name), "start", start, "samples",
                     (json_int_t)annotation->cost.samples, "self",
                     (json_int_t)annotation->cost.self, "total", (json_int_t)annotation->cost.total,
                     "files", files, "lines", lines, "instructions", instructions);
}

static void put_event(FILE *out, const ebs_export_request *request, const ebs_view *view,
                      const char *event, size_t index)
{
    /* What is missing is said beside the function that lacks it, not about the whole page. */
    g_autoptr(ebs_notices) unsaid = ebs_notices_new();
    g_autoptr(GPtrArray) annotations = NULL;
    uint64_t whole = 0;
    ebs_annotate_request wanted = {
        .event = event, .filter = request->stack_filter, .costliest = MOST_FUNCTIONS};
    g_autoptr(ebs_error) error =
        ebs_annotate(view, request->locator, &wanted, unsaid, &annotations, &whole);
    if (error)
        return;
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_sources *sources =
        request->without_source ? NULL : ebs_sources_new(request->locator, notices);
    json_t *functions = json_array();
    for (guint i = 0; i < annotations->len; i++)
        json_array_append_new(functions, describe_function(annotations->pdata[i], sources));
    g_clear_pointer(&sources, ebs_sources_free);
    g_autofree char *kind = g_strdup_printf("listings-%zu", index);
    ebs_html_put_json(out, kind,
                      json_pack("{sI sb so so}", "whole", (json_int_t)whole, "without_source",
                                request->without_source, "notices", ebs_html_texts(notices),
                                "functions", functions));
}

void ebs_html_put_listings(FILE *out, const ebs_export_request *request, const ebs_view *view,
                           const GArray *events)
{
    for (size_t i = 0; i < events->len; i++) {
        const char *event = g_array_index(events, ebs_export_event, i).name;
        bool is_usual =
            ebs_derived_measure(event) ? g_str_equal(event, EBS_EVENT_OFF_CPU) : i < MOST_EVENTS;
        if (is_usual || (request->event && g_ascii_strcasecmp(event, request->event) == 0))
            put_event(out, request, view, event, i);
    }
}
