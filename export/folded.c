/* One line for each stack: "thread;outermost;…;leaf weight". */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "export/catalog.h"
#include "export/events.h"

/* Equal lines are merged up to this much text. The format's readers add up any that repeat. */
#define MERGE_BYTES (12 * EBS_MIB)
#define LINE_OVERHEAD 64

typedef struct {
    FILE *out;
    ebs_catalog *catalog;
    const ebs_result *result;
    GPtrArray *frame_names; /* by text ID; NULL until needed */
    GString *line;
    GHashTable *weights; /* by line */
    size_t held_bytes;
    bool any;
} folder;

/* The format has no escapes: ';' parts frames, and a number after a space may be read as the first
 * of two weights. */
static char *frame_name_new(const char *text)
{
    GString *valid = g_string_new(*text ? text : "[unknown]");
    g_string_replace(valid, "\uFFFD", "?", 0); /* some readers shorten names in mid-character */
    char *name = g_strdelimit(ebs_text_printable(valid->str), ";", ':');
    g_string_free(valid, TRUE);
    char *last_word = strrchr(name, ' ');
    if (last_word && last_word[1 + strspn(last_word + 1, "0123456789.")] == '\0')
        *last_word = '_';
    return name;
}

static const char *frame_name(folder *self, uint32_t text)
{
    if (text >= self->frame_names->len)
        g_ptr_array_set_size(self->frame_names, (int)self->catalog->texts->len);
    void **name = &self->frame_names->pdata[text];
    if (!*name)
        *name = frame_name_new(ebs_catalog_text(self->catalog, text));
    return *name;
}

static void flush_lines(folder *self)
{
    g_autoptr(GList) lines =
        g_list_sort(g_hash_table_get_keys(self->weights), (GCompareFunc)strcmp);
    for (GList *line = lines; line; line = line->next)
        fprintf(self->out, "%s %" PRIuPTR "\n", (char *)line->data,
                (uintptr_t)g_hash_table_lookup(self->weights, line->data));
    g_hash_table_remove_all(self->weights);
    self->held_bytes = 0;
}

static void add_stack(void *context, const ebs_weight *sum)
{
    folder *self = context;
    if (!ebs_catalog_keeps(self->catalog, sum->stack, sum->state))
        return;
    ebs_call_chain chain;
    ebs_catalog_unfold_marked(self->catalog, sum, &chain);
    uint32_t name =
        ebs_catalog_intern(self->catalog, ebs_result_thread(self->result, sum->thread)->name);
    g_string_assign(self->line, frame_name(self, name));
    for (size_t depth = chain.depth; depth-- > 0;)
        for (size_t i = chain.locations[depth]->line_count; i-- > 0;) {
            g_string_append_c(self->line, ';');
            g_string_append(self->line,
                            frame_name(self, chain.locations[depth]->lines[i].function));
        }

    uint64_t weight = sum->weight + (uintptr_t)g_hash_table_lookup(self->weights, self->line->str);
    if (g_hash_table_insert(self->weights, g_strdup(self->line->str), (void *)(uintptr_t)weight))
        self->held_bytes += self->line->len + LINE_OVERHEAD;
    if (self->held_bytes > MERGE_BYTES)
        flush_lines(self);
    self->any = true;
}

ebs_error *ebs_export_folded(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_stack_events(request, &events, notices));
    const char *event = g_array_index(events, ebs_export_event, 0).name;
    if (events->len > 1)
        ebs_notice(notices, "folded stacks hold one event, here %s; --event chooses another",
                   event);

    g_autoptr(ebs_catalog) catalog = ebs_catalog_new(request, EBS_LOCATE_FUNCTIONS);
    g_autoptr(GPtrArray) frame_names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GHashTable) weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    folder self = {.out = out,
                   .catalog = catalog,
                   .frame_names = frame_names,
                   .line = line,
                   .weights = weights};
    for (size_t i = 0; i < ebs_selection_count(request->selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, i, &view));
        self.result = view->result;
        ebs_catalog_use(catalog, view->result);
        ebs_export_sum(view, event, add_stack, &self);
    }
    flush_lines(&self);
    if (!self.any)
        ebs_notice(notices, "the export is empty: no sample of %s was recorded or selected", event);
    return NULL;
}
