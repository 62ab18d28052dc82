/* perf-PID.map has a line "START SIZE NAME" for each piece of generated code. Only the ranges are
 * kept in memory; a name is read again from its line. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/safe_open.h"
#include "binary/ranges.h"
#include "binary/symbols/names.h"
#include "binary/symbols/symbol_source.h"

#define MAX_MAP_SIZE (256 * EBS_MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_RANGES = 1 << 18, /* past this, the older half is forgotten */
    MAX_UNSORTED = 1024,
    BLOCK_SIZE = 64 * 1024,
};

typedef struct {
    ebs_symbols source;
    int folder; /* the process's /tmp */
    char file_name[32];
    uid_t owner;
    time_t started; /* a map last written before this is an earlier process's */
    int fd;
    uint64_t parsed;   /* up to the end of the last whole line */
    uint64_t seen;     /* the file's size when it was last read */
    ebs_ranges ranges; /* the values are the lines' offsets */
    char line[4096];
} jit_symbols;

static bool parse_number(char **text, uint64_t *number)
{
    *text += strspn(*text, " \t");
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = strtoull(*text, text, 16);
    return **text == ' ' || **text == '\t';
}

/* Returns the name, or NULL if this is no valid line. */
static const char *parse_line(char *line, uint64_t *start, uint64_t *size)
{
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    if (!parse_number(&line, start) || !parse_number(&line, size) || *size > UINT32_MAX)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    return *g_strstrip(line) ? line : NULL;
}

static void forget_older_half(jit_symbols *symbols)
{
    ebs_ranges *ranges = &symbols->ranges;
    uint64_t sum = 0;
    for (size_t i = 0; i < ranges->count; i++)
        sum += ranges->items[i].value;
    ebs_ranges newer = {0};
    for (size_t i = 0; i < ranges->count; i++) {
        ebs_range range = ranges->items[i];
        if ((uint64_t)range.value * ranges->count > sum)
            ebs_ranges_add(&newer, range.start, range.size, range.value);
    }
    ebs_ranges_clear(ranges);
    *ranges = newer;
}

static void add_line(jit_symbols *symbols, char *line, uint64_t offset)
{
    uint64_t start;
    uint64_t size;
    if (!parse_line(line, &start, &size))
        return;
    if (symbols->ranges.count >= MAX_RANGES)
        forget_older_half(symbols);
    ebs_ranges_add(&symbols->ranges, start, size, offset);
}

static void read_new_lines(jit_symbols *symbols, uint64_t size)
{
    g_autofree char *block = g_malloc(BLOCK_SIZE + 1);
    bool in_long_line = false;
    for (uint64_t at = symbols->parsed; at < size;) {
        ssize_t length = pread(symbols->fd, block, MIN(BLOCK_SIZE, size - at), (off_t)at);
        if (length <= 0)
            break;
        block[length] = '\0';
        char *line = block;
        for (char *end; (end = memchr(line, '\n', block + length - line)); line = end + 1) {
            *end = '\0';
            if (!in_long_line)
                add_line(symbols, line, at + (line - block));
            in_long_line = false;
        }
        if (line > block) {
            symbols->parsed = at += line - block;
            continue;
        }
        /* A last line with no end counts, unless it looks cut by a full stdio buffer. */
        if (!in_long_line && (length == BLOCK_SIZE || size % 4096 != 0))
            add_line(symbols, block, at);
        in_long_line = true;
        at += length;
    }
    if (symbols->ranges.count - symbols->ranges.sorted > MAX_UNSORTED)
        ebs_ranges_sort(&symbols->ranges);
}

/* Anyone may write in /tmp. Root's file will do if it holds no secret, since a process may have
 * given up root after making it. */
static void open_map(jit_symbols *symbols)
{
    struct stat status;
    int fd = ebs_open_located(
        openat(symbols->folder, symbols->file_name, O_PATH | O_NOFOLLOW | O_CLOEXEC), &status);
    if (fd < 0)
        return;
    bool trusted = status.st_uid == symbols->owner ||
                   (status.st_uid == 0 && status.st_mode & S_IROTH && status.st_nlink == 1);
    if (trusted && status.st_mtime >= symbols->started)
        symbols->fd = fd;
    else
        close(fd);
}

static void start_over(jit_symbols *symbols)
{
    ebs_ranges_clear(&symbols->ranges);
    symbols->parsed = symbols->seen = 0;
}

static void catch_up(jit_symbols *symbols)
{
    if (symbols->fd < 0)
        open_map(symbols);
    struct stat status;
    if (symbols->fd < 0 || fstat(symbols->fd, &status) != 0)
        return;
    uint64_t size = MIN((uint64_t)status.st_size, MAX_MAP_SIZE);
    if (size < symbols->seen)
        start_over(symbols);
    if (size > symbols->seen)
        read_new_lines(symbols, size);
    symbols->seen = size;
}

static const ebs_range *latest_at(const ebs_ranges *ranges, uint64_t address)
{
    for (size_t i = ranges->count; i > ranges->sorted; i--)
        if (ebs_range_holds(&ranges->items[i - 1], address))
            return &ranges->items[i - 1];
    const ebs_range *latest = NULL;
    for (const ebs_range *range = NULL; (range = ebs_ranges_next_at(ranges, address, range));)
        if (!latest || range->value > latest->value)
            latest = range;
    return latest;
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    jit_symbols *symbols = (jit_symbols *)source;
    /* A second try is for a map that was written anew, as a JVM does on request. */
    for (int attempt = 0; attempt < 2; attempt++) {
        catch_up(symbols);
        const ebs_range *range = latest_at(&symbols->ranges, address);
        if (!range)
            return false;
        ssize_t length = pread(symbols->fd, symbols->line, sizeof symbols->line - 1, range->value);
        symbols->line[MAX(length, 0)] = '\0';
        uint64_t size;
        symbol->name = parse_line(symbols->line, &symbol->start, &size);
        if (symbol->name && symbol->start == range->start)
            return true;
        start_over(symbols);
    }
    return false;
}

static void clear(ebs_symbols *source)
{
    jit_symbols *symbols = (jit_symbols *)source;
    ebs_close(&symbols->folder);
    ebs_close(&symbols->fd);
    ebs_ranges_clear(&symbols->ranges);
}

static char *read_proc_file(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* The last number of a line of /proc/PID/status: the innermost PID, or the file-system UID. */
static long last_number(const char *status, const char *key, long otherwise)
{
    const char *line = strstr(status, key);
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

static time_t start_time(pid_t pid)
{
    g_autofree char *text = read_proc_file(pid, "stat");
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    int64_t booted = ebs_clock_ns(CLOCK_REALTIME) - ebs_clock_ns(CLOCK_BOOTTIME);
    const time_t rounding = 1;
    return booted / EBS_SECOND + strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) - rounding;
}

ebs_symbols *ebs_symbols_of_jit(pid_t pid)
{
    g_autofree char *status = read_proc_file(pid, "status");
    g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
    ebs_autoclose int root = open(root_path, O_PATH | O_CLOEXEC);

    jit_symbols *symbols = g_new(jit_symbols, 1);
    *symbols = (jit_symbols){
        .source = {find, clear, NULL},
        .folder = ebs_locate_safely(root >= 0 ? root : AT_FDCWD, "/tmp"),
        .owner = last_number(status, "\nUid:", geteuid()),
        .started = start_time(pid),
        .fd = -1,
    };
    snprintf(symbols->file_name, sizeof symbols->file_name, "perf-%ld.map",
             last_number(status, "\nNSpid:", pid));
    open_map(symbols);
    return &symbols->source;
}
