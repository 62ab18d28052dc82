#include "cli/top/draw.h"

#include <curses.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

#include "base/each.h"
#include "base/figures.h"
#include "base/text.h"
#include "cli/print/aligned.h"

enum {
    GAP = 2,
    WIDEST_INNER_TEXT = 24,
    NARROWEST_NAME = 12,
    NARROWEST_METER = 19,
    WIDEST_METER = 40,
    SCREEN_LINES_PER_METER_LINE = 6,
};

static const char *const key_help[] = {
    "1, 2, ..., Tab   choose what the rows are",
    "Up, Down, j, k   move; also Page Up, Page Down, Home and End",
    "Enter, Right     open a function's callers, or the functions of a thread or CPU",
    "Esc, Left        go back, or drop the filter",
    "s, <, >          sort by the next or previous column; r reverses the order",
    "/                only rows whose names hold a text",
    "e                the next event",
    "p, Space         pause; recording goes on, and all other keys work",
    "w                write what is shown as a result",
    "q                quit",
};

/* Any bytes, as at most `room` cells from column `x`. Returns the column after them. */
static int put(int y, int x, int room, const char *text)
{
    g_autofree char *printable = ebs_text_printable(text);
    int end = MIN(x + room, COLS);
    bool is_cut = x + (int)ebs_text_width(printable) > end;
    if (x >= end || move(y, x) == ERR)
        return x;
    for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
        wchar_t character = (wchar_t)g_utf8_get_char(at);
        if (wcwidth(character) < 0) /* the locale lacks it */
            character = L'?';
        if (x + wcwidth(character) > end - is_cut)
            break;
        addnwstr(&character, 1);
        x += wcwidth(character);
    }
    if (is_cut)
        addch('~');
    return x + is_cut;
}

static int put_as(attr_t look, int y, int x, const char *text)
{
    attr_on(look, NULL);
    x = put(y, x, COLS, text);
    attr_off(look, NULL);
    return x;
}

/* Breaks at spaces. Returns the next line. */
static int put_wrapped(int y, int indent, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int x = 0;
    for (char **word = words; *word && y < LINES - 1; word++) {
        if (x > indent && x + (int)strlen(*word) > COLS) {
            x = indent;
            y++;
        }
        x = put(y, x, COLS, *word) + 1;
    }
    return y + 1;
}

static int draw_heading(const ebs_top_picture *picture)
{
    const ebs_top_figures *figures = picture->figures;
    int x = put_as(A_BOLD, 0, 0, "ebs top") + GAP;
    if (picture->state)
        x = put_as(A_REVERSE, 0, x, picture->state) + GAP;
    if (!figures)
        return 2;
    g_autofree char *window = ebs_top_describe_window(figures);
    put(0, x, COLS, window);

    /* The losses come first in line for room, since a probe's name can fill the line. */
    g_autofree char *losses = ebs_top_describe_losses(figures, picture->lost);
    g_autofree char *event = ebs_top_describe_event(figures, ebs_top_series(figures));
    x = put(1, 0, COLS - (int)strlen(losses) - GAP, event);
    x = x ? put(1, x, COLS, "; ") : 0;
    x = put_as(ebs_losses_any(&figures->losses) ? A_REVERSE : A_NORMAL, 1, x, losses);
    guint count = 0;
    for (guint i = 0; i < figures->doubts->len; i++)
        count += !ebs_notice_is_routine(figures->doubts->pdata[i]);
    g_autofree char *notices = g_strdup_printf("; %u notice%s under ?", count, ebs_plural(count));
    if (count)
        put(1, x, COLS, notices);
    return 2;
}

static void draw_meter(int y, int x, int width, const ebs_timeline_row *cpu)
{
    g_autofree char *name = g_strdup_printf("%3d[", cpu->series->group.cpu);
    g_autofree char *figure =
        isnan(cpu->average_pct) ? g_strdup("   ?]") : g_strdup_printf("%3.0f%%]", cpu->average_pct);
    int room = width - (int)(strlen(name) + strlen(figure));
    x = put(y, x, COLS, name);
    if (cpu->average_pct > 0 && room > 0)
        mvhline(y, x, '|', (int)lround(room * cpu->average_pct / 100));
    put(y, x + MAX(room, 0), COLS, figure);
}

