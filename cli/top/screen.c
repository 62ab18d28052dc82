#include "cli/top/screen.h"

#include <curses.h>
#include <poll.h>
#include <wctype.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "cli/top/draw.h"
#include "cli/top/save.h"

enum {
    MOST_TABS = 7,
    ESCAPE = 27,
    DELETE = 127,
    CONTROL_L = 12,
    CONTROL_U = 21,
    FUNCTION_KEY = 1 << 24, /* sets ncurses's codes apart from characters */
    LOOK_AGAIN_MS = 250,    /* nothing announces that a background job has the terminal again */
    REST_PER_WORK = 4,
};

/* A query, and how its rows are listed. Texts are interned, to outlive the snapshot. */
typedef struct {
    ebs_top_query query;
    const char *sort; /* a column's title, or NULL */
    bool reversed;
    const char *filter;
    const char *left_at; /* the identity of the row that was opened */
} page;

typedef struct {
    const ebs_top_settings *settings;
    ebs_top_link *link;
    ebs_terminal *terminal;
    ebs_notices *notices;
    const ebs_key *tabs[MOST_TABS];
    size_t tab_count;

    ebs_top_news shown;  /* a snapshot */
    ebs_top_news latest; /* one that came during a pause */
    ebs_top_figures *figures;
    ebs_top_rows *rows;
    char *obstacle;
    GPtrArray *listed;

    page page;
    GArray *history; /* of page */
    char *selected;  /* the identity of the cursor's row; NULL keeps it on the first */
    guint cursor;
    guint first_row;
    int room;
    char *message;
    bool editing;
    bool help;
    bool paused;
    bool ended;
    bool suspended;
    bool quitting;
} screen;

static void replace(char **text, char *owned)
{
    g_free(*text);
    *text = owned;
}

static void list_rows(screen *self)
{
    g_ptr_array_set_size(self->listed, 0);
    if (!self->rows)
        return;
    ebs_top_rows_sort(self->rows, ebs_top_find_column(self->rows, self->page.sort),
                      self->page.reversed);
    for (guint i = 0; i < self->rows->rows->len; i++)
        if (ebs_top_row_matches(self->rows, self->rows->rows->pdata[i], self->page.filter))
            g_ptr_array_add(self->listed, self->rows->rows->pdata[i]);
    self->cursor = self->selected ? MIN(self->cursor, MAX(self->listed->len, 1) - 1) : 0;
    /* In a tree, several rows can have one identity, so the nearest is taken. */
    int was = (int)self->cursor, nearest = G_MAXINT;
    for (int i = 0; self->selected && i < (int)self->listed->len; i++)
        if (abs(i - was) < nearest &&
            g_str_equal(((ebs_top_row *)self->listed->pdata[i])->identity, self->selected)) {
            nearest = abs(i - was);
            self->cursor = (guint)i;
        }
}

static void forget_figures(screen *self)
{
    g_ptr_array_set_size(self->listed, 0);
    g_clear_pointer(&self->rows, ebs_top_rows_free);
    g_clear_pointer(&self->figures, ebs_top_figures_free);
}

static ebs_error *make_rows(screen *self)
{
    g_autoptr(ebs_top_figures) figures = NULL;
    EBS_TRY(ebs_top_figures_new(self->settings, self->shown.snapshot, &self->page.query, &figures));
    if (figures->mismatch)
        return ebs_error_usage("%s", figures->mismatch);
    EBS_TRY(ebs_top_rows_new(figures, ebs_top_series(figures), &self->rows));
    self->figures = g_steal_pointer(&figures);
    return NULL;
}

/* What one query cannot answer, another may, so an error takes the place of the rows. */
static void analyse(screen *self)
{
    forget_figures(self);
    if (self->shown.snapshot < 0)
        return;
    g_autoptr(ebs_error) error = make_rows(self);
    if (error)
        replace(&self->obstacle, g_strdup(error->message));
    list_rows(self);
}

