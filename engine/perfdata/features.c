#include "engine/perfdata/features.h"

#include "binary/elf/elf_parts.h"

enum {
    FIRST_SIMPLEPERF_FEATURE = 128,
    UPDATE_NAME = 2, /* in an EBS_PERF_RECORD_EVENT_UPDATE */
};

/* Reading past the end gives zeros and sets `overrun`. Nothing here need be aligned. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool overrun;
} cursor;

static const uint8_t *take(cursor *from, uint64_t size)
{
    from->overrun |= size > from->left;
    if (from->overrun)
        return NULL;
    from->at += size;
    from->left -= size;
    return from->at - size;
}

static uint64_t take_number(cursor *from, size_t size)
{
    uint64_t number = 0;
    const uint8_t *bytes = take(from, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static uint32_t take32(cursor *from)
{
    return (uint32_t)take_number(from, sizeof(uint32_t));
}

static uint64_t take64(cursor *from)
{
    return take_number(from, sizeof(uint64_t));
}

static char *take_chars(cursor *from, uint64_t size)
{
    const char *chars = (const char *)take(from, size);
    return chars ? g_strndup(chars, strnlen(chars, size)) : NULL;
}

static char *take_text(cursor *from)
{
    return take_chars(from, take32(from));
}

/* An empty text says nothing, and leaves `*text` as it is. */
static void replace_text(char **text, char *newer)
{
    if (newer && *newer) {
        g_free(*text);
        *text = newer;
    } else {
        g_free(newer);
    }
}

char *ebs_perf_build_id_text(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[EBS_PERF_BUILD_ID_SIZE];
    size = MIN(size, sizeof zeros);
    return memcmp(bytes, zeros, size) != 0 ? ebs_build_id_text(bytes, size) : NULL;
}

/* Before Linux 5.10 perf gave no size, and filled up the linkers' shorter IDs with zeros. */
static size_t build_id_size(const ebs_perf_build_id_record *entry)
{
    if (entry->header.misc & EBS_PERF_MISC_BUILD_ID_SIZE)
        return entry->size;
    const uint8_t *id = entry->build_id;
    return ebs_load32(id + 16) ? EBS_PERF_BUILD_ID_SIZE : ebs_load64(id + 8) ? 16 : 8;
}

static void read_build_id(ebs_perf_recording *recording, cursor *from)
{
    ebs_perf_build_id_record entry;
    const uint8_t *bytes = take(from, sizeof entry);
    if (!bytes)
        return;
    memcpy(&entry, bytes, sizeof entry);
    g_autofree char *path = take_chars(from, entry.header.size - sizeof entry);
    if (!path || ebs_perf_is_from_guest(&entry.header))
        return;
    char *text = ebs_perf_build_id_text(entry.build_id, build_id_size(&entry));
    unsigned mode = entry.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    /* Where perf found a vmlinux, the kernel goes by that file's path. */
    bool is_image = mode == PERF_RECORD_MISC_KERNEL && path[0] != '[' && strstr(path, "vmlinu");
    if (text)
        g_hash_table_replace(recording->build_ids, g_strdup(is_image ? EBS_PERF_KERNEL : path),
                             text);
}

static void read_event_names(ebs_perf_recording *recording, cursor *from)
{
    uint32_t count = take32(from), attr_size = take32(from);
    for (uint32_t i = 0; i < count && !from->overrun; i++) {
        take(from, attr_size);
        uint32_t id_count = take32(from);
        char *name = take_text(from);
        cursor ids = *from;
        take(from, (uint64_t)id_count * sizeof(uint64_t));
        const ebs_perf_opening *opening =
            id_count ? ebs_perf_opening_of(recording, take64(&ids)) : NULL;
        uint32_t event = opening ? opening->event : i;
        if (event < recording->events->len)
            replace_text(&ebs_perf_event_at(recording, event)->name, name);
        else
            g_free(name);
    }
}

static void read_command_line(ebs_perf_recording *recording, cursor *from)
{
    g_ptr_array_set_size(recording->command_line, 0);
    char *word;
    for (uint32_t left = take32(from); left > 0 && (word = take_text(from)); left--)
        g_ptr_array_add(recording->command_line, word);
}

static void read_pmus(ebs_perf_recording *recording, cursor *from)
{
    for (uint32_t left = take32(from); left > 0 && !from->overrun; left--) {
        uint32_t type = take32(from);
        char *name = take_text(from);
        if (name)
            g_hash_table_replace(recording->pmus, GUINT_TO_POINTER(type), name);
    }
}

static void read_groups(ebs_perf_recording *recording, cursor *from)
{
    uint32_t count = take32(from), next = 0;
    for (uint32_t group = 1; group <= count && !from->overrun; group++) {
        take(from, take32(from));
        uint32_t leader = take32(from), members = take32(from);
        for (next = MAX(next, leader); next < recording->events->len && next - leader < members;
             next++)
            ebs_perf_event_at(recording, next)->group = group;
    }
}

