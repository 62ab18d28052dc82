/* jit-PID.dump is a header and then records, as in the kernel's
 * tools/perf/Documentation/jitdump-specification.txt. A piece of code has a record with its name
 * and bytes, which may follow one with its lines. */
#include <unistd.h>

#include "binary/symbols/jit_log.h"

#define MAGIC 0x4a695444
#define V8_PADDING 0xdeadbeef

enum {
    CODE_LOAD,
    CODE_MOVE,
    DEBUG_INFO,
};

enum {
    LONGEST_NAME = 4096,
    MAX_LINES_SIZE = 4 << 20,
    MAX_RECORDS_TO_CODE = 4, /* from its lines */
    ELF_HEADER_SIZE = 0x40,
    V8_ALIGNMENT = 8, /* of its records' sizes */
};

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t size;
    uint32_t machine;
    uint32_t padding;
} file_header;

typedef struct {
    uint32_t kind;
    uint32_t size;
    uint64_t time;
    union {
        struct {
            uint64_t thread, mapped_at, start, size, index; /* then the name */
        } load;
        struct {
            uint64_t thread, mapped_at, old_start, start, size;
        } move;
        struct {
            uint64_t start, count; /* then the entries */
        } lines;
    };
} record;

typedef struct {
    uint64_t address;
    uint32_t line;
    uint32_t column; /* then the file's name */
} line_entry;

#define COMMON_SIZE offsetof(record, load)
#define FIRST_LINE_ENTRY (COMMON_SIZE + sizeof(((record *)NULL)->lines))

static bool read_header(const ebs_jit_log *log, file_header *header)
{
    return pread(log->fd, header, sizeof *header, 0) == sizeof *header && header->magic == MAGIC &&
           header->size >= sizeof *header;
}

/* False unless all of it lies before `end`. */
static bool read_record(const ebs_jit_log *log, uint64_t at, uint64_t end, record *found)
{
    *found = (record){0};
    return at < end && pread(log->fd, found, sizeof *found, (off_t)at) >= (ssize_t)COMMON_SIZE &&
           found->size >= COMMON_SIZE && found->size <= end - at;
}

static uint32_t entry_of(const ebs_jit_log *log, const ebs_range *range)
{
    void *entry =
        log->moved ? g_hash_table_lookup(log->moved, GUINT_TO_POINTER(range->value)) : NULL;
    return entry ? GPOINTER_TO_UINT(entry) : range->value;
}

static void add_move(ebs_jit_log *log, const record *move, uint64_t at)
{
    const ebs_range *old = ebs_jit_log_latest(log, move->move.old_start);
    if (!log->moved)
        log->moved = g_hash_table_new(NULL, NULL);
    if (!old)
        return;
    if (g_hash_table_size(log->moved) == EBS_MAX_JIT_ENTRIES) {
        g_hash_table_remove_all(log->moved);
        log->forgot = true;
    }
    g_hash_table_insert(log->moved, GUINT_TO_POINTER(at), GUINT_TO_POINTER(entry_of(log, old)));
    ebs_jit_log_add(log, move->move.start, move->move.size, at);
}

/* An entry begins at the record of the code's lines, so `parsed` waits there for the code. */
static void read_new_records(ebs_jit_log *log, uint64_t size)
{
    file_header header;
    if (!log->parsed && !read_header(log, &header))
        return;
    record found;
    uint64_t lines_at = 0;
    uint64_t lines_start = 0;
    unsigned waited = 0;
    for (uint64_t at = log->parsed ?: header.size; read_record(log, at, size, &found);
         at += found.size) {
        if (found.kind == DEBUG_INFO) {
            lines_at = at;
            lines_start = found.lines.start;
            waited = 0;
        } else if (found.kind == CODE_LOAD && found.size > sizeof found) {
            ebs_jit_log_add(log, found.load.start, found.load.size,
                            lines_at && lines_start == found.load.start ? lines_at : at);
        } else if (found.kind == CODE_MOVE && found.size >= sizeof found) {
            add_move(log, &found, at);
        }
        if (found.kind == CODE_LOAD || ++waited == MAX_RECORDS_TO_CODE)
            lines_at = 0;
        log->parsed = lines_at ?: at + found.size;
    }
}

