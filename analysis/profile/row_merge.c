/* Reads stored runs of rows back, in the order of a report. */
#include "analysis/profile/row_store.h"
#include "base/each.h"

enum {
    BUFFER_SIZE = 4096 /* for each run of a flat list */
};

typedef struct {
    ebs_row_key key; /* of `row` */
    ebs_row *row;
    uint64_t offset; /* of the first row that is not in the buffer */
    size_t unread;
    size_t buffered; /* after `row` */
    void *buffer;
} cursor;

static void free_cursor(void *data)
{
    g_free(((cursor *)data)->buffer);
    g_free(data);
}

static int compare_cursors(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return ebs_row_key_compare(a, b);
}

/* There must be a next row. */
static ebs_error *advance(ebs_rows *rows, cursor *at)
{
    if (at->buffered) {
        at->row = ebs_row_at(rows, at->row, 1);
    } else {
        at->buffered = MIN(at->unread, BUFFER_SIZE / rows->row_size + 1);
        size_t size = at->buffered * rows->row_size;
        at->row = at->buffer = at->buffer ? at->buffer : g_malloc(size);
        EBS_TRY(ebs_spool_read(rows->spool, at->offset, at->buffer, size));
        at->offset += size;
        at->unread -= at->buffered;
    }
    at->buffered--;
    at->key = (ebs_row_key){.place = at->row->place, .group = at->row->group};
    ebs_row_weigh(rows, at->row->sums, at->row->node, &at->key);
    return NULL;
}

static ebs_error *visit_flat(ebs_rows *rows, ebs_row_visitor visit, void *context)
{
    g_autoptr(GSequence) cursors = g_sequence_new(free_cursor);
    EBS_EACH(const ebs_row_run, run, rows->runs) {
        cursor *at = g_memdup2(&(cursor){.offset = run->offset, .unread = run->count}, sizeof *at);
        g_sequence_append(cursors, at);
        EBS_TRY(advance(rows, at));
    }
    g_sequence_sort(cursors, compare_cursors, NULL);
    for (size_t left = ebs_rows_count(rows); left > 0; left--) {
        GSequenceIter *first = g_sequence_get_begin_iter(cursors);
        cursor *at = g_sequence_get(first);
        bool has_more;
        do { /* a row, and its inlined parts */
            visit(context, at->row);
            has_more = at->buffered || at->unread;
            EBS_TRY(has_more ? advance(rows, at) : NULL);
        } while (has_more && at->row->depth);
        if (has_more) {
            g_sequence_sort_changed(first, compare_cursors, NULL);
        } else {
            g_sequence_remove(first);
        }
    }
    return NULL;
}

/* Drops the rows that the limit leaves out, and returns the number of the rest. Of the rows that
 * have just the share of the cut, the first `*ties` stay. */
static size_t cut_tree(const ebs_rows *rows, void *tree, size_t count, size_t *ties)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const ebs_row *row = ebs_row_at(rows, tree, i);
        ebs_row_key key;
        ebs_row_weigh(rows, row->sums, row->node, &key);
        if (key.share < rows->cut_pct || (key.share == rows->cut_pct && !*ties))
            continue;
        *ties -= key.share == rows->cut_pct;
        memmove(ebs_row_at(rows, tree, kept++), row, rows->row_size);
    }
    return kept;
}

static void mark_siblings(const ebs_rows *rows, void *tree, size_t count)
{
    g_autoptr(GArray) followed = g_array_new(FALSE, TRUE, sizeof(bool)); /* by depth */
    for (size_t i = count; i--;) {
        ebs_row *row = ebs_row_at(rows, tree, i);
        g_array_set_size(followed, row->depth + 1);
        row->first = !i || ebs_row_at(rows, tree, i - 1)->depth < row->depth;
        row->last = !g_array_index(followed, bool, row->depth);
        g_array_index(followed, bool, row->depth) = true;
    }
}

static ebs_error *visit_trees(ebs_rows *rows, ebs_row_visitor visit, void *context)
{
    size_t ties = 0;
    EBS_EACH(const double, share, rows->shares)
        ties += *share == rows->cut_pct;
    EBS_EACH(const ebs_row_run, run, rows->runs) {
        size_t count = run->count;
        g_autofree void *tree = g_malloc_n(count, rows->row_size);
        EBS_TRY(ebs_spool_read(rows->spool, run->offset, tree, count * rows->row_size));
        if (rows->stored > ebs_rows_count(rows))
            count = cut_tree(rows, tree, count, &ties);
        mark_siblings(rows, tree, count);
        for (size_t i = 0; i < count; i++)
            visit(context, ebs_row_at(rows, tree, i));
    }
    return NULL;
}

ebs_error *ebs_rows_visit(ebs_rows *rows, ebs_row_visitor visit, void *context)
{
    return (rows->profile->query.shape == EBS_FLAT ? visit_flat : visit_trees)(rows, visit,
                                                                               context);
}
