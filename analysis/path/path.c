#include "analysis/path/path.h"

enum {
    LONGEST_NUMBER = 10,
    MORE = 0x80 /* on every byte of a number but the one that is read last */
};

static const ebs_window no_more = {INT64_MAX, INT64_MAX};

ebs_path *ebs_path_new(uint32_t thread_count)
{
    ebs_path *path = g_new(ebs_path, 1);
    *path = (ebs_path){thread_count, g_new0(ebs_thread_path, thread_count + 1)};
    return path;
}

void ebs_path_free(ebs_path *path)
{
    for (uint32_t id = 0; id < path->thread_count; id++)
        g_clear_pointer(&path->threads[id].bytes, g_byte_array_unref);
    g_free(path->threads);
    g_free(path);
}

/* Numbers are read from the end of the bytes, the highest bits first. */
static size_t put_ticks(uint8_t *bytes, int64_t ns)
{
    uint64_t value = (uint64_t)ns / EBS_TICK;
    size_t size = 0;
    do {
        bytes[size] = (uint8_t)(value % MORE | (size ? MORE : 0));
        size++;
    } while (value /= MORE);
    return size;
}

static int64_t take_ticks(ebs_thread_path *own)
{
    int64_t value = 0;
    uint8_t byte;
    do {
        byte = own->bytes->data[--own->unread];
        value = value * MORE + byte % MORE;
    } while (byte & MORE);
    return value * EBS_TICK;
}

void ebs_path_prepend(ebs_path *path, uint32_t thread, int64_t start_ns, int64_t end_ns)
{
    ebs_thread_path *own = &path->threads[thread];
    ebs_window later = own->first;
    start_ns -= start_ns % EBS_TICK;
    end_ns -= end_ns % EBS_TICK;
    if (start_ns >= end_ns)
        return;
    own->first = (ebs_window){start_ns, end_ns};
    if (later.start_ns == later.end_ns)
        return;
    uint8_t bytes[2 * LONGEST_NUMBER];
    size_t size = put_ticks(bytes, later.end_ns - later.start_ns);
    size += put_ticks(bytes + size, later.start_ns - end_ns);
    if (!own->bytes)
        own->bytes = g_byte_array_new();
    g_byte_array_append(own->bytes, bytes, (guint)size);
}

void ebs_path_rewind(ebs_path *path)
{
    for (ebs_thread_path *own = path->threads; own < path->threads + path->thread_count; own++) {
        own->at_hand = own->first.start_ns < own->first.end_ns ? own->first : no_more;
        own->unread = own->bytes ? own->bytes->len : 0;
    }
}

void ebs_thread_path_advance(ebs_thread_path *own)
{
    if (!own->unread) {
        own->at_hand = no_more;
        return;
    }
    own->at_hand.start_ns = own->at_hand.end_ns + take_ticks(own);
    own->at_hand.end_ns = own->at_hand.start_ns + take_ticks(own);
}
