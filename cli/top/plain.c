#include "cli/top/plain.h"

#include <errno.h>
#include <math.h>

#include "analysis/profile/metrics.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/new_file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/top/rows.h"
#include "cli/top/save.h"

typedef struct {
    const ebs_top_settings *settings;
    FILE *out;
    ebs_table *records; /* CSV and JSON are one table, from the first snapshot on */
    ebs_top_news news;  /* the last snapshot */
    char *mismatch;     /* why no snapshot has matched the filters yet */
    bool has_matched;
    bool has_sort_column;
    bool has_heading; /* for this snapshot */
} printer;

static ebs_top_query first_query(const ebs_top_settings *settings)
{
    return (ebs_top_query){.key = settings->key, .event = settings->event};
}

static guint sort(printer *self, ebs_top_rows *rows)
{
    guint column = ebs_top_find_column(rows, self->settings->sort);
    self->has_sort_column |=
        g_strcmp0(ebs_top_column_at(rows, column)->title, self->settings->sort) == 0;
    ebs_top_rows_sort(rows, column, false);
    uint64_t limit = self->settings->limit;
    bool of_cpus = g_strcmp0(ebs_top_column_at(rows, column)->name, "cpu") == 0;
    return limit && !of_cpus ? (guint)MIN(rows->rows->len, limit) : rows->rows->len;
}

static void print_for_people(printer *self, ebs_top_rows *rows)
{
    guint count = sort(self, rows);
    ebs_table *table = ebs_table_new(self->out, EBS_FORMAT_TABLE);
    EBS_EACH(const ebs_top_column, column, rows->columns)
        if (column->title)
            ebs_table_column(table, column->title,
                             column->is_text ? EBS_ALIGN_FIT : EBS_ALIGN_RIGHT);
    for (guint i = 0; i < count; i++)
        for (guint k = 0; k < rows->columns->len; k++)
            if (ebs_top_column_at(rows, k)->title)
                ebs_table_text(table, ((ebs_top_row *)rows->rows->pdata[i])->cells[k].text);
    ebs_table_finish(table);
    fputc('\n', self->out);
}

static void start_records(printer *self, const ebs_top_rows *rows)
{
    self->records = ebs_table_new(self->out, self->settings->reading->format);
    ebs_table_column(self->records, "time_s", EBS_ALIGN_RIGHT);
    ebs_table_column(self->records, "window_s", EBS_ALIGN_RIGHT);
    EBS_EACH(const ebs_top_column, column, rows->columns)
        if (column->name)
            ebs_table_column(self->records, column->name, EBS_ALIGN_RIGHT);
    ebs_table_column(self->records, "lost", EBS_ALIGN_RIGHT);
}

static void print_for_programs(printer *self, const ebs_top_figures *figures, ebs_top_rows *rows)
{
    if (!self->records)
        start_records(self, rows);
    for (guint i = 0, count = sort(self, rows); i < count; i++) {
        const ebs_top_cell *cell = ((ebs_top_row *)rows->rows->pdata[i])->cells;
        ebs_table_seconds(self->records, figures->end_ns);
        ebs_table_seconds(self->records, figures->profile->quality.elapsed_ns);
        EBS_EACH(const ebs_top_column, column, rows->columns) {
            if (column->name && column->is_text)
                ebs_table_text(self->records, cell->text);
            else if (column->name)
                ebs_table_real(self->records, cell->value, column->decimals);
            cell++;
        }
        ebs_table_integer(self->records, (int64_t)figures->losses.records);
    }
    ebs_table_flush(self->records);
}

