/* A segment's functions, frames and stack nodes, in the tables chunks. */
#include <inttypes.h>

#include "base/each.h"
#include "result/tables.h"

/* Entries are mostly used first in the order of their IDs; 0 stands for the next unused one. */
static void put_reference(ebs_column *column, uint32_t id, uint32_t *used)
{
    ebs_put(column, id == *used ? 0 : (uint64_t)id + 1);
    *used = MAX(*used, id + 1);
}

static uint32_t get_reference(ebs_cursor *cursor, uint32_t count, uint32_t *used)
{
    uint64_t value = ebs_get(cursor), id = value ? value - 1 : *used;
    if (id >= count)
        return (uint32_t)ebs_cursor_fail(cursor);
    *used = MAX(*used, (uint32_t)id + 1);
    return (uint32_t)id;
}

static void note_stack(ebs_code_encoder *encoder, bool whole)
{
    uint32_t stack = encoder->stack_count++;
    if (stack % 8 == 0)
        g_byte_array_append(encoder->whole, &(uint8_t){0}, 1);
    encoder->whole->data[stack / 8] |= (uint8_t)(whole << stack % 8);
}

ebs_code_encoder *ebs_code_encoder_new(bool keeps_stacks)
{
    ebs_code_encoder *encoder = g_new(ebs_code_encoder, 1);
    *encoder = (ebs_code_encoder){
        .keeps_stacks = keeps_stacks,
        .strings = g_string_chunk_new(4096),
        .modules = g_array_new(FALSE, FALSE, sizeof(ebs_module)),
        .functions = g_array_new(FALSE, FALSE, sizeof(ebs_function)),
        .frames = g_array_new(FALSE, FALSE, sizeof(ebs_frame)),
        .stacks = g_array_new(FALSE, FALSE, sizeof(ebs_stack_node)),
        .last_starts = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .whole = g_byte_array_new(),
    };
    for (uint32_t root = 0; root < EBS_ROOT_COUNT; root++)
        note_stack(encoder, root == EBS_ROOT_WHOLE);
    return encoder;
}

void ebs_code_encoder_free(ebs_code_encoder *encoder)
{
    if (!encoder)
        return;
    g_string_chunk_free(encoder->strings);
    g_array_unref(encoder->modules);
    g_array_unref(encoder->functions);
    g_array_unref(encoder->frames);
    g_array_unref(encoder->stacks);
    g_array_unref(encoder->last_starts);
    g_byte_array_unref(encoder->whole);
    g_free(encoder);
}

static const char *remember(ebs_code_encoder *encoder, const char *text)
{
    return g_string_chunk_insert(encoder->strings, text ? text : "");
}

static void put_function(ebs_code_encoder *encoder, ebs_function function, ebs_column *columns)
{
    ebs_put(&columns[EBS_COLUMN_FUNCTIONS], function.module);
    uint64_t *last = &g_array_index(encoder->last_starts, uint64_t, function.module);
    ebs_put_signed(&columns[EBS_COLUMN_FUNCTION_STARTS], (int64_t)(function.start - *last));
    *last = function.start;
    ebs_put_text(&columns[EBS_COLUMN_FUNCTION_NAMES], function.named ? function.name : "");
    bool needed_later =
        encoder->keeps_stacks ||
        g_array_index(encoder->modules, ebs_module, function.module).kind != EBS_MODULE_ELF;
    function.name = function.named && needed_later ? remember(encoder, function.name) : NULL;
    g_array_append_val(encoder->functions, function);
}

static void put_frame(ebs_code_encoder *encoder, ebs_frame frame, ebs_column *columns)
{
    put_reference(&columns[EBS_COLUMN_FRAME_FUNCTIONS], frame.function, &encoder->functions_used);
    ebs_put(&columns[EBS_COLUMN_FRAME_OFFSETS],
            frame.address - g_array_index(encoder->functions, ebs_function, frame.function).start);
    ebs_put(&columns[EBS_COLUMN_FRAME_LINES], frame.file ? (uint64_t)frame.line + 1 : 0);
    if (frame.file)
        ebs_put_text(&columns[EBS_COLUMN_FRAME_FILES], frame.file);
    ebs_put(&columns[EBS_COLUMN_FRAME_HAS_INLINED], frame.inlined != NULL);
    if (frame.inlined)
        ebs_put_text(&columns[EBS_COLUMN_FRAME_INLINED], frame.inlined);
    encoder->frame_count++;
    if (!encoder->keeps_stacks)
        return;
    if (frame.file)
        frame.file = g_string_chunk_insert_const(encoder->strings, frame.file);
    if (frame.inlined)
        frame.inlined = g_string_chunk_insert_const(encoder->strings, frame.inlined);
    g_array_append_val(encoder->frames, frame);
}