/* Where there is no room for a meter for each CPU, each has a digit: its tenths. */
static int draw_digits(const GArray *cpus, int y, int most_lines)
{
    int start = put(y, 0, COLS, "CPUs "), per_line = MAX(COLS - start, 1);
    int count = MIN((int)cpus->len, per_line * most_lines);
    for (int i = 0; i < count; i++) {
        double pct = g_array_index(cpus, ebs_timeline_row, i).average_pct;
        mvaddch(y + i / per_line, start + i % per_line,
                isnan(pct) ? '?' : (chtype) ".123456789#"[lround(pct / 10)]);
    }
    return y + (count + per_line - 1) / per_line;
}

static int draw_cpus(const GArray *cpus, int y)
{
    int count = (int)cpus->len, most_lines = LINES / SCREEN_LINES_PER_METER_LINE;
    int per_line = CLAMP(COLS / NARROWEST_METER, 1, MAX(count, 1));
    int line_count = (count + per_line - 1) / per_line, width = MIN(COLS / per_line, WIDEST_METER);
    if (line_count > most_lines)
        return most_lines ? draw_digits(cpus, y, most_lines) : y;
    for (int i = 0; i < count; i++)
        draw_meter(y + i / per_line, i % per_line * width, width - 1,
                   &g_array_index(cpus, ebs_timeline_row, i));
    return y + line_count;
}

static void describe(GString *text, const char *what, const char *value)
{
    if (value)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", what, value);
}

static int draw_tabs(const ebs_top_picture *picture, int y)
{
    const ebs_top_query *query = picture->query;
    int x = 0;
    for (size_t i = 0; i < picture->tab_count; i++) {
        const ebs_key *key = picture->tabs[i];
        g_autofree char *name = g_strdup_printf(" %zu %s ", i + 1, key ? key->name : "event");
        x = put_as(key == query->key ? A_REVERSE : A_NORMAL, y, x, name);
    }
    g_autoptr(GString) scope = g_string_new(NULL);
    describe(scope, "process", query->pid);
    describe(scope, "thread", query->thread);
    describe(scope, "CPU", query->cpu);
    describe(scope, "region", query->region);
    describe(scope, "names with", *picture->filter && !picture->editing ? picture->filter : NULL);
    describe(scope, "callers and callees of", query->function);
    if (scope->len)
        put_as(A_BOLD, ++y, 0, scope->str);
    return y + 1;
}

static int cell_width(const char *text)
{
    g_autofree char *printable = ebs_text_printable(text ?: "");
    return (int)ebs_text_width(printable);
}

static int total_width(const int *widths, guint count)
{
    int sum = 0;
    for (guint i = 0; i < count; i++)
        sum += widths[i] ? widths[i] + GAP : 0;
    return sum;
}

/* By column: 0 for one that is left out. A last text has what is left of the line, and to leave it
 * enough, the columns before it go, from the right and the minor ones first. */
static int *lay_out(const ebs_top_picture *picture, guint first_row, guint end_row)
{
    const ebs_top_rows *rows = picture->rows;
    int *widths = g_new0(int, rows->columns->len);
    guint last = 0;
    for (guint k = 0; k < rows->columns->len; k++) {
        const ebs_top_column *column = ebs_top_column_at(rows, k);
        if (!column->title)
            continue;
        last = k;
        widths[k] = MAX(cell_width(column->title) + 1, column->rises ? 0 : (int)strlen("100.0%"));
        for (guint i = first_row; i < end_row; i++) {
            const ebs_top_row *row = picture->listed->pdata[i];
            widths[k] = MAX(widths[k], MIN(cell_width(row->cells[k].text), WIDEST_INNER_TEXT));
        }
    }
    if (!ebs_top_column_at(rows, last)->is_text)
        return widths;
    for (guint k = last; k-- > 0 && total_width(widths, last) + widths[last] > COLS;)
        if (k != picture->sort_column && ebs_top_column_at(rows, k)->is_minor)
            widths[k] = 0;
    for (guint k = last; k-- > 0 && total_width(widths, last) + NARROWEST_NAME > COLS;)
        if (k != picture->sort_column)
            widths[k] = 0;
    widths[last] = COLS;
    return widths;
}

