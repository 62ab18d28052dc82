#include "export/perf/header.h"

#include <limits.h>
#include <string.h>

enum {
    ATTR_SIZE = 128, /* perf 6.1 refuses a larger one */
    ATTR_ENTRY_SIZE = ATTR_SIZE + sizeof(ebs_perf_section),
    LONGEST_TEXT = 1 << 16,
    /* The higher kinds of branch sampling add fields to a sample that a result does not keep. */
    PLAIN_BRANCH_KINDS = (PERF_SAMPLE_BRANCH_TYPE_SAVE << 1) - 1,
};

typedef union {
    struct perf_event_attr attr;
    uint8_t bytes[ATTR_SIZE];
} padded_attr;

uint64_t ebs_perf_data_offset(const ebs_perf_contents *contents)
{
    return sizeof(ebs_perf_header) + contents->events->len * (sizeof(uint64_t) + ATTR_ENTRY_SIZE);
}

/* Readers take an event's name from a feature, so one whose encoding is not known can pass as a raw
 * event. So must a tracepoint, which perf would refuse without the kernel's description of it. */
static struct perf_event_attr recorded_attr(const ebs_recorded_event *event)
{
    struct perf_event_attr attr = {.type = event->is_clock ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW};
    size_t size = 0;
    const void *recorded = event->attr ? g_bytes_get_data(event->attr, &size) : NULL;
    if (size)
        memcpy(&attr, recorded, MIN(size, sizeof attr));
    if (attr.type == PERF_TYPE_TRACEPOINT)
        attr.type = PERF_TYPE_RAW;
    return attr;
}

static void add_attr(ebs_perf_writer *writer, const ebs_perf_contents *contents, guint index)
{
    const ebs_recorded_event *event = contents->events->pdata[index];
    struct perf_event_attr recorded = recorded_attr(event);
    padded_attr padded = {.bytes = {0}};
    padded.attr = (struct perf_event_attr){
        .type = recorded.type,
        .size = ATTR_SIZE,
        .config = recorded.config,
        .config1 = recorded.config1,
        .config2 = recorded.config2,
        .freq = 1, /* each sample has its own period */
        .sample_freq = (uint64_t)MAX(contents->setup->rate, 1),
        .sample_type = contents->sample_type,
        .exclude_user = !event->user,
        .exclude_kernel = !event->kernel,
        .precise_ip = (unsigned)CLAMP(event->precise, 0, 3),
        .mmap = index == 0,
        .mmap2 = index == 0,
        .comm = index == 0,
        .sample_id_all = 1,
    };
    if (contents->sample_type & PERF_SAMPLE_BRANCH_STACK)
        padded.attr.branch_sample_type =
            recorded.branch_sample_type & PLAIN_BRANCH_KINDS ?: PERF_SAMPLE_BRANCH_ANY;
    ebs_perf_add(writer, padded.bytes, ATTR_SIZE);
}

static void add_text(ebs_perf_writer *writer, const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    ebs_perf_add32(writer, (length / EBS_PERF_TEXT_ALIGNMENT + 1) * EBS_PERF_TEXT_ALIGNMENT);
    ebs_perf_add_padded(writer, text ?: "", length, EBS_PERF_TEXT_ALIGNMENT);
}

