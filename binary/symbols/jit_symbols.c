/* The names of one process's generated code: from its own jitdump or perf map, or else from those
 * of the processes that it was forked from, as they stood at the fork. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "binary/elf/safe_open.h"
#include "binary/symbols/jit_log.h"
#include "binary/symbols/symbol_source.h"

enum {
    MAX_INHERITED = 4
};

typedef struct {
    ebs_jit_log log;
    bool is_dump;
} inherited_log;

typedef struct {
    ebs_symbols source;
    int folder; /* the process's /tmp */
    char file_name[32];
    uid_t owner;
    time_t started; /* a map last written before this is an earlier process's */
    int dump_fd;    /* set by the thread that learns of mappings; `dump` borrows it */
    ebs_jit_log map;
    ebs_jit_log dump;
    GArray *inherited; /* of inherited_log, the nearest ancestor's first */
    bool missed;       /* an address had no name */
} jit_symbols;

/* Anyone may write in /tmp. Root's file will do if it holds no secret, since a process may have
 * given up root after making it. */
static int open_map(const jit_symbols *symbols)
{
    struct stat status;
    ebs_autoclose int fd = ebs_open_located(
        openat(symbols->folder, symbols->file_name, O_PATH | O_NOFOLLOW | O_CLOEXEC), &status);
    if (fd < 0)
        return -1;
    bool trusted = status.st_uid == symbols->owner ||
                   (status.st_uid == 0 && status.st_mode & S_IROTH && status.st_nlink == 1);
    return trusted && status.st_mtime >= symbols->started ? ebs_steal_fd(&fd) : -1;
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    jit_symbols *symbols = (jit_symbols *)source;
    symbols->dump.fd = g_atomic_int_get(&symbols->dump_fd);
    if (ebs_jitdump_find(&symbols->dump, address, symbol))
        return true;
    if (symbols->map.fd < 0)
        symbols->map.fd = open_map(symbols);
    if (ebs_perf_map_find(&symbols->map, address, symbol))
        return true;
    EBS_EACH(inherited_log, older, symbols->inherited)
        if ((older->is_dump ? ebs_jitdump_find : ebs_perf_map_find)(&older->log, address, symbol))
            return true;
    symbols->missed = true;
    return false;
}

static void clear(ebs_symbols *source)
{
    jit_symbols *symbols = (jit_symbols *)source;
    ebs_close(&symbols->folder);
    symbols->dump.fd = symbols->dump_fd;
    ebs_jit_log_clear(&symbols->dump);
    ebs_jit_log_clear(&symbols->map);
    EBS_EACH(inherited_log, older, symbols->inherited)
        ebs_jit_log_clear(&older->log);
    g_array_unref(symbols->inherited);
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
        .dump_fd = -1,
        .map = EBS_NO_JIT_LOG,
        .dump = EBS_NO_JIT_LOG,
        .inherited = g_array_new(FALSE, FALSE, sizeof(inherited_log)),
    };
    snprintf(symbols->file_name, sizeof symbols->file_name, "perf-%ld.map",
             last_number(status, "\nNSpid:", pid));
    symbols->map.fd = open_map(symbols);
    return &symbols->source;
}

void ebs_jit_symbols_add_dump(ebs_symbols *jit, int fd)
{
    if (!g_atomic_int_compare_and_exchange(&((jit_symbols *)jit)->dump_fd, -1, fd))
        close(fd);
}

static void inherit(jit_symbols *symbols, int fd, bool is_dump, uint64_t end)
{
    struct stat status;
    if (fd < 0 || symbols->inherited->len == MAX_INHERITED || fstat(fd, &status) != 0)
        return;
    inherited_log older = {
        {.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .end = MIN(end, (uint64_t)status.st_size)}, is_dump};
    g_array_append_val(symbols->inherited, older);
}

/* Another thread may be looking into `parent`, so this reads only what look-ups leave alone. */
void ebs_jit_symbols_inherit(ebs_symbols *jit, const ebs_symbols *parent)
{
    jit_symbols *symbols = (jit_symbols *)jit;
    const jit_symbols *from = (const jit_symbols *)parent;
    ebs_autoclose int map = open_map(from);
    inherit(symbols, g_atomic_int_get(&from->dump_fd), true, UINT64_MAX);
    inherit(symbols, map, false, UINT64_MAX);
    EBS_EACH(inherited_log, older, from->inherited)
        inherit(symbols, older->log.fd, older->is_dump, older->log.end);
}

const char *ebs_jit_symbols_limit_met(const ebs_symbols *jit)
{
    const jit_symbols *symbols = (const jit_symbols *)jit;
    bool forgot = symbols->map.forgot || symbols->dump.forgot;
    bool too_long = symbols->map.too_long || symbols->dump.too_long;
    EBS_EACH(inherited_log, older, symbols->inherited) {
        forgot |= older->log.forgot;
        too_long |= older->log.too_long;
    }
    if (too_long)
        return "ebs reads only the first 256 MiB of a perf map and 4 GiB of a jitdump";
    return forgot && symbols->missed
               ? "past 1,048,576 entries of a perf map or jitdump, ebs forgets the older half"
               : NULL;
}
