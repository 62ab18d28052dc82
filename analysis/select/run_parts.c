#include "analysis/select/run_parts.h"

#include <errno.h>

#include "analysis/select/result_files.h"
#include "base/search.h"
#include "result/reader.h"

enum {
    MOST_HELD = 32 /* of one run */
};

typedef struct {
    char *path;
    uint32_t number;
} part;

struct ebs_run_parts {
    uint32_t run;
    char *folder;
    GArray *all; /* of part; by number after ebs_run_parts_peek */
    uint32_t setup_checksum;

    /* The last part, while ebs is writing it. It is opened first, since ebs soon moves on. */
    ebs_input *last;
    ebs_part_outline last_outline;
};

static void clear_part(void *data)
{
    g_free(((part *)data)->path);
}

ebs_run_parts *ebs_run_parts_new(uint32_t run)
{
    ebs_run_parts *parts = g_new0(ebs_run_parts, 1);
    parts->run = run;
    parts->all = g_array_new(FALSE, FALSE, sizeof(part));
    g_array_set_clear_func(parts->all, clear_part);
    return parts;
}

void ebs_run_parts_free(ebs_run_parts *parts)
{
    if (!parts)
        return;
    g_array_unref(parts->all);
    ebs_input_unref(parts->last);
    g_free(parts->folder);
    g_free(parts);
}

void ebs_run_parts_add(ebs_run_parts *parts, const char *path, uint32_t number)
{
    g_array_append_val(parts->all, ((part){g_strdup(path), number}));
}

void ebs_run_parts_set_folder(ebs_run_parts *parts, const char *folder)
{
    g_free(parts->folder);
    parts->folder = g_strdup(folder);
}

static const part *part_at(const ebs_run_parts *parts, size_t index)
{
    return &g_array_index(parts->all, part, index);
}

static int by_number(const void *a, const void *b)
{
    uint32_t first = ((const part *)a)->number, second = ((const part *)b)->number;
    return (first > second) - (first < second);
}

static void put_in_order(ebs_run_parts *parts)
{
    g_array_sort(parts->all, by_number);
    for (guint i = parts->all->len; i-- > 1;)
        if (part_at(parts, i)->number == part_at(parts, i - 1)->number)
            g_array_remove_index(parts->all, i);
}

static ebs_error *open_part(ebs_run_parts *parts, size_t index, ebs_input **input,
                            ebs_part_outline *outline)
{
    if (!parts->last || index + 1 < parts->all->len)
        return ebs_part_open(part_at(parts, index)->path, input, outline);
    *input = ebs_input_ref(parts->last);
    *outline = parts->last_outline;
    return NULL;
}

/* A part that has gone since the folder was listed was merely too old. */
static void leave_out(ebs_error *error, ebs_notices *warnings)
{
    if (error->errnum != ENOENT)
        ebs_notice(warnings, "a file is left out: %s", error->message);
    ebs_error_free(error);
}

ebs_error *ebs_run_parts_peek(ebs_run_parts *parts, ebs_notices *warnings, ebs_setup **setup,
                              int64_t *begins_ns)
{
    put_in_order(parts);
    ebs_error_free(ebs_part_open(part_at(parts, parts->all->len - 1)->path, &parts->last,
                                 &parts->last_outline));
    /* A thousand ranks that have ended would hold a descriptor each. */
    if (parts->last && !ebs_input_is_being_written(parts->last))
        g_clear_pointer(&parts->last, ebs_input_unref);
    for (;; g_array_remove_index(parts->all, 0)) {
        g_autoptr(ebs_input) input = NULL;
        ebs_part_outline outline = {0};
        ebs_error *error = open_part(parts, 0, &input, &outline)
                               ?: ebs_result_peek(part_at(parts, 0)->path, setup, begins_ns);
        parts->setup_checksum = outline.setup_checksum;
        if (!error || parts->all->len == 1)
            return error;
        leave_out(error, warnings);
    }
}

int64_t ebs_run_parts_end(ebs_run_parts *parts)
{
    for (guint i = parts->all->len; i-- > 0;) {
        g_autoptr(ebs_input) input = NULL;
        g_autoptr(ebs_result) result = NULL;
        ebs_part_outline outline;
        g_autoptr(ebs_error) error =
            open_part(parts, i, &input, &outline) ?: ebs_result_open_input("", input, &result);
        if (!error)
            return MAX(result->totals.time_ns, result->sampling_end_ns);
    }
    return 0;
}

/* One that cannot be read counts as the next that can. */
static bool begins_by(ebs_run_parts *parts, size_t index, int64_t time_ns)
{
    for (; index < parts->all->len; index++) {
        g_autoptr(ebs_input) input = NULL;
        ebs_part_outline outline;
        g_autoptr(ebs_error) error = open_part(parts, index, &input, &outline);
        if (!error)
            return outline.begins_ns <= time_ns;
    }
    return false;
}

static size_t count_begun(ebs_run_parts *parts, int64_t time_ns)
{
    return EBS_COUNT_LEADING(i, parts->all->len, begins_by(parts, i, time_ns));
}

typedef struct {
    ebs_input *input;
    const part *first, *last;
    bool can_go_on;
} series;

static void end_series(const ebs_run_parts *parts, series *open, bool is_only,
                       ebs_series_visitor visit, void *context)
{
    g_autoptr(ebs_input) input = g_steal_pointer(&open->input);
    if (!input)
        return;
    g_autofree char *folder = g_path_get_dirname(open->first->path);
    g_autofree char *name =
        is_only && parts->folder ? g_strdup(parts->folder)
        : open->first == open->last
            ? g_strdup(open->first->path)
            : ebs_parts_pattern(folder, parts->run, open->first->number, open->last->number);
    visit(context, name, input);
}

void ebs_run_parts_join(ebs_run_parts *parts, ebs_window range, unsigned *descriptors,
                        ebs_notices *warnings, ebs_series_visitor visit, void *context)
{
    size_t count = parts->all->len;
    size_t first = range.start_ns > 0 ? MAX(count_begun(parts, range.start_ns), 2) - 2 : 0;
    size_t end =
        range.end_ns < INT64_MAX ? MIN(count_begun(parts, range.end_ns) + 1, count) : count;
    series open = {0};
    bool is_only = true;
    for (size_t i = first; i < end; i++) {
        const part *next = part_at(parts, i);
        g_autoptr(ebs_input) input = NULL;
        ebs_part_outline outline;
        ebs_error *error = open_part(parts, i, &input, &outline);
        if (!error && outline.setup_checksum != parts->setup_checksum)
            error = ebs_error_failed("%s is damaged, or is of another run", next->path);
        if (error) {
            leave_out(error, warnings);
            continue;
        }
        if (open.input && open.can_go_on && next->number == open.last->number + 1) {
            ebs_input_append(open.input, input, outline.first_segment);
        } else {
            if (open.input)
                ebs_notice(warnings,
                           "the recording has a hole before %s, so what follows is read as "
                           "another result",
                           next->path);
            is_only &= !open.input;
            end_series(parts, &open, false, visit, context);
            open = (series){.input = ebs_input_ref(input), .first = next};
        }
        open.last = next;
        open.can_go_on = outline.is_whole;
        if (parts->last && *descriptors && i - first < MOST_HELD)
            --*descriptors;
        else
            ebs_input_release_last(open.input);
    }
    end_series(parts, &open, is_only, visit, context);
}