static void put_stack(ebs_code_encoder *encoder, ebs_stack_node node, ebs_column *columns)
{
    uint32_t distance = encoder->stack_count - node.parent;
    ebs_put(&columns[EBS_COLUMN_STACK_PARENTS],
            node.parent < EBS_ROOT_COUNT ? node.parent : EBS_ROOT_COUNT - 1 + distance);
    put_reference(&columns[EBS_COLUMN_STACK_FRAMES], node.frame, &encoder->frames_used);
    note_stack(encoder, ebs_code_is_whole(encoder, node.parent));
    if (encoder->keeps_stacks)
        g_array_append_val(encoder->stacks, node);
}

static void put_late_name(ebs_code_encoder *encoder, const ebs_late_name *late,
                          const ebs_id_shift *shift, ebs_column *columns)
{
    uint32_t frame = late->frame + shift->frames, function = late->function + shift->functions;
    if (!ebs_takes_renaming(late)) {
        ebs_put(&columns[EBS_COLUMN_LATE_NAMES], frame);
        ebs_put(&columns[EBS_COLUMN_LATE_NAMES], function);
    }
    if (!late->segments_back && encoder->keeps_stacks)
        g_array_index(encoder->frames, ebs_frame, frame).function = function;
}

void ebs_code_encode(ebs_code_encoder *encoder, const ebs_batch *batch, const ebs_id_shift *shift,
                     ebs_column *columns)
{
    EBS_EACH(const ebs_module, given, batch->modules) {
        ebs_module module = *given;
        ebs_put_module(&columns[EBS_COLUMN_MODULES], &module);
        module.path = remember(encoder, module.path);
        module.build_id = remember(encoder, module.build_id);
        g_array_append_val(encoder->modules, module);
    }
    g_array_set_size(encoder->last_starts, encoder->modules->len);
    EBS_EACH(const ebs_function, given, batch->functions) {
        ebs_function function = *given;
        function.module += shift->modules;
        put_function(encoder, function, columns);
    }
    EBS_EACH(const ebs_frame, given, batch->frames) {
        ebs_frame frame = *given;
        frame.function += shift->functions;
        put_frame(encoder, frame, columns);
    }
    ebs_column_trim(&columns[EBS_COLUMN_FRAME_LINES]);
    ebs_column_trim(&columns[EBS_COLUMN_FRAME_HAS_INLINED]);
    EBS_EACH(const ebs_late_name, late, batch->late_names)
        put_late_name(encoder, late, shift, columns);
    EBS_EACH(const ebs_stack_node, node, batch->stacks)
        put_stack(
            encoder,
            (ebs_stack_node){ebs_shift_stack(shift, node->parent), node->frame + shift->frames},
            columns);
}

/* Each get_* below adds an entry only after all of it has been read and checked. */

static void get_module(ebs_result *result, ebs_cursor *columns)
{
    uint32_t id = ebs_get_known_module(result, &columns[EBS_COLUMN_MODULES]);
    if (*columns->broken)
        return;
    g_array_append_val(result->file->modules, id);
    g_array_append_val(result->file->last_starts, ((uint64_t){0}));
}

static void add_function(ebs_result *result, uint32_t module_id, uint64_t start, const char *name)
{
    ebs_function function = {.module = module_id, .named = name[0], .start = start};
    g_autofree char *stand_in = NULL;
    if (!function.named) {
        const char *module = ebs_result_module(result, module_id)->name;
        if (start)
            name = stand_in = g_strdup_printf("%s+0x%" PRIx64, module, start);
        else
            name = stand_in = g_strdup_printf(module[0] == '[' ? "%s" : "[%s]", module);
    }
    function.name = ebs_file_text(result, name);
    g_array_append_val(result->functions, function);
}

static void get_function(ebs_result *result, ebs_cursor *columns)
{
    const GArray *modules = result->file->modules;
    uint64_t module = ebs_get_below(&columns[EBS_COLUMN_FUNCTIONS], modules->len);
    if (*columns->broken)
        return;
    uint64_t *start = &g_array_index(result->file->last_starts, uint64_t, module);
    if (result->format_version == 1)
        *start = ebs_get(&columns[EBS_COLUMN_FUNCTIONS]);
    else
        *start += (uint64_t)ebs_get_signed(&columns[EBS_COLUMN_FUNCTION_STARTS]);
    const char *name = ebs_get_text(&columns[EBS_COLUMN_FUNCTION_NAMES]);
    if (!*columns->broken)
        add_function(result, g_array_index(modules, uint32_t, module), *start, name);
}