static void show_snapshot(screen *self, ebs_top_news news)
{
    int64_t started_ns = ebs_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    forget_figures(self);
    ebs_close(&self->shown.snapshot);
    self->shown = news;
    analyse(self);
    ebs_top_link_ask(self->link,
                     REST_PER_WORK * (ebs_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - started_ns));
}

static void go_to_first_row(screen *self)
{
    replace(&self->selected, NULL);
    list_rows(self);
}

static void turn_to(screen *self, page next)
{
    const char **texts[] = {&next.query.event, &next.query.function, &next.query.thread,
                            &next.query.pid,   &next.query.cpu,      &next.query.region};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_intern_string(*texts[i]);
    self->page = next;
    self->page.left_at = NULL;
    replace(&self->selected, g_strdup(next.left_at));
    analyse(self);
}

static void open_row(screen *self)
{
    if (!self->listed->len)
        return;
    ebs_top_query next = ((ebs_top_row *)self->listed->pdata[self->cursor])->opens;
    if (next.key == self->page.query.key && !g_strcmp0(next.function, self->page.query.function))
        return;
    self->page.left_at = g_intern_string(self->selected);
    g_array_append_val(self->history, self->page);
    turn_to(self, (page){next, .filter = ""});
}

static void set_filter(screen *self, const char *text)
{
    self->page.filter = g_intern_string(text);
    go_to_first_row(self);
}

static void go_back(screen *self)
{
    if (*self->page.filter) {
        set_filter(self, "");
    } else if (self->history->len) {
        turn_to(self, g_array_index(self->history, page, self->history->len - 1));
        g_array_set_size(self->history, self->history->len - 1);
    }
}

/* A thread, process or CPU that was opened stays chosen. */
static void choose_tab(screen *self, size_t tab)
{
    ebs_top_query next = self->page.query;
    next.key = self->tabs[tab];
    next.function = NULL;
    turn_to(self, (page){next, .filter = ""});
}

static size_t find_tab(const screen *self, const ebs_key *key)
{
    size_t tab = 0;
    while (tab < self->tab_count && self->tabs[tab] != key)
        tab++;
    return tab;
}

static void choose_next_event(screen *self)
{
    const GPtrArray *measures = self->settings->measures;
    guint index = 0;
    g_ptr_array_find_with_equal_func((GPtrArray *)measures, self->page.query.event, g_str_equal,
                                     &index);
    page next = self->page;
    next.query.event = measures->pdata[(index + 1) % measures->len];
    if (measures->len == 1)
        self->message = g_strdup("there is one event; --events and --switch-stacks give more");
    turn_to(self, next);
}

static void choose_sort(screen *self, int step)
{
    if (!self->rows)
        return;
    guint count = self->rows->columns->len,
          column = ebs_top_find_column(self->rows, self->page.sort);
    do
        column = (column + count + (guint)step) % count;
    while (!ebs_top_column_at(self->rows, column)->title);
    self->page.sort = g_intern_string(ebs_top_column_at(self->rows, column)->title);
    self->page.reversed = step ? false : !self->page.reversed;
    go_to_first_row(self);
}

static void move_cursor(screen *self, int64_t step)
{
    if (!self->listed->len)
        return;
    self->cursor = (guint)CLAMP(self->cursor + step, 0, (int64_t)self->listed->len - 1);
    const ebs_top_row *row = self->listed->pdata[self->cursor];
    replace(&self->selected, self->cursor ? g_strdup(row->identity) : NULL);
}

static void toggle_pause(screen *self)
{
    self->paused = !self->paused;
    if (self->paused || self->latest.snapshot < 0)
        return;
    /* Unless it is the last, the snapshot that waited is out of date. */
    if (self->ended) {
        show_snapshot(self, self->latest);
    } else {
        close(self->latest.snapshot);
        ebs_top_link_ask(self->link, 0);
    }
    self->latest.snapshot = -1;
}

