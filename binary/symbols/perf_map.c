/* perf-PID.map has a line "START SIZE NAME" for each piece of generated code. */
#include <unistd.h>

#include "base/units.h"
#include "binary/symbols/jit_log.h"

#define MAX_MAP_SIZE (256 * EBS_MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    BLOCK_SIZE = 64 * 1024,
    LONGEST_LINE = 4095,
};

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

static void add_line(ebs_jit_log *log, char *line, uint64_t offset)
{
    uint64_t start;
    uint64_t size;
    if (parse_line(line, &start, &size))
        ebs_jit_log_add(log, start, size, offset);
}

static void read_new_lines(ebs_jit_log *log, uint64_t size)
{
    g_autofree char *block = g_malloc(BLOCK_SIZE + 1);
    bool in_long_line = false;
    for (uint64_t at = log->parsed; at < size;) {
        ssize_t length = pread(log->fd, block, MIN(BLOCK_SIZE, size - at), (off_t)at);
        if (length <= 0)
            break;
        block[length] = '\0';
        char *line = block;
        for (char *end; (end = memchr(line, '\n', block + length - line)); line = end + 1) {
            *end = '\0';
            if (!in_long_line)
                add_line(log, line, at + (line - block));
            in_long_line = false;
        }
        if (line > block) {
            log->parsed = at += line - block;
            continue;
        }
        /* A last line with no end counts, unless it looks cut by a full stdio buffer. */
        if (!in_long_line && (length == BLOCK_SIZE || size % 4096 != 0))
            add_line(log, block, at);
        in_long_line = true;
        at += length;
    }
}

bool ebs_perf_map_find(ebs_jit_log *log, uint64_t address, ebs_symbol *symbol)
{
    /* A second try is for a map that was written anew, as a JVM does on request. */
    for (int attempt = 0; attempt < 2; attempt++) {
        ebs_jit_log_catch_up(log, MAX_MAP_SIZE, read_new_lines);
        const ebs_range *range = ebs_jit_log_latest(log, address);
        if (!range)
            return false;
        log->text = g_realloc(log->text, LONGEST_LINE + 1);
        ssize_t length = pread(log->fd, log->text, LONGEST_LINE, range->value);
        log->text[MAX(length, 0)] = '\0';
        uint64_t size;
        symbol->name = parse_line(log->text, &symbol->start, &size);
        if (symbol->name && symbol->start == range->start)
            return true;
        ebs_jit_log_start_over(log);
    }
    return false;
}
