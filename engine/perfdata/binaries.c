#include "engine/perfdata/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/elf_parts.h"
#include "binary/elf/mapped_file.h"
#include "engine/perfdata/kernel.h"

#define VDSO "[vdso]"

struct ebs_perf_binaries {
    ebs_machine machine;
    const ebs_perf_recording *recording;
    const ebs_perf_survey *survey;
    const char *const *symbol_paths;
    ebs_notices *notices;
    bool other_host; /* the recording names a host, or a kernel, that is not this one */
    int this_host;   /* atomic: it names this one, or a file's inode has shown that it is */

    /* The importing thread's. */
    ebs_finder *finder;
    GHashTable *missing; /* what was looked for in vain */

    /* The writing thread's. */
    ebs_finder *kernel_finder;
    ebs_perf_kernel *kernel;
    bool gave_remedy;
};

static bool is_same_boot(ebs_perf_binaries *binaries)
{
    int64_t boot_ns = ebs_clock_ns(CLOCK_REALTIME) - ebs_clock_ns(CLOCK_BOOTTIME);
    return g_atomic_int_get(&binaries->this_host) && binaries->recording->mtime_ns >= boot_ns;
}

static int descriptor_of(ebs_elf *found)
{
    g_autoptr(ebs_elf) elf = found;
    return elf && elf->fd >= 0 ? fcntl(elf->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

/* Another machine may have another file at the same inode. */
static int open_by_inode(ebs_perf_binaries *binaries, const ebs_mapping_report *report)
{
    if (!report->inode || binaries->other_host)
        return -1;
    int fd = ebs_mapped_file_open(&(ebs_mapped_file){
        .pid = -1,
        .path = report->path,
        .inode = report->inode,
        .generation = report->generation,
        .mapped_at = binaries->recording->mtime_ns,
    });
    if (fd >= 0)
        g_atomic_int_set(&binaries->this_host, true);
    return fd;
}

static int open_by_name(ebs_perf_binaries *binaries, const char *recorded)
{
    g_autofree char *name = g_path_get_basename(recorded);
    for (const char *const *folder = binaries->symbol_paths; folder && *folder; folder++) {
        const char *const names[] = {recorded, name};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            g_autofree char *path = g_build_filename(*folder, names[i], NULL);
            int fd = descriptor_of(ebs_elf_with_id(path, ""));
            if (fd < 0)
                continue;
            ebs_notice(binaries->notices,
                       "%s is taken from --symbol-path by its name alone, since the recording has "
                       "no build ID for it; names are wrong if it is another build",
                       name);
            return fd;
        }
    }
    return -1;
}

static int open_mapped_file(void *context, pid_t tid G_GNUC_UNUSED,
                            const ebs_mapping_report *report)
{
    ebs_perf_binaries *binaries = context;
    g_autofree char *key =
        g_strdup_printf("%" PRIx64 " %s %s", report->inode, report->build_id ?: "", report->path);
    int fd = -1;
    if (!g_hash_table_contains(binaries->missing, key)) {
        ebs_binary_identity wanted = {.path = report->path, .build_id = report->build_id};
        fd = report->build_id ? descriptor_of(ebs_finder_binary(binaries->finder, &wanted))
                              : open_by_inode(binaries, report);
        if (fd < 0 && !report->build_id)
            fd = open_by_name(binaries, report->path);
    }
    if (fd < 0) {
        g_hash_table_add(binaries->missing, g_steal_pointer(&key));
        errno = ENOENT;
    }
    return fd;
}

/* A map that was made after the recording is of a later process with the same ID. */
static ebs_symbols *jit_symbols(void *context, pid_t pid)
{
    ebs_perf_binaries *binaries = context;
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
    struct statx status;
    if (!g_atomic_int_get(&binaries->this_host) ||
        statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) != 0)
        return NULL;
    int64_t made_s = (status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime).tv_sec;
    return made_s <= binaries->recording->mtime_ns / EBS_SECOND ? ebs_symbols_of_jit(pid) : NULL;
}

static ebs_elf *open_vdso(void *context)
{
    ebs_perf_binaries *binaries = context;
    const char *build_id = g_hash_table_lookup(binaries->recording->build_ids, VDSO);
    ebs_elf *elf = NULL;
    if (build_id) {
        ebs_finder *finder = ebs_finder_new(NULL);
        elf = ebs_finder_binary(finder, &(ebs_binary_identity){.path = VDSO, .build_id = build_id});
        ebs_finder_free(finder);
    } else if (is_same_boot(binaries)) {
        ebs_error_free(ebs_elf_open_vdso(&elf));
    }
    return elf;
}

static ebs_symbols *kernel_symbols(void *context, char **cause)
{
    ebs_perf_binaries *binaries = context;
    if (!binaries->kernel) {
        binaries->kernel =
            ebs_perf_kernel_new(binaries->survey->kernel_parts, binaries->recording->kernel_release,
                                binaries->kernel_finder, is_same_boot(binaries));
        *cause = ebs_perf_kernel_why_unnamed(binaries->kernel);
    }
    return ebs_perf_kernel_symbols(binaries->kernel);
}

static char *unreadable_notice(void *context, const char *path, const char *build_id)
{
    ebs_perf_binaries *binaries = context;
    g_autofree char *file =
        build_id ? g_strdup_printf("%s (build ID %s)", path, build_id) : g_strdup(path);
    if (binaries->gave_remedy)
        return g_strdup_printf("%s is not here either", file);
    binaries->gave_remedy = true;
    return g_strdup_printf("%s is not here as it was recorded, so it has no names; import with its "
                           "folder as --symbol-path, or unpack a 'perf archive' in ~/.debug",
                           file);
}

ebs_perf_binaries *ebs_perf_binaries_new(const ebs_perf_recording *recording,
                                         const ebs_perf_survey *survey,
                                         const char *const *symbol_paths, ebs_notices *notices)
{
    struct utsname here;
    uname(&here);
    bool other_host =
        (recording->host && !g_str_equal(recording->host, here.nodename)) ||
        (recording->kernel_release && !g_str_equal(recording->kernel_release, here.release));
    ebs_perf_binaries *binaries = g_new(ebs_perf_binaries, 1);
    *binaries = (ebs_perf_binaries){
        .machine = {.context = binaries,
                    .open_mapped_file = open_mapped_file,
                    .jit_symbols = jit_symbols,
                    .open_vdso = open_vdso,
                    .kernel_symbols = kernel_symbols,
                    .unreadable_notice = unreadable_notice},
        .recording = recording,
        .survey = survey,
        .symbol_paths = symbol_paths,
        .notices = notices,
        .other_host = other_host,
        .this_host = !other_host && recording->host && recording->kernel_release,
        .finder = ebs_finder_new(symbol_paths),
        .missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .kernel_finder = ebs_finder_new(symbol_paths),
    };
    return binaries;
}

void ebs_perf_binaries_free(ebs_perf_binaries *binaries)
{
    g_clear_pointer(&binaries->kernel, ebs_perf_kernel_free);
    ebs_finder_free(binaries->finder);
    ebs_finder_free(binaries->kernel_finder);
    g_hash_table_unref(binaries->missing);
    g_free(binaries);
}

const ebs_machine *ebs_perf_binaries_machine(const ebs_perf_binaries *binaries)
{
    return &binaries->machine;
}