static bool is_text(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (g_ascii_iscntrl(bytes[i]))
            return false;
    return g_utf8_validate_len(bytes, length, NULL);
}

/* The V8 of Node.js 20 writes stray bytes in place of a script's name, though as many as the name
 * has. The function's own name ends with " SCRIPT:LINE:COLUMN", so if the entries have just the
 * size that they would have with that script, it is copied over theirs. */
static void restore_script_names(const char *function, uint64_t count, char *entries, size_t size)
{
    const char *end = strrchr(function, ':');
    end = end ? memrchr(function, ':', end - function) : NULL;
    for (const char *space = function; end && (space = strchr(space + 1, ' ')) && space < end;) {
        size_t length = end - (space + 1);
        size_t step = sizeof(line_entry) + length + 1;
        if (count > size / step || size - count * step >= V8_ALIGNMENT)
            continue;
        for (char *entry = entries; entry < entries + count * step; entry += step)
            if (entry[step - 1])
                return;
        for (char *name = entries + sizeof(line_entry); name < entries + count * step; name += step)
            if (!is_text(name, length))
                memcpy(name, space + 1, length);
        return;
    }
}

/* The last entry at or before `offset` in the code, or else the first. `entries` ends with a NUL
 * at `end`. */
static void find_line(const record *lines, bool is_v8, const char *entries, const char *end,
                      uint64_t offset, ebs_symbol *symbol)
{
    const char *file = "";
    uint64_t start = lines->lines.start;
    line_entry entry;
    for (uint64_t i = 0; i < lines->lines.count && end - entries > (ptrdiff_t)sizeof entry; i++) {
        memcpy(&entry, entries, sizeof entry);
        const char *name = entries + sizeof entry;
        entries = name + strlen(name) + 1;
        if (!g_str_equal(name, "\xff")) /* which stands for the name before */
            file = name;
        /* `perf inject` once misplaced lines by the size of an ELF header, and V8 and LLVM still
         * make up for that. LLVM is known by its first line, which is the function's start. */
        if (i == 0 && (is_v8 || entry.address - start == ELF_HEADER_SIZE))
            start += ELF_HEADER_SIZE;
        if (i > 0 && entry.address - start > offset)
            return;
        bool sound = *file && (!is_v8 || is_text(file, strlen(file)));
        symbol->file = sound && entry.line ? file : NULL;
        symbol->line = symbol->file ? entry.line : 0;
        if (!sound)
            return;
    }
}

bool ebs_jitdump_find(ebs_jit_log *log, uint64_t address, ebs_symbol *symbol)
{
    ebs_jit_log_catch_up(log, UINT32_MAX, read_new_records);
    const ebs_range *range = ebs_jit_log_latest(log, address);
    uint64_t entry = range ? entry_of(log, range) : 0;
    record first;
    if (!range || !read_record(log, entry, log->seen, &first))
        return false;
    record code = first;
    uint64_t code_at = entry;
    for (int i = 0; code.kind != CODE_LOAD; i++)
        if (first.kind != DEBUG_INFO || i == MAX_RECORDS_TO_CODE ||
            !read_record(log, code_at += code.size, log->seen, &code))
            return false;
    if (code.size <= sizeof code)
        return false;

    size_t name_size = MIN(code.size - sizeof code, LONGEST_NAME);
    size_t lines_size = first.kind == DEBUG_INFO && first.size > FIRST_LINE_ENTRY
                            ? MIN(first.size - FIRST_LINE_ENTRY, MAX_LINES_SIZE)
                            : 0;
    g_free(log->text);
    log->text = g_malloc0(name_size + 1 + lines_size + 1);
    char *entries = log->text + name_size + 1;
    if (pread(log->fd, log->text, name_size, (off_t)(code_at + sizeof code)) <= 0 || !*log->text)
        return false;
    *symbol = (ebs_symbol){.start = range->start, .name = log->text};
    file_header header;
    if (pread(log->fd, entries, lines_size, (off_t)(entry + FIRST_LINE_ENTRY)) <= 0 ||
        !read_header(log, &header))
        return true;
    if (header.padding == V8_PADDING)
        restore_script_names(log->text, first.lines.count, entries, lines_size);
    find_line(&first, header.padding == V8_PADDING, entries, entries + lines_size,
              address - range->start, symbol);
    return true;
}
