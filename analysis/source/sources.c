#include "analysis/source/sources.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/debuginfod.h"
#include "binary/elf/safe_open.h"

#define MAX_SOURCE_SIZE (64 * EBS_MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    TAB_WIDTH = 4,
    MAX_NAMED_MISSING = 3,
};

struct ebs_sources {
    GHashTable *files; /* from a path to a GPtrArray of its lines */
    ebs_locator *locator;
    ebs_notices *notices;
    int missing;
};

ebs_sources *ebs_sources_new(ebs_locator *locator, ebs_notices *notices)
{
    ebs_sources *sources = g_new(ebs_sources, 1);
    *sources = (ebs_sources){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        locator, notices, 0};
    return sources;
}

void ebs_sources_free(ebs_sources *sources)
{
    g_hash_table_unref(sources->files);
    g_free(sources);
}

static char *tidy_line(const char *line)
{
    GString *text = g_string_new(NULL);
    for (const char *at = line; *at; at++) {
        if (*at == '\t')
            g_string_append_printf(text, "%*s", TAB_WIDTH - (int)(text->len % TAB_WIDTH), "");
        else
            g_string_append_c(text, *at);
    }
    return g_strchomp(g_string_free(text, FALSE));
}

/* Closes `fd`, which may be -1. */
static bool read_lines(int fd, GPtrArray *lines, const struct stat *status)
{
    g_autoptr(FILE) file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!file || status->st_size == 0 || (size_t)status->st_size > MAX_SOURCE_SIZE)
        return false;
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) >= 0;) {
        bool marked = g_str_has_prefix(line, BYTE_ORDER_MARK);
        g_ptr_array_add(lines, tidy_line(line + (marked ? strlen(BYTE_ORDER_MARK) : 0)));
    }
    return true;
}

static bool is_newer(const struct stat *status, int64_t ns)
{
    return status->st_mtim.tv_sec > ns / EBS_SECOND ||
           (status->st_mtim.tv_sec == ns / EBS_SECOND && status->st_mtim.tv_nsec > ns % EBS_SECOND);
}

static void note_changed(ebs_sources *sources, const ebs_module *module, const char *path)
{
    ebs_notice(sources->notices,
               "%s has changed since %s was built, so its text may not match the line numbers",
               path, module->name);
}

static GPtrArray *load(ebs_sources *sources, const ebs_module *module, const char *path)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    struct stat status;
    if (read_lines(ebs_locator_open_source(sources->locator, module, path, &status), lines,
                   &status)) {
        if (module->mtime_ns > 0 && is_newer(&status, module->mtime_ns))
            note_changed(sources, module, path);
        return lines;
    }
    g_autofree char *fetched = ebs_debuginfod_find_source(module->build_id, path);
    int fd = fetched ? ebs_open_located(open(fetched, O_PATH | O_CLOEXEC), &status) : -1;
    if (!read_lines(fd, lines, &status) && sources->missing++ < MAX_NAMED_MISSING)
        ebs_notice(sources->notices,
                   "cannot read the source file %s; if it has moved, say where with "
                   "--source-map OLD=NEW",
                   path);
    return lines;
}

static const GPtrArray *lines_of(ebs_sources *sources, const ebs_module *module, const char *path)
{
    GPtrArray *lines = g_hash_table_lookup(sources->files, path);
    if (!lines) {
        lines = load(sources, module, path);
        g_hash_table_insert(sources->files, g_strdup(path), lines);
    }
    return lines;
}

unsigned ebs_sources_length(ebs_sources *sources, const ebs_module *module, const char *path)
{
    return lines_of(sources, module, path)->len;
}

const char *ebs_sources_line(ebs_sources *sources, const ebs_module *module, const char *path,
                             unsigned line)
{
    if (!path || line == 0)
        return NULL;
    const GPtrArray *lines = lines_of(sources, module, path);
    if (line > lines->len && lines->len > 0)
        note_changed(sources, module, path);
    return line <= lines->len ? lines->pdata[line - 1] : NULL;
}