static ebs_error *print_series(printer *self, const ebs_top_figures *figures, uint32_t series,
                               bool names_event)
{
    g_autoptr(ebs_top_rows) rows = NULL;
    EBS_TRY(ebs_top_rows_new(figures, series, &rows));
    if (self->settings->reading->format != EBS_FORMAT_TABLE) {
        print_for_programs(self, figures, rows);
        return NULL;
    }
    g_autofree char *window = ebs_top_describe_window(figures);
    g_autofree char *losses = ebs_top_describe_losses(figures, self->news.lost);
    g_autofree char *event = ebs_top_describe_event(figures, series);
    if (!self->has_heading)
        ebs_print_line(self->out, "%s; %s", window, losses);
    self->has_heading = true;
    if (names_event && figures->query.key)
        ebs_print_line(self->out, "%s", event);
    print_for_people(self, rows);
    return NULL;
}

static ebs_error *print_key(printer *self, const ebs_key *key, bool every_event, bool names_event)
{
    g_autoptr(ebs_top_figures) figures = NULL;
    ebs_top_query query = {.key = key, .event = self->settings->event};
    EBS_TRY(ebs_top_figures_new(self->settings, self->news.snapshot, &query, &figures));
    if (figures->is_off)
        return NULL;
    g_free(self->mismatch);
    self->mismatch = g_strdup(figures->mismatch);
    if (figures->mismatch)
        return NULL;
    self->has_matched = true;
    const ebs_profile *profile = figures->profile;
    uint32_t first = ebs_top_series(figures);
    EBS_TRY(print_series(self, figures, first, names_event));
    for (uint32_t series = 0; every_event && key && series < profile->events->len; series++)
        if (series != first && profile->whole[series].self &&
            !ebs_profile_only_feeds_metrics(profile, series))
            EBS_TRY(print_series(self, figures, series, true));
    return NULL;
}

static ebs_error *print_snapshot(printer *self)
{
    const ebs_top_settings *settings = self->settings;
    self->has_heading = false;
    if (settings->has_key || settings->reading->format != EBS_FORMAT_TABLE)
        return print_key(self, settings->key, !settings->has_event, true);
    if (settings->sampled > 1)
        EBS_TRY(print_key(self, NULL, false, false));
    EBS_TRY(print_key(self, settings->key, false, true));
    if (settings->key->bit != EBS_BY_THREAD)
        EBS_TRY(print_key(self, ebs_top_key(EBS_BY_THREAD), false, false));
    return print_key(self, ebs_top_key(EBS_BY_CPU), false, false);
}

static ebs_error *print_all(printer *self, ebs_top_link *link)
{
    for (ebs_top_link_ask(link, 0);;) {
        ebs_top_news news = ebs_top_link_receive(link);
        if (news.kind == EBS_TOP_QUIT || news.kind == EBS_TOP_TARGET_ENDED)
            return NULL;
        if (news.kind != EBS_TOP_SNAPSHOT)
            continue;
        ebs_close(&self->news.snapshot);
        self->news = news;
        EBS_TRY(print_snapshot(self));
        if (fflush(self->out) != 0 && errno == EPIPE) /* as after `| head` */
            return NULL;
        EBS_TRY(ebs_stream_check(self->out, "the output"));
        ebs_top_link_ask(link, 0);
    }
}

ebs_error *ebs_top_print(const ebs_top_settings *settings, ebs_top_link *link, FILE *out,
                         ebs_notices *notices)
{
    printer self = {.settings = settings, .out = out, .news.snapshot = -1};
    ebs_error *error = print_all(&self, link);
    if (!self.records && settings->reading->format == EBS_FORMAT_JSON)
        fputs("[]\n", out);
    ebs_table_finish(self.records);
    fflush(out);
    ebs_autoclose int snapshot = self.news.snapshot;
    g_autofree char *mismatch = self.mismatch;
    if (!error && mismatch && !self.has_matched)
        error = ebs_error_usage("%s", mismatch);
    if (!error && settings->sort && self.has_matched && !self.has_sort_column)
        ebs_notice(notices, "no table had a column '%s' to sort by", settings->sort);
    if (!error && settings->output && snapshot >= 0) {
        ebs_top_query query = first_query(settings);
        error = ebs_top_save(settings, snapshot, &query, notices);
    }
    return error;
}
