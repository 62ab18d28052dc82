#include "cli/print/aligned.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PAGE_ROWS = 5000,
    USUAL_TERMINAL_WIDTH = 80,
    GAP = 2,
    WIDEST_CELL = 120,  /* off a terminal */
    NARROWEST_CUT = 24, /* a name that is cut further says nothing */
};

typedef struct {
    char *name;
    ebs_alignment alignment;
    size_t width; /* the widest cell so far, so that later pages line up with earlier ones */
    size_t limit;
} column;

typedef struct {
    const char *text;
    size_t width;
} cell;

struct ebs_aligned {
    FILE *out;
    size_t terminal_width; /* 0 off a terminal */
    GArray *columns;
    GArray *cells;
    GStringChunk *texts;
    bool started;
};

static size_t character_width(const char *character)
{
    gunichar c = g_utf8_get_char(character);
    return g_unichar_iszerowidth(c) ? 0 : 1 + (size_t)g_unichar_iswide(c);
}

size_t ebs_text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

int ebs_terminal_width(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    const char *stated = getenv("COLUMNS");
    long width = stated ? strtol(stated, NULL, 10) : 0;
    return width > 0 && width <= G_MAXUSHORT ? (int)width : USUAL_TERMINAL_WIDTH;
}

/* Keeps both ends, which is where a qualified name or a path says the most. */
static char *shorten(const char *text, size_t limit)
{
    size_t room = limit - strlen("...");
    const char *head_end = text, *tail = text + strlen(text);
    for (size_t tail_room = room / 3; room - character_width(head_end) >= tail_room;
         head_end = g_utf8_next_char(head_end))
        room -= character_width(head_end);
    for (; character_width(g_utf8_prev_char(tail)) <= room; tail = g_utf8_prev_char(tail))
        room -= character_width(g_utf8_prev_char(tail));
    return g_strdup_printf("%.*s...%s", (int)(head_end - text), text, tail);
}

ebs_aligned *ebs_aligned_new(FILE *out)
{
    ebs_aligned *aligned = g_new0(ebs_aligned, 1);
    aligned->out = out;
    if (isatty(fileno(out)))
        aligned->terminal_width = (size_t)ebs_terminal_width(fileno(out));
    aligned->columns = g_array_new(FALSE, FALSE, sizeof(column));
    aligned->cells = g_array_new(FALSE, FALSE, sizeof(cell));
    aligned->texts = g_string_chunk_new(1 << 16);
    return aligned;
}

void ebs_aligned_column(ebs_aligned *aligned, const char *name, ebs_alignment alignment)
{
    column added = {.name = g_strdup(name), .alignment = alignment, .width = ebs_text_width(name)};
    g_array_append_val(aligned->columns, added);
}

static bool may_shorten(const ebs_aligned *aligned, guint index)
{
    ebs_alignment alignment = g_array_index(aligned->columns, column, index).alignment;
    return alignment == EBS_ALIGN_FIT ||
           (alignment == EBS_ALIGN_LEFT && index + 1 < aligned->columns->len);
}

/* Sets each column's limit for texts of at most `widest` cells, and returns the table's width. */
static size_t limit_columns(ebs_aligned *aligned, size_t widest)
{
    size_t total = 0;
    for (guint i = 0; i < aligned->columns->len; i++) {
        column *each = &g_array_index(aligned->columns, column, i);
        each->limit = may_shorten(aligned, i) ? MIN(each->width, widest) : each->width;
        bool may_wrap = each->alignment == EBS_ALIGN_LEFT && !may_shorten(aligned, i);
        total += (may_wrap ? MIN(each->width, widest) : each->limit) + (i ? GAP : 0);
    }
    return total;
}

static void fit_columns(ebs_aligned *aligned)
{
    size_t widest = MAX(aligned->terminal_width, WIDEST_CELL);
    while (limit_columns(aligned, widest) > aligned->terminal_width && aligned->terminal_width &&
           widest > NARROWEST_CUT)
        widest--;
}

/* Cuts the page's cells to their columns' limits. */
static void shorten_cells(ebs_aligned *aligned)
{
    for (guint i = 0; i < aligned->cells->len; i++) {
        cell *each = &g_array_index(aligned->cells, cell, i);
        size_t limit = g_array_index(aligned->columns, column, i % aligned->columns->len).limit;
        if (each->width > limit) {
            g_autofree char *shortened = shorten(each->text, limit);
            *each =
                (cell){g_string_chunk_insert(aligned->texts, shortened), ebs_text_width(shortened)};
        }
    }
}

static void write_cells(ebs_aligned *aligned)
{
    g_autoptr(GString) page = g_string_new(NULL);
    size_t spaces = 0;
    for (guint i = 0, index = 0; i < aligned->cells->len; i++) {
        const cell *each = &g_array_index(aligned->cells, cell, i);
        const column *own = &g_array_index(aligned->columns, column, index);
        size_t padding = own->limit - each->width;
        size_t before = own->alignment == EBS_ALIGN_RIGHT ? padding : 0;
        spaces += before;
        if (*each->text) {
            g_string_set_size(page, page->len + spaces);
            memset(page->str + page->len - spaces, ' ', spaces);
            g_string_append(page, each->text);
            spaces = 0;
        }
        spaces += padding - before + GAP;
        if (++index == aligned->columns->len) {
            g_string_append_c(page, '\n');
            index = spaces = 0;
        }
    }
    fwrite(page->str, 1, page->len, aligned->out);
}

static void prepend_header(ebs_aligned *aligned)
{
    for (guint i = aligned->columns->len; i--;) {
        const char *name = g_array_index(aligned->columns, column, i).name;
        g_array_prepend_val(aligned->cells, ((cell){name, ebs_text_width(name)}));
    }
}

static void print_page(ebs_aligned *aligned)
{
    if (!aligned->started)
        prepend_header(aligned);
    fit_columns(aligned);
    shorten_cells(aligned);
    write_cells(aligned);
    g_array_set_size(aligned->cells, 0);
    g_string_chunk_clear(aligned->texts);
    aligned->started = true;
}

void ebs_aligned_cell(ebs_aligned *aligned, const char *text, size_t width)
{
    guint count = aligned->columns->len;
    column *own = &g_array_index(aligned->columns, column, aligned->cells->len % count);
    own->width = MAX(own->width, width);
    cell added = {g_string_chunk_insert(aligned->texts, text), width};
    g_array_append_val(aligned->cells, added);
    if (aligned->cells->len == PAGE_ROWS * count)
        print_page(aligned);
}

void ebs_aligned_finish(ebs_aligned *aligned)
{
    print_page(aligned);
    for (guint i = 0; i < aligned->columns->len; i++)
        g_free(g_array_index(aligned->columns, column, i).name);
    g_array_unref(aligned->columns);
    g_array_unref(aligned->cells);
    g_string_chunk_free(aligned->texts);
    g_free(aligned);
}
