#include "engine/recorder/code_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/access/accesses.h"
#include "binary/elf/process_maps.h"

/* A build runs the same few programs again and again, so idle files are kept for a time. */
enum {
    IDLE_ROUNDS = 10,
    FEW_IDLE_FILES = 32,
    MOST_IDLE_FILES = 256
};

static ebs_code_file *add_file(ebs_code_files *files, ebs_module_kind kind, const char *path)
{
    ebs_code_file *file = g_new0(ebs_code_file, 1);
    file->serial = files->next_serial++;
    file->kind = kind;
    file->machine = files->machine;
    file->path = g_strdup(path);
    file->fd = file->debug_fd = -1;
    g_ptr_array_add(files->all, file);
    return file;
}

void ebs_code_file_free(ebs_code_file *file)
{
    g_clear_pointer(&file->accesses, ebs_accesses_free);
    g_clear_pointer(&file->rules, ebs_frame_rules_free);
    g_clear_pointer(&file->elf, ebs_elf_free);
    g_clear_pointer(&file->naming.symbols, ebs_symbols_free);
    g_clear_pointer(&file->naming.variables, ebs_symbols_free);
    g_clear_pointer(&file->naming.lines, ebs_lines_free);
    g_clear_pointer(&file->naming.debug_file, ebs_elf_free);
    g_clear_pointer(&file->naming.elf, ebs_elf_free);
    g_clear_pointer(&file->naming.functions, g_hash_table_unref);
    g_clear_pointer(&file->naming.unnamed, g_array_unref);
    ebs_close(&file->fd);
    ebs_close(&file->debug_fd);
    g_free(file->path);
    g_free(file->build_id);
    g_free(file);
}

ebs_elf *ebs_code_file_read(const ebs_code_file *file)
{
    ebs_elf *elf = NULL;
    if (file->fd >= 0)
        ebs_error_free(ebs_elf_open(file->fd, file->path, &elf));
    else if (file->kind == EBS_MODULE_VDSO)
        elf = file->machine->open_vdso(file->machine->context);
    return elf;
}

void ebs_code_files_init(ebs_code_files *files, const ebs_machine *machine)
{
    files->machine = machine;
    files->all = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_code_file_free);
    files->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    files->kernel = add_file(files, EBS_MODULE_KERNEL, "[kernel]");
    files->unknown = add_file(files, EBS_MODULE_UNKNOWN, "[unknown]");
    files->language = add_file(files, EBS_MODULE_UNKNOWN, "[language]");
    files->language->is_language = true;
    files->kernel->users = files->unknown->users = files->language->users = 1;
}

void ebs_code_files_clear(ebs_code_files *files)
{
    g_clear_pointer(&files->by_identity, g_hash_table_unref);
    g_clear_pointer(&files->all, g_ptr_array_unref);
    g_clear_pointer(&files->generated_identity, g_free);
}

static ebs_code_file *find_by_path(ebs_code_files *files, ebs_module_kind kind, const char *path,
                                   const char *build_id)
{
    g_autofree char *identity = g_strdup_printf("%d %s %s", kind, build_id ? build_id : "", path);
    ebs_code_file *file = g_hash_table_lookup(files->by_identity, identity);
    if (file)
        return file;
    file = add_file(files, kind, path);
    file->build_id = g_strdup(build_id);
    g_hash_table_insert(files->by_identity, g_steal_pointer(&identity), file);
    return file;
}

ebs_code_file *ebs_code_files_unreadable(ebs_code_files *files, const char *path)
{
    return find_by_path(files, EBS_MODULE_UNKNOWN, path, NULL);
}

ebs_code_file *ebs_code_files_kernel_part(ebs_code_files *files, const ebs_mapping_report *report)
{
    return find_by_path(files, EBS_MODULE_KERNEL, report->path, report->build_id);
}

ebs_code_file *ebs_code_files_new_jit(ebs_code_files *files, pid_t pid, const ebs_code_file *parent)
{
    ebs_code_file *file = add_file(files, EBS_MODULE_JIT, "[jit]");
    if (files->machine->jit_symbols)
        file->naming.symbols = files->machine->jit_symbols(files->machine->context, pid);
    if (file->naming.symbols && parent && parent->naming.symbols)
        ebs_jit_symbols_inherit(file->naming.symbols, parent->naming.symbols);
    return file;
}

static int64_t mtime_of(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * EBS_SECOND +
                     (uint64_t)status->st_mtim.tv_nsec);
}

/* An open file's inode is not used again, but it can be written over. */
static bool is_unchanged(const ebs_code_file *file, const struct stat *status)
{
    return (uint64_t)status->st_size == file->size && mtime_of(status) == file->mtime_ns;
}

static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static int open_mapped(const ebs_machine *machine, pid_t tid, const ebs_mapping_report *report)
{
    errno = 0;
    return machine->open_mapped_file ? machine->open_mapped_file(machine->context, tid, report)
                                     : -1;
}

static ebs_code_file *not_opened(ebs_code_files *files, const ebs_mapping_report *report,
                                 int errnum)
{
    ebs_code_file *file = find_by_path(files, EBS_MODULE_UNKNOWN, report->path, report->build_id);
    if (errnum == EMFILE || errnum == ENFILE)
        g_atomic_int_set(&file->no_descriptor, true);
    return file;
}

/* The kernel gives out the lowest free descriptor. The last quarter is kept for events, and for
 * the files that turn out to have samples. */
static bool is_scarce(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd >= limit.rlim_cur / 4 * 3;
}

