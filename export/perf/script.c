/* The text of `perf script`: for each sample a line that describes it, then one for each frame. The
 * format has no escapes, so names are bent where its readers' patterns would misread them. */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "export/catalog.h"
#include "export/events.h"
#include "export/hosts.h"

typedef struct {
    FILE *out;
    ebs_catalog *catalog;
    GPtrArray *frame_lines; /* by location ID; NULL until needed */
    char *event_name;
    bool any;

    /* Of the result at hand. */
    const ebs_view *view;
    uint32_t event;
    const int32_t *tids;
    GPtrArray *thread_names; /* by thread ID; NULL until needed */
    int first_cpu;
} printer;

static char *one_word(const char *text)
{
    return g_strdelimit(ebs_text_printable(*text ? text : "[unknown]"), " ", '_');
}

/* A number after a space would be taken for the TID, and these first characters for another part of
 * the file or another format. */
static char *thread_name_new(const char *text)
{
    char *name = ebs_text_printable(*text ? text : "[unknown]");
    if (strchr(" #{", name[0]))
        name[0] = '_';
    for (char *space = name; (space = strchr(space, ' ')); space++)
        if (g_ascii_isdigit(space[1]))
            *space = '_';
    return name;
}

/* Readers drop a function that begins with "(", and cut one offset from a name's end. */
static char *frame_lines_new(const ebs_catalog *catalog, const ebs_location *location)
{
    const char *path = ebs_catalog_text(catalog, location->module->path);
    g_autofree char *module = one_word(g_str_equal(path, "[kernel]") ? "[kernel.kallsyms]" : path);
    GString *lines = g_string_new(NULL);
    for (size_t i = 0; i < location->line_count; i++) {
        const char *function = ebs_catalog_text(catalog, location->lines[i].function);
        g_autofree char *name = ebs_text_printable(*function ? function : "[unknown]");
        g_string_append_printf(lines, "\t%16" PRIx64 " %s%s%s (%s)\n", location->address,
                               name[0] == '(' ? "::" : "", name, strstr(name, "+0x") ? "+0x0" : "",
                               module);
    }
    return g_string_free(lines, FALSE);
}

static const char *frame_lines(printer *self, const ebs_location *location)
{
    if (location->id >= self->frame_lines->len)
        g_ptr_array_set_size(self->frame_lines, (int)self->catalog->locations->len + 1);
    void **lines = &self->frame_lines->pdata[location->id];
    if (!*lines)
        *lines = frame_lines_new(self->catalog, location);
    return *lines;
}

static void print_sample(void *context, const ebs_sample *sample)
{
    printer *self = context;
    const ebs_result *result = self->view->result;
    if (sample->event != self->event ||
        !ebs_catalog_keeps(self->catalog, sample->stack, EBS_SPAN_RUNNING))
        return;
    void **name = &self->thread_names->pdata[sample->thread];
    if (!*name)
        *name = thread_name_new(ebs_result_thread(result, sample->thread)->name);
    fprintf(self->out, "%-2s %d/%d ", (char *)*name,
            self->tids[ebs_export_process(result, sample->thread)], self->tids[sample->thread]);
    if (sample->cpu >= 0)
        fprintf(self->out, "[%03d] ", self->first_cpu + sample->cpu);
    uint64_t time = ebs_export_clock_ns(self->view, sample->time_ns);
    fprintf(self->out, "%" PRIu64 ".%06" PRIu64 ": %" PRIu64 " %s:\n", time / EBS_SECOND,
            time % EBS_SECOND / EBS_US, sample->weight, self->event_name);

    ebs_call_chain chain;
    ebs_weight weight = ebs_sample_weight(sample, sample->weight);
    ebs_catalog_unfold_marked(self->catalog, &weight, &chain);
    for (size_t i = 0; i < chain.depth; i++)
        fputs(frame_lines(self, chain.locations[i]), self->out);
    fputc('\n', self->out);
    self->any = true;
}

ebs_error *ebs_export_perf_script(const ebs_export_request *request, FILE *out,
                                  ebs_notices *notices)
{
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_only_samples(request, &events));
    const char *event = g_array_index(events, ebs_export_event, 0).name;
    if (events->len > 1)
        ebs_notice(notices,
                   "this format's readers show one event, here %s; --event chooses another", event);

    g_autoptr(ebs_catalog) catalog = ebs_catalog_new(request, EBS_LOCATE_FUNCTIONS);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *event_name = one_word(event);
    g_autofree ebs_host *hosts = ebs_number_hosts(request->selection, notices);
    g_autoptr(ebs_tid_numbering) numbering = ebs_tid_numbering_new();
    printer self = {.out = out, .catalog = catalog, .frame_lines = lines, .event_name = event_name};
    for (size_t i = 0; i < ebs_selection_count(request->selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, i, &view));
        g_autofree int32_t *tids = ebs_number_threads(numbering, hosts[i].index, view->result);
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_set_size(names, (int)view->result->threads->len);
        self.view = view;
        self.event = ebs_find_event(view->result->setup, event);
        self.tids = tids;
        self.thread_names = names;
        self.first_cpu = hosts[i].first_cpu;
        ebs_catalog_use(catalog, view->result);
        ebs_view_scan_samples(view, print_sample, &self);
    }
    if (!self.any)
        ebs_notice(notices, "the export is empty: no sample of %s was recorded or selected", event);
    return NULL;
}