static void draw_cells(const ebs_top_rows *rows, const int *widths, int y, const char **texts)
{
    int x = 0;
    for (guint k = 0; k < rows->columns->len; k++) {
        if (!widths[k])
            continue;
        int slack = ebs_top_column_at(rows, k)->is_text ? 0 : widths[k] - cell_width(texts[k]);
        put(y, x + MAX(slack, 0), widths[k], texts[k] ?: "");
        x += widths[k] + GAP;
    }
}

static void draw_titles(const ebs_top_picture *picture, const int *widths, int y)
{
    const ebs_top_rows *rows = picture->rows;
    g_autofree const char **texts = g_new(const char *, rows->columns->len);
    for (guint k = 0; k < rows->columns->len; k++)
        texts[k] = ebs_top_column_at(rows, k)->title;
    const ebs_top_column *sorted = ebs_top_column_at(rows, picture->sort_column);
    static const char *const marks[2][2] = {{"v", "^"}, {"▼", "▲"}};
    g_autofree char *marked = g_strconcat(
        sorted->title, marks[g_get_charset(NULL)][sorted->rises != picture->reversed], NULL);
    if (!rows->is_tree)
        texts[picture->sort_column] = marked;
    draw_cells(rows, widths, y, texts);
    mvchgat(y, 0, -1, A_BOLD | A_UNDERLINE, 0, NULL);
}

static int draw_rows(const ebs_top_picture *picture, int y, guint *first_row)
{
    const ebs_top_rows *rows = picture->rows;
    guint room = (guint)MAX(LINES - y - 2, 1), count = picture->listed->len;
    *first_row = MIN(*first_row, MIN(picture->cursor, count - MIN(count, room)));
    if (picture->cursor >= *first_row + room)
        *first_row = picture->cursor - room + 1;
    guint end_row = MIN(*first_row + room, count);
    g_autofree int *widths = lay_out(picture, *first_row, end_row);
    draw_titles(picture, widths, y++);
    if (!count)
        put(y, 0, COLS, *picture->filter ? "no row has that text" : "nothing in this window");
    g_autofree const char **texts = g_new(const char *, rows->columns->len);
    for (guint i = *first_row; i < end_row; i++, y++) {
        for (guint k = 0; k < rows->columns->len; k++)
            texts[k] = ((const ebs_top_row *)picture->listed->pdata[i])->cells[k].text;
        draw_cells(rows, widths, y, texts);
        if (i == picture->cursor)
            mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
    }
    return (int)room;
}

static void draw_help(const ebs_top_picture *picture, int y)
{
    for (size_t i = 0; i < G_N_ELEMENTS(key_help); i++)
        put(y++, 0, COLS, key_help[i]);
    y++;
    for (guint i = 0; picture->figures && i < picture->figures->doubts->len; i++) {
        g_autofree char *line = g_strconcat("notice: ", picture->figures->doubts->pdata[i], NULL);
        y = put_wrapped(y, GAP, line);
    }
}

static void draw_last_line(const ebs_top_picture *picture)
{
    int y = LINES - 1;
    move(y, 0);
    clrtoeol();
    if (picture->editing)
        put_as(A_REVERSE, y, put(y, put(y, 0, COLS, "filter: "), COLS, picture->filter), " ");
    else if (picture->message)
        put_as(A_BOLD, y, 0, picture->message);
    else
        put(y, 0, COLS,
            picture->help
                ? "any key goes back"
                : "q quit  ? help  Enter open  Esc back  s sort  / filter  p pause  w save");
}

int ebs_top_draw(const ebs_top_picture *picture, guint *first_row)
{
    erase();
    int y = draw_heading(picture), room = 1;
    if (picture->help) {
        draw_help(picture, y + 1);
    } else {
        y = draw_tabs(picture, picture->figures ? draw_cpus(picture->figures->cpus, y) : y);
        if (picture->rows)
            room = draw_rows(picture, y, first_row);
        else
            put_wrapped(y + 1, 0, picture->obstacle);
    }
    draw_last_line(picture);
    refresh();
    return room;
}