static void write_build_id(ebs_perf_writer *writer, const char *path, const char *digits)
{
    bool in_kernel = path[0] == '[' && !g_str_equal(path, "[vdso]");
    uint8_t id[EBS_PERF_BUILD_ID_SIZE + 4] = {0};
    size_t size = MIN(strlen(digits) / 2, EBS_PERF_BUILD_ID_SIZE);
    for (size_t i = 0; i < size; i++)
        id[i] = (uint8_t)(g_ascii_xdigit_value(digits[2 * i]) * 16 +
                          g_ascii_xdigit_value(digits[2 * i + 1]));
    id[EBS_PERF_BUILD_ID_SIZE] = (uint8_t)size;
    ebs_perf_begin_record(writer, 0,
                          EBS_PERF_MISC_BUILD_ID_SIZE |
                              (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    ebs_perf_add32(writer, (uint32_t)EBS_PERF_HOST_PID);
    ebs_perf_add(writer, id, sizeof id);
    ebs_perf_add_padded(writer, path, PATH_MAX - 1, EBS_PERF_TEXT_ALIGNMENT);
    ebs_perf_end_record(writer, NULL);
}

static void write_build_ids(ebs_perf_writer *writer, GHashTable *build_ids)
{
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(build_ids), (GCompareFunc)strcmp);
    for (const GList *path = paths; path; path = path->next) {
        const char *digits = g_hash_table_lookup(build_ids, path->data);
        if (*digits)
            write_build_id(writer, path->data, digits);
    }
}

static void add_event_names(ebs_perf_writer *writer, const ebs_perf_contents *contents)
{
    ebs_perf_add32(writer, contents->events->len);
    ebs_perf_add32(writer, ATTR_SIZE);
    for (guint i = 0; i < contents->events->len; i++) {
        add_attr(writer, contents, i);
        ebs_perf_add32(writer, 1);
        add_text(writer, ((const ebs_recorded_event *)contents->events->pdata[i])->name);
        ebs_perf_add64(writer, i + 1);
    }
}

static void write_feature(ebs_perf_writer *writer, const ebs_perf_contents *contents,
                          ebs_perf_feature feature)
{
    const ebs_setup *setup = contents->setup;
    const char *version = "ebs " EBS_VERSION;
    const char *texts[] = {
        [EBS_PERF_FEATURE_HOSTNAME] = setup->host,
        [EBS_PERF_FEATURE_OSRELEASE] = setup->kernel,
        [EBS_PERF_FEATURE_VERSION] = version,
        [EBS_PERF_FEATURE_ARCH] = setup->architecture,
        [EBS_PERF_FEATURE_CPUDESC] = setup->processor,
        [EBS_PERF_FEATURE_CPUID] = setup->cpu_id,
    };
    switch (feature) {
    case EBS_PERF_FEATURE_BUILD_ID:
        write_build_ids(writer, contents->build_ids);
        break;
    case EBS_PERF_FEATURE_NRCPUS:
        ebs_perf_add32(writer, (uint32_t)contents->cpu_count);
        ebs_perf_add32(writer, (uint32_t)contents->cpu_count);
        break;
    case EBS_PERF_FEATURE_CMDLINE:
        ebs_perf_add32(writer, 1);
        add_text(writer, setup->target);
        break;
    case EBS_PERF_FEATURE_EVENT_DESC:
        add_event_names(writer, contents);
        break;
    case EBS_PERF_FEATURE_BRANCH_STACK:
        break;
    default:
        add_text(writer, texts[feature]);
    }
    ebs_perf_flush(writer);
}

static uint64_t position(const ebs_perf_writer *writer)
{
    return (uint64_t)ftello(writer->out);
}

static void write_features(ebs_perf_writer *writer, const ebs_perf_contents *contents,
                           uint64_t features)
{
    uint64_t table = position(writer);
    ebs_perf_section sections[64];
    size_t count = 0;
    fseeko(writer->out, (off_t)(__builtin_popcountll(features) * sizeof *sections), SEEK_CUR);
    for (; features; features &= features - 1) {
        uint64_t start = position(writer);
        write_feature(writer, contents, __builtin_ctzll(features));
        sections[count++] = (ebs_perf_section){start, position(writer) - start};
    }
    fseeko(writer->out, (off_t)table, SEEK_SET);
    fwrite(sections, sizeof *sections, count, writer->out);
}

void ebs_perf_finish(ebs_perf_writer *writer, const ebs_perf_contents *contents)
{
    uint64_t features = 1 << EBS_PERF_FEATURE_BUILD_ID | 1 << EBS_PERF_FEATURE_HOSTNAME |
                        1 << EBS_PERF_FEATURE_OSRELEASE | 1 << EBS_PERF_FEATURE_VERSION |
                        1 << EBS_PERF_FEATURE_ARCH | 1 << EBS_PERF_FEATURE_NRCPUS |
                        1 << EBS_PERF_FEATURE_CPUDESC | 1 << EBS_PERF_FEATURE_CPUID |
                        1 << EBS_PERF_FEATURE_CMDLINE | 1 << EBS_PERF_FEATURE_EVENT_DESC;
    if (contents->sample_type & PERF_SAMPLE_BRANCH_STACK)
        features |= 1 << EBS_PERF_FEATURE_BRANCH_STACK;
    uint64_t count = contents->events->len, data = ebs_perf_data_offset(contents);
    ebs_perf_header header = {
        .magic = EBS_PERF_MAGIC,
        .size = sizeof header,
        .attr_entry_size = ATTR_ENTRY_SIZE,
        .attrs = {sizeof header + count * sizeof(uint64_t), count * ATTR_ENTRY_SIZE},
        .data = {data, position(writer) - data},
        .features = {features},
    };
    write_features(writer, contents, features);

    ebs_perf_add(writer, &header, sizeof header);
    for (guint i = 0; i < count; i++)
        ebs_perf_add64(writer, i + 1);
    for (guint i = 0; i < count; i++) {
        add_attr(writer, contents, i);
        ebs_perf_add64(writer, sizeof header + i * sizeof(uint64_t));
        ebs_perf_add64(writer, sizeof(uint64_t));
    }
    fseeko(writer->out, 0, SEEK_SET);
    ebs_perf_flush(writer);
}
