#include "engine/perfdata/header.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "engine/perfdata/features.h"
#include "engine/perfdata/stream.h"

#define FIRST_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE", before Linux 3.4 */
#define FOLDER_MAIN_FILE "data"

static bool is_magic(uint64_t magic)
{
    return magic == EBS_PERF_MAGIC || magic == GUINT64_SWAP_LE_BE(EBS_PERF_MAGIC) ||
           magic == FIRST_MAGIC;
}

static char *main_file_of(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? g_build_filename(path, FOLDER_MAIN_FILE, NULL)
                                                 : g_strdup(path);
}

bool ebs_is_perf_data(const char *path)
{
    g_autofree char *file = main_file_of(path);
    ebs_autoclose int fd =
        g_file_test(file, G_FILE_TEST_IS_REGULAR) ? open(file, O_RDONLY | O_CLOEXEC) : -1;
    uint64_t magic;
    return fd >= 0 && pread(fd, &magic, sizeof magic, 0) == sizeof magic && is_magic(magic);
}

/* The result begins with the events and the machine, but a pipe may bring those at any point. */
static ebs_error *spool(int from, const char *name, int *copy)
{
    *copy = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    g_autoptr(FILE) out = *copy < 0 ? NULL : fdopen(dup(*copy), "w");
    g_autofree char *block = g_malloc(EBS_MIB);
    ssize_t size = 0;
    while (out && (size = TEMP_FAILURE_RETRY(read(from, block, EBS_MIB))) > 0) {
        uint64_t magic;
        memcpy(&magic, block, sizeof magic);
        bool is_other_data = !ftello(out) && size >= (ssize_t)sizeof magic && !is_magic(magic);
        if (fwrite(block, (size_t)size, 1, out) != 1 || is_other_data)
            break;
    }
    if (size < 0)
        return ebs_error_errno(errno, "cannot read %s", name);
    if (!out || fflush(out) != 0 || ferror(out))
        return ebs_error_append(
            ebs_error_errno(errno, "cannot keep a copy of %s in %s", name, g_get_tmp_dir()),
            "; set TMPDIR to a folder with room for it");
    return NULL;
}

/* Adds the whole file as a part. */
static ebs_error *add_file(ebs_perf_recording *recording, const char *path, const char *name)
{
    ebs_autoclose int fd = g_str_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                  : open(path, O_RDONLY | O_CLOEXEC);
    ebs_autoclose int copy = -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return ebs_error_errno(errno, "cannot open %s", name);
    if (isatty(fd))
        return ebs_error_usage("%s is a terminal; pipe 'perf record -o -' into ebs", name);
    if (!S_ISREG(status.st_mode)) {
        EBS_TRY(spool(fd, name, &copy));
        fstat(copy, &status);
    }
    g_autoptr(GError) error = NULL;
    ebs_perf_part part = {.file = g_mapped_file_new_from_fd(copy >= 0 ? copy : fd, FALSE, &error)};
    if (!part.file)
        return ebs_error_failed("cannot read %s: %s", name, error->message);
    part.size = g_mapped_file_get_length(part.file);
    g_array_append_val(recording->parts, part);
    recording->size += part.size;
    recording->mtime_ns =
        MAX(recording->mtime_ns, (int64_t)((uint64_t)status.st_mtim.tv_sec * EBS_SECOND +
                                           (uint64_t)status.st_mtim.tv_nsec));
    return NULL;
}

static ebs_error *add_thread_files(ebs_perf_recording *recording, const char *main_file)
{
    for (unsigned i = 0;; i++) {
        g_autofree char *path = g_strdup_printf("%s.%u", main_file, i);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return NULL;
        EBS_TRY(add_file(recording, path, path));
    }
}

static bool lies_within(ebs_perf_section section, size_t size)
{
    return section.offset <= size && section.size <= size - section.offset;
}

static ebs_error *unreadable(const ebs_perf_recording *recording, const char *what)
{
    return ebs_error_failed("%s is cut short or damaged in %s, so none of it can be read; copy it "
                            "again, or record it again",
                            recording->name, what);
}

static ebs_error *read_attrs(ebs_perf_recording *recording, const ebs_perf_header *header,
                             const uint8_t *file, size_t size)
{
    uint64_t entry_size = header->attr_entry_size, id_bytes = 0;
    if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(ebs_perf_section) ||
        !lies_within(header->attrs, size))
        return unreadable(recording, "its list of events");
    for (uint64_t i = 0; i < header->attrs.size / entry_size; i++) {
        const uint8_t *attr = file + header->attrs.offset + i * entry_size;
        ebs_perf_section ids;
        memcpy(&ids, attr + entry_size - sizeof ids, sizeof ids);
        if (!lies_within(ids, size) || (id_bytes += ids.size) > size)
            return unreadable(recording, "its events' IDs");
        ebs_perf_add_event(recording, attr, entry_size - sizeof ids, file + ids.offset,
                           ids.size / sizeof(uint64_t));
    }
    return NULL;
}

