#include "engine/recorder/kept_lines.h"

#include <string.h>

enum {
    MOST_PLACES = 64,
    LONGEST_INLINED_TEXT = 2048 /* bounds a batch, however long C++ names are */
};

void ebs_kept_lines_begin(ebs_code_file *file)
{
    if (file->debug_fd >= 0)
        ebs_error_free(ebs_elf_open(file->debug_fd, file->path, &file->naming.debug_file));
    ebs_elf *debug_file = file->naming.debug_file;
    file->naming.symbols = debug_file ? ebs_symbols_of_pair(file->naming.elf, debug_file)
                                      : ebs_symbols_of_elf(file->naming.elf, NULL);
    file->naming.lines = ebs_lines_new(debug_file ?: file->naming.elf, NULL);
}

static void append_field(GString *text, const char *field)
{
    size_t start = text->len;
    g_string_append(text, field ?: "");
    g_strdelimit(text->str + start, "\t\n", ' ');
    g_string_append_c(text, '\t');
}

void ebs_kept_lines_add(const ebs_code_file *file, ebs_batch *batch, ebs_frame *frame)
{
    frame->inlined = "";
    if (!file->naming.lines)
        return;
    ebs_source_place places[MOST_PLACES];
    size_t count = ebs_lines_find(file->naming.lines, frame->address, true, places, MOST_PLACES);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i + 1 < count; i++) {
        /* The outer functions give way to the one that holds them all. */
        bool is_last = text->len + strlen(places[i].function) > LONGEST_INLINED_TEXT;
        const ebs_source_place *call = &places[is_last ? count - 1 : i + 1];
        append_field(text, places[i].function);
        append_field(text, call->file);
        g_string_append_printf(text, "%u\n", call->line);
        if (is_last)
            break;
    }
    frame->inlined = g_string_chunk_insert_const(batch->strings, text->str);
    frame->file =
        places[0].file ? g_string_chunk_insert_const(batch->strings, places[0].file) : NULL;
    frame->line = places[0].line;
}
