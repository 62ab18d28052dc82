#include "export/perf/writer.h"

#include <string.h>

void ebs_perf_add_padded(ebs_perf_writer *writer, const char *text, size_t longest,
                         size_t alignment)
{
    static const char zeros[EBS_PERF_TEXT_ALIGNMENT];
    size_t length = strnlen(text, longest);
    ebs_perf_add(writer, text, length);
    ebs_perf_add(writer, zeros, alignment - length % alignment);
}

void ebs_perf_flush(ebs_perf_writer *writer)
{
    if (writer->bytes->len)
        fwrite(writer->bytes->data, 1, writer->bytes->len, writer->out);
    g_byte_array_set_size(writer->bytes, 0);
}

void ebs_perf_begin_record(ebs_perf_writer *writer, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    ebs_perf_add(writer, &header, sizeof header);
}

void ebs_perf_end_record(ebs_perf_writer *writer, const ebs_perf_origin *origin)
{
    if (origin) {
        ebs_perf_add32(writer, (uint32_t)origin->pid);
        ebs_perf_add32(writer, (uint32_t)origin->tid);
        ebs_perf_add64(writer, origin->time);
        ebs_perf_add64(writer, origin->id);
        ebs_perf_add64(writer, (uint32_t)origin->cpu);
    }
    uint16_t size = (uint16_t)writer->bytes->len;
    memcpy(writer->bytes->data + offsetof(struct perf_event_header, size), &size, sizeof size);
    ebs_perf_flush(writer);
}