static void postpone(ebs_code_file *file, pid_t tid, const ebs_mapping_report *report)
{
    file->postponed.tid = tid;
    file->postponed.report = *report;
    file->postponed.report.path = file->path;
    file->postponed.report.build_id = file->build_id;
}

ebs_code_file *ebs_code_files_open_postponed(ebs_code_files *files, ebs_code_file *file)
{
    if (file->kind != EBS_MODULE_ELF || file->fd >= 0)
        return file;
    file->fd = open_mapped(files->machine, file->postponed.tid, &file->postponed.report);
    return file->fd >= 0 ? file : not_opened(files, &file->postponed.report, errno);
}

static char *without_deleted(const char *path)
{
    return g_strndup(path, strlen(path) - (g_str_has_suffix(path, EBS_DELETED_SUFFIX)
                                               ? strlen(EBS_DELETED_SUFFIX)
                                               : 0));
}

static ebs_code_file *find_file(ebs_code_files *files, pid_t tid, ebs_mapping_report report)
{
    g_autofree char *path = without_deleted(report.path);
    report.path = path;
    g_autofree char *identity =
        g_strdup_printf("%" PRIx64 ":%" PRIx64 ":%s %s", report.device, report.inode,
                        report.build_id ? report.build_id : "", path);
    ebs_code_file *file = g_hash_table_lookup(files->by_identity, identity);
    struct stat status;
    if (file && fstat(file->fd, &status) == 0 && is_unchanged(file, &status))
        return file;
    if (g_strcmp0(identity, files->generated_identity) == 0)
        return NULL;

    ebs_autoclose int fd = open_mapped(files->machine, tid, &report);
    if (fd < 0 || fstat(fd, &status) != 0 || !is_elf(fd)) {
        if (!g_str_has_prefix(path, "/memfd:"))
            return not_opened(files, &report, fd < 0 ? errno : 0);
        g_free(files->generated_identity);
        files->generated_identity = g_steal_pointer(&identity);
        return NULL;
    }
    if (!file || file->fd >= 0 || !is_unchanged(file, &status)) {
        file = add_file(files, *path == '/' ? EBS_MODULE_ELF : EBS_MODULE_VDSO, path);
        file->build_id = g_strdup(report.build_id);
        file->size = (uint64_t)status.st_size;
        file->mtime_ns = mtime_of(&status);
        const ebs_machine *machine = files->machine;
        file->in_container =
            *path == '/' && machine->is_in_container &&
            machine->is_in_container(machine->context, tid, path, fd, &file->debug_fd);
        g_hash_table_replace(files->by_identity, g_steal_pointer(&identity), file);
    }
    if (status.st_nlink > 0 && *path == '/' && is_scarce(fd))
        postpone(file, tid, &report);
    else
        file->fd = ebs_steal_fd(&fd);
    return file;
}

bool ebs_is_jitdump(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && g_str_has_prefix(name, "/jit-") && strstr(name, ".dump");
}

void ebs_code_file_add_jitdump(ebs_code_file *jit, pid_t tid, const ebs_mapping_report *report)
{
    g_autofree char *path = without_deleted(report->path);
    ebs_mapping_report growing = *report;
    growing.path = path;
    growing.realtime_ns = INT64_MAX;
    int fd = jit->naming.symbols ? open_mapped(jit->machine, tid, &growing) : -1;
    if (fd >= 0)
        ebs_jit_symbols_add_dump(jit->naming.symbols, fd);
}

ebs_code_file *ebs_code_files_find(ebs_code_files *files, pid_t tid,
                                   const ebs_mapping_report *report)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                            "[heap",  "[stack",    "[anon"};
    const char *path = report->path;
    for (size_t i = 0; i < G_N_ELEMENTS(anonymous); i++)
        if (!path[0] || g_str_has_prefix(path, anonymous[i]))
            return NULL;
    /* A 32-bit process has another vDSO than ebs's, which is read as a file would be. */
    bool is_vdso = g_str_equal(path, "[vdso]");
    if (is_vdso && report->start > UINT32_MAX && files->machine->open_vdso)
        return find_by_path(files, EBS_MODULE_VDSO, path, NULL);
    return path[0] == '/' || (is_vdso && report->start <= UINT32_MAX)
               ? find_file(files, tid, *report)
               : find_by_path(files, EBS_MODULE_UNKNOWN, path, report->build_id);
}

static gboolean is_among(void *identity G_GNUC_UNUSED, void *file, void *retired)
{
    return g_ptr_array_find(retired, file, NULL);
}

void ebs_code_files_retire(ebs_code_files *files, GPtrArray *retired)
{
    unsigned idle = 0;
    for (guint i = 0; i < files->all->len; i++) {
        ebs_code_file *file = files->all->pdata[i];
        file->idle_rounds = file->users ? 0 : file->idle_rounds + 1;
        idle += !file->users;
    }
    unsigned patience = idle > MOST_IDLE_FILES  ? 0
                        : idle > FEW_IDLE_FILES ? IDLE_ROUNDS
                                                : G_MAXUINT;
    for (guint i = files->all->len; i-- > 0;) {
        const ebs_code_file *file = files->all->pdata[i];
        if (file->idle_rounds > (file->kind == EBS_MODULE_JIT ? 0 : patience))
            g_ptr_array_add(retired, g_ptr_array_steal_index_fast(files->all, i));
    }
    if (retired->len)
        g_hash_table_foreach_remove(files->by_identity, is_among, retired);
}