static void save(screen *self)
{
    g_autoptr(ebs_error) error =
        self->shown.snapshot < 0
            ? ebs_error_failed("there is nothing to save yet")
            : ebs_top_save(self->settings, self->shown.snapshot, &self->page.query, self->notices);
    self->message = g_strdup(error ? error->message : self->notices->pdata[self->notices->len - 1]);
}

static bool is_backspace(int key)
{
    return key == (FUNCTION_KEY | KEY_BACKSPACE) || key == DELETE || key == '\b';
}

static bool is_enter(int key)
{
    return key == (FUNCTION_KEY | KEY_ENTER) || key == '\r' || key == '\n';
}

static void edit_filter(screen *self, int key)
{
    g_autoptr(GString) text = g_string_new(self->page.filter);
    if (key == ESCAPE || key == CONTROL_U)
        g_string_truncate(text, 0);
    else if (is_backspace(key) && text->len)
        g_string_truncate(text, (gsize)(g_utf8_prev_char(text->str + text->len) - text->str));
    else if (key < FUNCTION_KEY && iswprint((wint_t)key))
        g_string_append_unichar(text, (gunichar)key);
    self->editing = key != ESCAPE && !is_enter(key);
    set_filter(self, text->str);
}

static int64_t cursor_step(const screen *self, int key)
{
    switch (key) {
    case FUNCTION_KEY | KEY_UP:
    case 'k':
        return -1;
    case FUNCTION_KEY | KEY_DOWN:
    case 'j':
        return 1;
    case FUNCTION_KEY | KEY_PPAGE:
        return -self->room;
    case FUNCTION_KEY | KEY_NPAGE:
        return self->room;
    case FUNCTION_KEY | KEY_HOME:
        return -G_MAXINT;
    case FUNCTION_KEY | KEY_END:
        return G_MAXINT;
    default:
        return 0;
    }
}

static void take_key(screen *self, int key)
{
    replace(&self->message, NULL);
    size_t tab = find_tab(self, self->page.query.key);
    if (self->help)
        self->help = false;
    else if (self->editing)
        edit_filter(self, key);
    else if (cursor_step(self, key))
        move_cursor(self, cursor_step(self, key));
    else if (is_enter(key) || key == (FUNCTION_KEY | KEY_RIGHT))
        open_row(self);
    else if (key == ESCAPE || key == (FUNCTION_KEY | KEY_LEFT) || is_backspace(key))
        go_back(self);
    else if (key >= '1' && key < '1' + (int)self->tab_count)
        choose_tab(self, (size_t)(key - '1'));
    else if (key == '\t' || key == (FUNCTION_KEY | KEY_BTAB))
        choose_tab(self, (tab + (key == '\t' ? 1 : self->tab_count - 1)) % self->tab_count);
    else if (key == 's' || key == '>' || key == '<' || key == 'r')
        choose_sort(self, key == 'r' ? 0 : key == '<' ? -1 : 1);
    else if (key == 'e')
        choose_next_event(self);
    else if (key == 'p' || key == ' ')
        toggle_pause(self);
    else if (key == 'w')
        save(self);
    else if (key == '/')
        self->editing = true;
    else if (key == '?' || key == 'h')
        self->help = true;
    else if (key == CONTROL_L)
        clearok(curscr, TRUE);
    else if (key == 'q')
        self->quitting = true;
}

static void take_keys(screen *self)
{
    wint_t key;
    for (int kind; !self->quitting && (kind = get_wch(&key)) != ERR;)
        if (kind != KEY_CODE_YES || key != KEY_RESIZE)
            take_key(self, (int)key | (kind == KEY_CODE_YES ? FUNCTION_KEY : 0));
}