static void read_features(ebs_perf_recording *recording, const ebs_perf_header *header,
                          const uint8_t *file, size_t size)
{
    ebs_perf_section entry = {header->data.offset + header->data.size, sizeof(ebs_perf_section)};
    for (unsigned feature = 0; feature < EBS_PERF_FEATURE_BITS; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        ebs_perf_section section = {0};
        if (!recording->state && lies_within(entry, size))
            memcpy(&section, file + entry.offset, sizeof section);
        if (!lies_within(entry, size) || !lies_within(section, size)) {
            recording->state = recording->state ?: EBS_PERF_CUT_AFTER_RECORDS;
            section = (ebs_perf_section){0};
        }
        ebs_perf_read_feature(recording, feature, file + section.offset, section.size);
        entry.offset += entry.size;
    }
}

/* In the file form they all come before the first of the kernel's records. */
static void read_descriptions(ebs_perf_recording *recording, const ebs_perf_part *part, bool piped)
{
    g_autoptr(ebs_perf_stream) stream = ebs_perf_stream_new(part, false);
    const struct perf_event_header *record;
    const uint8_t *stored;
    while ((record = ebs_perf_stream_next(stream, &stored)) &&
           (piped || record->type != PERF_RECORD_SAMPLE))
        if (piped || record->type != EBS_PERF_RECORD_ATTR)
            ebs_perf_read_description(recording, record);
}

static ebs_error *check_magic(const ebs_perf_recording *recording, uint64_t magic)
{
    if (!recording->size)
        return ebs_error_failed("%s is empty; perf may have failed before it wrote anything",
                                recording->name);
    if (!is_magic(magic))
        return ebs_error_failed("%s is not a perf.data file; record one with 'perf record'",
                                recording->name);
    if (magic == FIRST_MAGIC)
        return ebs_error_failed("%s is in the format of perf before Linux 3.4, which ebs does not "
                                "read; use 'perf report' on it",
                                recording->name);
    if (magic != EBS_PERF_MAGIC)
        return ebs_error_failed("%s was recorded on a big-endian machine, whose files ebs does not "
                                "read; use 'perf report' on it",
                                recording->name);
    return NULL;
}

/* Narrows the first part down to its records. */
static ebs_error *read_header(ebs_perf_recording *recording)
{
    ebs_perf_part *part = &g_array_index(recording->parts, ebs_perf_part, 0);
    const uint8_t *file = (const uint8_t *)g_mapped_file_get_contents(part->file);
    size_t size = part->size;
    ebs_perf_header header = {0};
    if (size)
        memcpy(&header, file, MIN(size, sizeof header));
    EBS_TRY(check_magic(recording, header.magic));
    bool piped = header.size == EBS_PERF_PIPED_HEADER_SIZE;
    if (header.size > size ||
        (!piped && (header.size < sizeof header || header.data.offset > size)))
        return unreadable(recording, "its header");
    part->offset = piped ? header.size : header.data.offset;
    part->size = size - part->offset;
    if (!piped) {
        EBS_TRY(read_attrs(recording, &header, file, size));
        recording->state = !header.data.size               ? EBS_PERF_UNFINISHED
                           : header.data.size > part->size ? EBS_PERF_CUT
                                                           : EBS_PERF_WHOLE;
        if (!recording->state)
            part->size = header.data.size;
        read_features(recording, &header, file, size);
    }
    read_descriptions(recording, part, piped);
    return recording->events->len ? NULL : unreadable(recording, "its list of events");
}

ebs_error *ebs_perf_recording_open(const char *path, ebs_perf_recording **out)
{
    bool is_stdin = g_str_equal(path, "-");
    g_autoptr(ebs_perf_recording) recording =
        ebs_perf_recording_new(is_stdin ? "standard input" : path);
    g_autofree char *file = is_stdin ? g_strdup(path) : main_file_of(path);
    EBS_TRY(add_file(recording, file, is_stdin ? recording->name : file));
    EBS_TRY(read_header(recording));
    if (recording->in_folder && !is_stdin)
        EBS_TRY(add_thread_files(recording, file));
    *out = g_steal_pointer(&recording);
    return NULL;
}