static void get_frame(ebs_result *result, ebs_cursor *columns)
{
    ebs_frame frame = {.address = ebs_get(&columns[EBS_COLUMN_FRAME_OFFSETS])};
    frame.function = get_reference(&columns[EBS_COLUMN_FRAME_FUNCTIONS], result->functions->len,
                                   &result->file->functions_used);
    uint64_t line = ebs_get_trimmed(&columns[EBS_COLUMN_FRAME_LINES]);
    if (line) {
        frame.line = (uint32_t)(line - 1);
        frame.file = ebs_file_text(result, ebs_get_text(&columns[EBS_COLUMN_FRAME_FILES]));
    }
    if (ebs_get_trimmed(&columns[EBS_COLUMN_FRAME_HAS_INLINED]))
        frame.inlined = ebs_file_text(result, ebs_get_text(&columns[EBS_COLUMN_FRAME_INLINED]));
    if (*columns->broken)
        return;
    frame.address += ebs_result_function(result, frame.function)->start;
    g_array_append_val(result->frames, frame);
}

static void get_late_name(ebs_result *result, ebs_cursor *columns)
{
    uint64_t frame = ebs_get_below(&columns[EBS_COLUMN_LATE_NAMES], result->frames->len);
    uint64_t function = ebs_get_below(&columns[EBS_COLUMN_LATE_NAMES], result->functions->len);
    if (!*columns->broken)
        g_array_index(result->frames, ebs_frame, frame).function = (uint32_t)function;
}

/* These are most of a segment, so the tables grow once for all of them. */
static void get_stacks(ebs_result *result, ebs_cursor *columns)
{
    struct ebs_result_file *file = result->file;
    ebs_cursor *parents = &columns[EBS_COLUMN_STACK_PARENTS];
    uint32_t id = result->stacks->len;
    size_t most = id + (size_t)(parents->end - parents->next);
    if (most > INT32_MAX / sizeof(ebs_stack_node)) {
        ebs_cursor_fail(columns);
        return;
    }
    ebs_stack_node *nodes = (ebs_stack_node *)g_array_set_size(result->stacks, (guint)most)->data;
    uint16_t *depths = (uint16_t *)g_array_set_size(file->depths, (guint)most)->data;
    while (ebs_cursor_has_more(parents)) {
        uint32_t value = (uint32_t)ebs_get_below(parents, id);
        nodes[id].parent = value < EBS_ROOT_COUNT ? value : id - (value - (EBS_ROOT_COUNT - 1));
        nodes[id].frame = get_reference(&columns[EBS_COLUMN_STACK_FRAMES], result->frames->len,
                                        &file->frames_used);
        depths[id] = depths[nodes[id].parent] + 1;
        if (depths[id] > EBS_MAX_DEPTH)
            ebs_cursor_fail(columns);
        id += !*columns->broken;
    }
    g_array_set_size(result->stacks, id);
    g_array_set_size(file->depths, id);
}

bool ebs_code_decode(ebs_result *result, ebs_cursor *columns)
{
    static const struct {
        int column;
        void (*get)(ebs_result *result, ebs_cursor *columns);
    } tables[] = {
        {EBS_COLUMN_MODULES, get_module},        {EBS_COLUMN_FUNCTIONS, get_function},
        {EBS_COLUMN_FRAME_FUNCTIONS, get_frame}, {EBS_COLUMN_LATE_NAMES, get_late_name},
        {EBS_COLUMN_STACK_PARENTS, get_stacks},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        while (ebs_cursor_has_more(&columns[tables[i].column]))
            tables[i].get(result, columns);
    return !*columns->broken;
}

void ebs_code_rename(ebs_result *result, const ebs_renaming *renaming)
{
    if (renaming->frame >= result->frames->len) /* it was in tables that are damaged */
        return;
    ebs_frame *frame = &g_array_index(result->frames, ebs_frame, renaming->frame);
    add_function(result, ebs_result_function(result, frame->function)->module, renaming->start,
                 renaming->name);
    frame->function = result->functions->len - 1;
    frame->file = renaming->file;
    frame->line = renaming->line;
}

void ebs_code_forget(ebs_result *result)
{
    struct ebs_result_file *file = result->file;
    g_array_set_size(file->modules, 0);
    g_array_set_size(file->last_starts, 0);
    g_array_set_size(result->functions, 0);
    g_array_set_size(result->frames, 0);
    g_array_set_size(result->stacks, EBS_ROOT_COUNT);
    g_array_set_size(file->depths, EBS_ROOT_COUNT);
    for (int root = 0; root < EBS_ROOT_COUNT; root++) {
        g_array_index(result->stacks, ebs_stack_node, root) = (ebs_stack_node){EBS_NONE, EBS_NONE};
        g_array_index(file->depths, uint16_t, root) = 0;
    }
    file->frames_used = file->functions_used = 0;
}