static void read_clock(ebs_perf_recording *recording, cursor *from)
{
    take(from, 2 * sizeof(uint32_t));
    uint64_t realtime = take64(from), clock = take64(from);
    if (!from->overrun)
        recording->realtime_offset_ns = (int64_t)(realtime - clock);
}

static char **text_of(ebs_perf_recording *recording, uint64_t feature)
{
    switch (feature) {
    case EBS_PERF_FEATURE_HOSTNAME:
        return &recording->host;
    case EBS_PERF_FEATURE_OSRELEASE:
        return &recording->kernel_release;
    case EBS_PERF_FEATURE_VERSION:
        return &recording->perf_version;
    case EBS_PERF_FEATURE_ARCH:
        return &recording->architecture;
    case EBS_PERF_FEATURE_CPUID:
        return &recording->cpu_id;
    case EBS_PERF_FEATURE_CPUDESC:
        return &recording->processor;
    default:
        return NULL;
    }
}

void ebs_perf_read_feature(ebs_perf_recording *recording, uint64_t feature, const uint8_t *bytes,
                           size_t size)
{
    cursor from = {bytes, size, false};
    recording->from_perf_stat |= feature == EBS_PERF_FEATURE_STAT;
    recording->in_folder |= feature == EBS_PERF_FEATURE_DIR_FORMAT;
    recording->from_simpleperf |= feature >= FIRST_SIMPLEPERF_FEATURE;
    if (!size)
        return;
    if (text_of(recording, feature))
        replace_text(text_of(recording, feature), take_text(&from));
    switch (feature) {
    case EBS_PERF_FEATURE_BUILD_ID:
        while (from.left && !from.overrun)
            read_build_id(recording, &from);
        break;
    case EBS_PERF_FEATURE_NRCPUS: {
        /* perf has written the two counts in either order. */
        uint32_t one = take32(&from), other = take32(&from);
        recording->cpu_count = MAX(one, other);
        break;
    }
    case EBS_PERF_FEATURE_CMDLINE:
        read_command_line(recording, &from);
        break;
    case EBS_PERF_FEATURE_EVENT_DESC:
        read_event_names(recording, &from);
        break;
    case EBS_PERF_FEATURE_PMU_MAPPINGS:
        read_pmus(recording, &from);
        break;
    case EBS_PERF_FEATURE_GROUP_DESC:
        read_groups(recording, &from);
        break;
    case EBS_PERF_FEATURE_CLOCK_DATA:
        read_clock(recording, &from);
        break;
    default:
        break;
    }
    recording->damaged_features += from.overrun;
}

static void read_attr(ebs_perf_recording *recording, cursor *from)
{
    cursor fields = *from;
    take32(&fields);
    uint32_t size = take32(&fields) ?: PERF_ATTR_SIZE_VER0;
    const uint8_t *attr = take(from, size);
    if (attr)
        ebs_perf_add_event(recording, attr, size, from->at, from->left / sizeof(uint64_t));
}

static void read_event_update(ebs_perf_recording *recording, cursor *from)
{
    uint64_t what = take64(from);
    const ebs_perf_opening *opening = ebs_perf_opening_of(recording, take64(from));
    if (opening && what == UPDATE_NAME)
        replace_text(&ebs_perf_event_at(recording, opening->event)->name,
                     take_chars(from, from->left));
}

static void read_id_index(ebs_perf_recording *recording, cursor *from)
{
    ebs_perf_id_index_entry entry;
    const uint8_t *bytes;
    for (uint64_t left = take64(from); left > 0 && (bytes = take(from, sizeof entry)); left--) {
        memcpy(&entry, bytes, sizeof entry);
        ebs_perf_opening *opening = ebs_perf_opening_of(recording, entry.id);
        if (opening)
            opening->cpu = (int32_t)entry.cpu;
    }
}

void ebs_perf_read_description(ebs_perf_recording *recording,
                               const struct perf_event_header *record)
{
    cursor from = {(const uint8_t *)record, record->size, false};
    if (record->type != EBS_PERF_RECORD_BUILD_ID)
        take(&from, sizeof *record);
    switch (record->type) {
    case EBS_PERF_RECORD_ATTR:
        read_attr(recording, &from);
        break;
    case EBS_PERF_RECORD_BUILD_ID:
        read_build_id(recording, &from);
        break;
    case EBS_PERF_RECORD_ID_INDEX:
        read_id_index(recording, &from);
        break;
    case EBS_PERF_RECORD_EVENT_UPDATE:
        read_event_update(recording, &from);
        break;
    case EBS_PERF_RECORD_FEATURE: {
        uint64_t feature = take64(&from);
        ebs_perf_read_feature(recording, feature, from.at, from.left);
        break;
    }
    default:
        break;
    }
    recording->damaged_features += from.overrun;
}
