#include "analysis/annotate/annotate_listing.h"

#include <inttypes.h>

#include "analysis/annotate/disassembler.h"
#include "base/units.h"

#define MAX_FUNCTION_SIZE (4 * EBS_MIB)

typedef struct {
    ebs_annotation *annotation;
    ebs_locator *locator;
    GHashTable *lines; /* a set of the annotation's lines */
} lister;

static unsigned hash_line(const void *key)
{
    return ((const ebs_annotated_line *)key)->line;
}

static int compare_lines(const ebs_annotated_line *left, const ebs_annotated_line *right)
{
    return strcmp(left->file, right->file)
               ?: (left->line > right->line) - (left->line < right->line);
}

static gboolean same_line(const void *left, const void *right)
{
    return compare_lines(left, right) == 0;
}

static int compare_line_pointers(const void *left, const void *right)
{
    return compare_lines(*(ebs_annotated_line *const *)left, *(ebs_annotated_line *const *)right);
}

static ebs_annotated_line *line_for(const lister *self, const ebs_source_place *place)
{
    if (!place->file || !place->line)
        return NULL;
    ebs_annotated_line wanted = {.file = place->file, .line = place->line};
    ebs_annotated_line *line = g_hash_table_lookup(self->lines, &wanted);
    if (!line) {
        line = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(self->lines, line);
        g_ptr_array_add(self->annotation->lines, line);
    }
    return line;
}

static void add_instruction(const lister *self, uint64_t address, uint64_t size, const char *text,
                            bool is_branch, const ebs_source_place *recorded)
{
    ebs_annotation *annotation = self->annotation;
    ebs_source_place places[EBS_MAX_INLINED];
    size_t count = ebs_locator_places(self->locator, annotation->module, address, places);
    /* A sampled address is listed only if it has been found to be in the function. */
    bool is_recorded = recorded && recorded->file,
         wanted = is_recorded || !annotation->only_inlined;
    for (size_t i = 0; i + 1 < count && !wanted; i++)
        wanted = g_str_equal(places[i].function, annotation->only_inlined);
    if (!wanted)
        return;
    ebs_annotated_instruction instruction = {
        .address = address,
        .size = size,
        .text = *text ? g_string_chunk_insert(annotation->texts, text) : NULL,
        .inlined = (is_recorded ? recorded : &places[0])->function,
        .line = line_for(self, is_recorded ? recorded : &places[0]),
        .is_branch = is_branch,
    };
    g_array_append_val(annotation->instructions, instruction);
}

static void name_target(const lister *self, uint64_t target, uint64_t end, GString *text)
{
    uint64_t start = self->annotation->function.start;
    if (target > start && target < end) {
        g_string_append_printf(text, " <+%" PRIu64 ">", target - start);
        return;
    }
    const char *name = ebs_locator_symbol(self->locator, self->annotation->module, target, &start);
    if (name && target == start)
        g_string_append_printf(text, " <%s>", name);
    else if (name)
        g_string_append_printf(text, " <%s+%" PRIu64 ">", name, target - start);
}

/* After an instruction of unknown size, only a sample can show where another one starts. */
static uint64_t next_known_start(const GArray *sampled, uint64_t address, uint64_t end)
{
    for (unsigned i = 0; i < sampled->len; i++) {
        const ebs_sampled_address *sample = &g_array_index(sampled, ebs_sampled_address, i);
        if (sample->is_leaf && sample->address > address)
            return MIN(sample->address, end);
    }
    return end;
}

static ebs_error *list_code(const lister *self, const ebs_located_code *code, const GArray *sampled)
{
    g_autoptr(ebs_disassembler) disassembler = NULL;
    EBS_TRY(ebs_disassembler_new(code->elf, &disassembler));
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint64_t address = self->annotation->function.start, size; address < code->end;
         address += size) {
        uint64_t target;
        size = ebs_disassemble(disassembler, address, text, &target)
                   ?: next_known_start(sampled, address, code->end) - address;
        if (target)
            name_target(self, target, code->end, text);
        add_instruction(self, address, size, text->str, target != 0, NULL);
    }
    return NULL;
}

static void explain_gaps(const ebs_annotation *annotation, const ebs_located_code *code,
                         ebs_notices *notices)
{
    const ebs_module *module = annotation->module;
    if (module->kind != EBS_MODULE_ELF && !code->elf)
        ebs_notice(notices, "the code of %s is not kept, so only its sampled addresses are shown",
                   module->name);
    else if (!code->elf)
        ebs_notice(
            notices,
            "the recorded build of %s was not found, so only its sampled addresses are shown",
            module->name);
    else if (!code->has_lines && module->kind == EBS_MODULE_ELF)
        ebs_notice(notices,
                   "%s has no line information; build it with -g, install its debug package, or "
                   "give the folder of its debug file with --symbol-path",
                   module->name);
}

void ebs_annotation_list(ebs_annotation *annotation, ebs_locator *locator, const GArray *sampled,
                         ebs_notices *notices)
{
    g_autoptr(GHashTable) lines = g_hash_table_new(hash_line, same_line);
    lister self = {annotation, locator, lines};
    ebs_located_code code = ebs_locator_code(locator, annotation->module, &annotation->function);
    if (!annotation->lines_only)
        explain_gaps(annotation, &code, notices);

    uint64_t size = code.end - annotation->function.start;
    bool readable = code.elf && code.end && size > 0 && size <= MAX_FUNCTION_SIZE;
    g_autoptr(ebs_error) error = readable ? list_code(&self, &code, sampled) : NULL;
    if (error)
        ebs_notice(notices, "%s", error->message);
    for (unsigned i = 0; (!readable || error) && i < sampled->len; i++) {
        const ebs_sampled_address *each = &g_array_index(sampled, ebs_sampled_address, i);
        add_instruction(&self, each->address, 1, "", false, &each->place);
    }
    g_ptr_array_sort(annotation->lines, compare_line_pointers);
}
