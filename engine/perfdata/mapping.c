#include "engine/perfdata/mapping.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "engine/perfdata/features.h"

typedef struct {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
} mmap_record;

typedef struct {
    mmap_record first;
    union {
        struct {
            uint32_t major;
            uint32_t minor;
            uint64_t inode;
            uint64_t generation;
        };
        struct {
            uint8_t build_id_size;
            uint8_t reserved[3];
            uint8_t build_id[EBS_PERF_BUILD_ID_SIZE];
        };
    };
    uint32_t protection;
    uint32_t flags;
} mmap2_record;

typedef struct {
    struct perf_event_header header;
    uint64_t start;
    uint32_t length;
    uint16_t type;
    uint16_t flags;
} ksymbol_record;

/* The text that follows a record's first `offset` bytes. */
static char *text_after(const void *record, size_t offset)
{
    const struct perf_event_header *header = record;
    const char *text = (const char *)record + offset;
    return g_strndup(text, strnlen(text, header->size - offset));
}

/* "/lib/modules/6.1.0/kernel/sound/snd-pcm.ko.xz" is "[snd_pcm]", as in /proc/kallsyms. */
static char *module_name(const char *path)
{
    if (path[0] == '[')
        return g_strdup(path);
    g_autofree char *name = g_path_get_basename(path);
    char *ending = strstr(name, ".ko");
    if (ending)
        *ending = '\0';
    return g_strdup_printf("[%s]", g_strdelimit(name, "-", '_'));
}

static ebs_perf_mapping *from_mmap(const ebs_perf_recording *recording, const mmap_record *record,
                                   size_t size)
{
    ebs_perf_mapping *mapping = g_new(ebs_perf_mapping, 1);
    unsigned misc = record->header.misc;
    *mapping = (ebs_perf_mapping){
        .report = {.start = record->start,
                   .length = MIN(record->length, UINT64_MAX - record->start),
                   .file_offset = record->file_offset,
                   .is_data = misc & PERF_RECORD_MISC_MMAP_DATA},
        .pid = record->pid,
        .tid = record->tid,
        .in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
    };
    ebs_mapping_report *report = &mapping->report;
    const mmap2_record *second = size == sizeof(mmap2_record) ? (const void *)record : NULL;
    report->protection = second ? second->protection : PROT_READ | PROT_WRITE;
    report->shared = second && second->flags & MAP_SHARED;
    if (second && misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        report->build_id = ebs_perf_build_id_text(second->build_id, second->build_id_size);
    } else if (second) {
        report->device = makedev(second->major, second->minor);
        report->inode = second->inode;
        report->generation = second->generation;
    }
    g_autofree char *path = text_after(record, size);
    bool is_image = mapping->in_kernel && g_str_has_prefix(path, EBS_PERF_KERNEL);
    if (!report->build_id)
        report->build_id =
            g_strdup(g_hash_table_lookup(recording->build_ids, is_image ? EBS_PERF_KERNEL : path));
    if (is_image)
        mapping->symbol = g_strdup(path + strlen(EBS_PERF_KERNEL));
    /* On x86 the image's entry code has a second mapping, which goes by this name. */
    is_image |= mapping->in_kernel && g_str_has_prefix(path, "__entry_SYSCALL");
    report->path = is_image             ? g_strdup(EBS_KERNEL_IMAGE)
                   : mapping->in_kernel ? module_name(path)
                                        : g_steal_pointer(&path);
    return mapping;
}

static ebs_perf_mapping *from_ksymbol(const ksymbol_record *record)
{
    if (record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        return NULL;
    const char *path = record->type == PERF_RECORD_KSYMBOL_TYPE_BPF ? "[bpf]" : "[trampoline]";
    ebs_perf_mapping *mapping = g_new(ebs_perf_mapping, 1);
    *mapping = (ebs_perf_mapping){
        .report = {.start = record->start,
                   .length = MIN(record->length, UINT64_MAX - record->start),
                   .path = g_strdup(path)},
        .in_kernel = true,
        .symbol = text_after(record, sizeof *record),
    };
    return mapping;
}

ebs_perf_mapping *ebs_perf_mapping_new(const ebs_perf_recording *recording,
                                       const struct perf_event_header *record)
{
    size_t size = record->type == PERF_RECORD_MMAP      ? sizeof(mmap_record)
                  : record->type == PERF_RECORD_MMAP2   ? sizeof(mmap2_record)
                  : record->type == PERF_RECORD_KSYMBOL ? sizeof(ksymbol_record)
                                                        : SIZE_MAX;
    if (record->size <= size || ebs_perf_is_from_guest(record))
        return NULL;
    return record->type == PERF_RECORD_KSYMBOL ? from_ksymbol((const void *)record)
                                               : from_mmap(recording, (const void *)record, size);
}

void ebs_perf_mapping_free(ebs_perf_mapping *mapping)
{
    g_free((char *)mapping->report.path);
    g_free((char *)mapping->report.build_id);
    g_free(mapping->symbol);
    g_free(mapping);
}
