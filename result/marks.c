/* The marks chunk, and the chunk that repeats the begins of open regions as a segment opens. */
#include "base/each.h"
#include "result/records.h"

enum {
    KINDS,
    THREADS,
    NAMES, /* 0 for a new one, else its place among the chunk's plus 1 */
    TEXTS,
    STEPS_LOW,
    STEPS_HIGH
};

enum {
    UNSEEN = 0x80 /* in the byte of the kind */
};

/* A program may begin regions and never end them. Deeper ones are repeated without a name. */
enum {
    MOST_REMEMBERED = 256
};

typedef struct {
    GArray *begins; /* of ebs_mark, which own their names */
    uint32_t deeper;
} open_regions;

struct ebs_marks_encoder {
    GHashTable *threads; /* thread ID to open_regions */
};

static void clear_mark(void *data)
{
    g_free((char *)((ebs_mark *)data)->name);
}

static void free_regions(void *data)
{
    g_array_unref(((open_regions *)data)->begins);
    g_free(data);
}

ebs_marks_encoder *ebs_marks_encoder_new(void)
{
    ebs_marks_encoder *encoder = g_new(ebs_marks_encoder, 1);
    encoder->threads = g_hash_table_new_full(NULL, NULL, NULL, free_regions);
    return encoder;
}

void ebs_marks_encoder_free(ebs_marks_encoder *encoder)
{
    g_hash_table_unref(encoder->threads);
    g_free(encoder);
}

static void remember(ebs_marks_encoder *encoder, ebs_mark mark)
{
    open_regions *open = g_hash_table_lookup(encoder->threads, GUINT_TO_POINTER(mark.thread));
    if (mark.kind == EBS_MARK_END && open && open->deeper)
        open->deeper--;
    else if (mark.kind == EBS_MARK_END && open && open->begins->len)
        g_array_set_size(open->begins, open->begins->len - 1);
    if (mark.kind != EBS_MARK_BEGIN)
        return;
    if (!open) {
        open = g_new(open_regions, 1);
        *open = (open_regions){.begins = g_array_new(FALSE, FALSE, sizeof(ebs_mark))};
        g_array_set_clear_func(open->begins, clear_mark);
        g_hash_table_insert(encoder->threads, GUINT_TO_POINTER(mark.thread), open);
    }
    if (open->begins->len == MOST_REMEMBERED) {
        open->deeper++;
        return;
    }
    mark.name = g_strdup(mark.name);
    g_array_append_val(open->begins, mark);
}

/* Puts the marks in the columns, and returns the time that they span. */
static ebs_window put_marks(const GArray *marks, ebs_column *columns)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t ticks = 0, first = INT64_MAX / EBS_TICK, last = 0;
    EBS_EACH(const ebs_mark, mark, marks) {
        ebs_put_byte(&columns[KINDS], (uint8_t)(mark->kind | (mark->unseen ? UNSEEN : 0)));
        ebs_put_id(&columns[THREADS], mark->thread);
        const char *name = mark->name ? mark->name : "";
        unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(names, name));
        ebs_put(&columns[NAMES], known);
        if (!known) {
            ebs_put_text(&columns[TEXTS], name);
            g_hash_table_insert(names, (char *)name,
                                GUINT_TO_POINTER(g_hash_table_size(names) + 1));
        }
        int64_t now = MAX(mark->time_ns, 0) / EBS_TICK;
        ebs_put_step(&columns[STEPS_LOW], now - ticks);
        ticks = now;
        first = MIN(first, ticks);
        last = MAX(last, ticks);
    }
    return (ebs_window){first * EBS_TICK, last * EBS_TICK};
}

void ebs_marks_encode(ebs_marks_encoder *encoder, const GArray *marks, ebs_packer *packer)
{
    ebs_window times = put_marks(marks, packer->columns);
    ebs_packer_add_chunk(packer, EBS_CHUNK_MARKS, times.start_ns, times.end_ns);
    EBS_EACH(const ebs_mark, mark, marks)
        remember(encoder, *mark);
}

static gboolean has_none(void *thread G_GNUC_UNUSED, void *open, void *context G_GNUC_UNUSED)
{
    return !((open_regions *)open)->begins->len;
}

void ebs_marks_encode_open(ebs_marks_encoder *encoder, int64_t time_ns, ebs_packer *packer)
{
    g_hash_table_foreach_remove(encoder->threads, has_none, NULL);
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(ebs_mark));
    EBS_EACH_VALUE(const open_regions, open, encoder->threads) {
        g_array_append_vals(marks, open->begins->data, open->begins->len);
        ebs_mark unnamed = g_array_index(marks, ebs_mark, marks->len - 1);
        unnamed.name = NULL;
        for (uint32_t i = 0; i < MIN(open->deeper, MOST_REMEMBERED); i++)
            g_array_append_val(marks, unnamed);
    }
    if (!marks->len)
        return;
    put_marks(marks, packer->columns);
    ebs_packer_add_chunk(packer, EBS_CHUNK_OPEN_REGIONS, time_ns, time_ns);
}

bool ebs_marks_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_cursor *columns,
                      GArray *marks)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_array_set_size(marks, 0);
    int64_t ticks = 0;
    while (ebs_cursor_has_more(&columns[KINDS]) && marks->len <= EBS_BATCH_LIMIT) {
        uint8_t kind = ebs_get_byte(&columns[KINDS]);
        uint32_t thread = ebs_get_id(&columns[THREADS], EBS_OTHER_NAMESPACE);
        uint64_t name = ebs_get_below(&columns[NAMES], names->len + 1);
        if (!name) {
            g_ptr_array_add(names, (char *)ebs_file_text(result, ebs_get_text(&columns[TEXTS])));
            name = names->len;
        }
        ebs_get_step(&columns[STEPS_LOW], &ticks, chunk->last_ns / EBS_TICK);
        ebs_mark mark = {ticks * EBS_TICK, ebs_file_thread(result, thread), kind & ~UNSEEN,
                         names->pdata[name - 1], kind & UNSEEN};
        /* Left out: a newer ebs's kinds, and threads that ended in a segment that was dropped. */
        if (mark.kind <= EBS_MARK_INSTANT && (mark.thread != EBS_NONE || thread == EBS_NONE))
            g_array_append_val(marks, mark);
    }
    return !*columns->broken && marks->len <= EBS_BATCH_LIMIT;
}