static void take_news(screen *self)
{
    ebs_top_news news = ebs_top_link_receive(self->link);
    switch (news.kind) {
    case EBS_TOP_SNAPSHOT:
        if (self->paused) {
            ebs_close(&self->latest.snapshot);
            self->latest = news;
        } else {
            show_snapshot(self, news);
        }
        break;
    case EBS_TOP_SUSPENDING:
        ebs_terminal_leave(self->terminal);
        self->suspended = true;
        ebs_top_link_allow_suspension(self->link);
        break;
    case EBS_TOP_CONTINUED: /* after SIGSTOP, the shell has had the terminal without warning */
        if (!self->suspended && ebs_terminal_enter(self->terminal))
            ebs_terminal_leave(self->terminal);
        self->suspended = false;
        break;
    case EBS_TOP_TARGET_ENDED:
        self->ended = true;
        break;
    case EBS_TOP_QUIT:
        self->quitting = true;
        break;
    case EBS_TOP_RESIZED:
        break;
    }
}

static void draw(screen *self)
{
    ebs_top_picture picture = {
        .query = &self->page.query,
        .tabs = self->tabs,
        .tab_count = self->tab_count,
        .figures = self->figures,
        .rows = self->rows,
        .obstacle = self->obstacle ?: "collecting the first samples",
        .lost = self->shown.lost,
        .listed = self->listed,
        .cursor = self->cursor,
        .sort_column = self->rows ? ebs_top_find_column(self->rows, self->page.sort) : 0,
        .reversed = self->page.reversed,
        .filter = self->page.filter,
        .editing = self->editing,
        .state = self->paused  ? " paused "
                 : self->ended ? " the target has ended "
                               : NULL,
        .message = self->message,
        .help = self->help,
    };
    self->room = ebs_top_draw(&picture, &self->first_row);
}

static void serve(screen *self)
{
    bool visible = !self->suspended && ebs_terminal_enter(self->terminal);
    if (visible)
        draw(self);
    struct pollfd awaited[] = {
        {.fd = ebs_top_link_fd(self->link), .events = POLLIN},
        {.fd = visible ? ebs_terminal_keyboard(self->terminal) : -1, .events = POLLIN}};
    while (poll(awaited, G_N_ELEMENTS(awaited), LOOK_AGAIN_MS) <= 0 && visible)
        ebs_terminal_trim_log(self->terminal);
    ebs_terminal_trim_log(self->terminal);
    if (awaited[0].revents)
        take_news(self);
    else if (awaited[1].revents & (POLLHUP | POLLERR))
        self->quitting = true;
    else if (awaited[1].revents)
        take_keys(self);
}

static void list_tabs(screen *self)
{
    static const ebs_key_bit usual[] = {EBS_BY_FUNCTION, EBS_BY_THREAD, EBS_BY_CPU, EBS_BY_PROCESS,
                                        EBS_BY_MODULE};
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        self->tabs[self->tab_count++] = ebs_top_key(usual[i]);
    self->tabs[self->tab_count++] = NULL;
    if (find_tab(self, self->settings->key) == self->tab_count)
        self->tabs[self->tab_count++] = self->settings->key;
}

void ebs_top_show(const ebs_top_settings *settings, ebs_top_link *link, ebs_terminal *terminal,
                  ebs_notices *notices)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    g_autoptr(GArray) history = g_array_new(FALSE, FALSE, sizeof(page));
    screen self = {
        settings,
        link,
        terminal,
        notices,
        .shown.snapshot = -1,
        .latest.snapshot = -1,
        .listed = listed,
        .page = {{settings->key, .event = settings->event}, settings->sort, .filter = ""},
        .history = history};
    list_tabs(&self);
    for (ebs_top_link_ask(link, 0); !self.quitting;)
        serve(&self);
    ebs_terminal_leave(terminal);
    forget_figures(&self);
    ebs_close(&self.shown.snapshot);
    ebs_close(&self.latest.snapshot);
    g_free(self.obstacle);
    g_free(self.selected);
    g_free(self.message);
}
