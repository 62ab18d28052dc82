#include "analysis/profile/labels.h"

#include <string.h>

struct ebs_labels {
    GPtrArray *by_id;
    GHashTable *ids;
    GStringChunk *texts;
    GHashTable *known_texts;
};

int ebs_label_compare(const ebs_label *a, const ebs_label *b)
{
    for (int i = 0; i < EBS_LABEL_NUMBERS; i++)
        if (a->number[i] != b->number[i])
            return a->number[i] < b->number[i] ? -1 : 1;
    for (int i = 0; i < EBS_LABEL_TEXTS; i++) {
        int order = a->text[i] == b->text[i] ? 0 : g_strcmp0(a->text[i], b->text[i]);
        if (order)
            return order;
    }
    return 0;
}

/* A word at a time, since C++ names run to hundreds of bytes. */
static guint hash_text(const void *key)
{
    const char *text = key;
    uint64_t hash = 0;
    size_t left = strlen(text);
    for (uint64_t word; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (guint)(hash >> 32) + g_str_hash(text);
}

static guint hash_label(const void *key)
{
    const ebs_label *label = key;
    guint hash = 0;
    for (int i = 0; i < EBS_LABEL_TEXTS; i++)
        hash = hash * 1000003 + (label->text[i] ? hash_text(label->text[i]) : 0);
    for (int i = 0; i < EBS_LABEL_NUMBERS; i++)
        hash = hash * 1000003 + (guint)label->number[i];
    return hash;
}

static gboolean same_label(const void *a, const void *b)
{
    return ebs_label_compare(a, b) == 0;
}

ebs_labels *ebs_labels_new(void)
{
    ebs_labels *labels = g_new(ebs_labels, 1);
    labels->by_id = g_ptr_array_new_with_free_func(g_free);
    labels->ids = g_hash_table_new(hash_label, same_label);
    labels->texts = g_string_chunk_new(1 << 14);
    labels->known_texts = g_hash_table_new(hash_text, g_str_equal);
    return labels;
}

void ebs_labels_free(ebs_labels *labels)
{
    if (!labels)
        return;
    g_hash_table_unref(labels->ids);
    g_ptr_array_unref(labels->by_id);
    g_hash_table_unref(labels->known_texts);
    g_string_chunk_free(labels->texts);
    g_free(labels);
}

static const char *keep(ebs_labels *labels, const char *text)
{
    char *kept = g_hash_table_lookup(labels->known_texts, text);
    if (!kept)
        g_hash_table_add(labels->known_texts, kept = g_string_chunk_insert(labels->texts, text));
    return kept;
}

uint32_t ebs_labels_intern(ebs_labels *labels, const ebs_label *label)
{
    void *id;
    if (g_hash_table_lookup_extended(labels->ids, label, NULL, &id))
        return GPOINTER_TO_UINT(id);
    ebs_label *copy = g_memdup2(label, sizeof *label);
    for (int i = 0; i < EBS_LABEL_TEXTS; i++)
        if (copy->text[i])
            copy->text[i] = keep(labels, copy->text[i]);
    g_hash_table_insert(labels->ids, copy, GUINT_TO_POINTER(labels->by_id->len));
    g_ptr_array_add(labels->by_id, copy);
    return labels->by_id->len - 1;
}

const ebs_label *ebs_labels_get(const ebs_labels *labels, uint32_t id)
{
    return labels->by_id->pdata[id];
}

uint32_t ebs_labels_count(const ebs_labels *labels)
{
    return labels->by_id->len;
}
