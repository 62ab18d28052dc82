/* The names come from the first of these that is the recorded kernel: the running one, the copy of
 * /proc/kallsyms in perf's cache, a vmlinux. A kernel starts at another address at each boot, so
 * perf notes where one symbol was. Modules move independently, and are named only in the same boot.
 */
#include "engine/perfdata/kernel.h"

#include <elf.h>

#include "base/cleanup.h"
#include "binary/elf/elf_parts.h"
#include "binary/ranges.h"
#include "binary/symbols/symbol_source.h"
#include "engine/perfdata/mapping.h"
#include "pmu/advice.h"

#define KALLSYMS "/proc/kallsyms"

struct ebs_perf_kernel {
    const GPtrArray *parts;
    ebs_ranges others; /* all but the image; the values index `parts` */
    const ebs_perf_mapping *image;
    ebs_elf *vmlinux;
    ebs_symbols *symbols; /* NULL if none were found */
    uint64_t shift;       /* add it to a recorded address to get the one that `symbols` know */
    bool knows_modules;
    bool hidden; /* it is the running kernel, but this user may not see its symbols */
};

typedef struct {
    ebs_symbols source;
    ebs_perf_kernel *kernel;
} kernel_symbols;

static char *running_build_id(void)
{
    g_autofree char *notes = NULL;
    size_t size = 0;
    g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const void *)(notes + at);
        const char *name = (const char *)(note + 1);
        size_t name_room = ((size_t)note->n_namesz + 3) & ~(size_t)3;
        at += sizeof *note + name_room + (((size_t)note->n_descsz + 3) & ~(size_t)3);
        if (at <= size && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(name, "GNU", sizeof "GNU") == 0)
            return ebs_build_id_text((const uint8_t *)name + name_room, note->n_descsz);
    }
    return NULL;
}

/* In a file like /proc/kallsyms; 0 if it is not there, or hidden. */
static uint64_t address_in_list(const char *path, const char *name)
{
    g_autoptr(FILE) file = path && *name ? fopen(path, "re") : NULL;
    g_autofree char *ending = g_strdup_printf(" %s\n", name);
    char line[1024];
    while (file && fgets_unlocked(line, sizeof line, file))
        if (g_str_has_suffix(line, ending))
            return strtoull(line, NULL, 16);
    return 0;
}

static bool use_running_kernel(ebs_perf_kernel *kernel, bool same_boot)
{
    const ebs_mapping_report *image = &kernel->image->report;
    g_autofree char *build_id = running_build_id();
    if (image->build_id ? g_strcmp0(image->build_id, build_id) != 0 : !same_boot)
        return false;
    if (!ebs_kernel_symbols_visible()) {
        kernel->hidden = true;
        return false;
    }
    /* perf notes 0 if it could not see the address itself. */
    uint64_t now = image->file_offset ? address_in_list(KALLSYMS, kernel->image->symbol) : 0;
    kernel->knows_modules = same_boot && now == image->file_offset;
    if (!kernel->knows_modules && !(image->build_id && now))
        return false;
    kernel->shift = now - image->file_offset;
    kernel->symbols = ebs_symbols_of_kernel();
    return true;
}

static bool use_cached_list(ebs_perf_kernel *kernel)
{
    const ebs_mapping_report *image = &kernel->image->report;
    g_autofree char *path = ebs_perf_cache_path(image->build_id, "kallsyms");
    uint64_t listed = address_in_list(path, kernel->image->symbol);
    if (!listed)
        return false;
    kernel->shift = listed - image->file_offset;
    kernel->symbols = ebs_symbols_of_kernel_list(path);
    return true;
}

/* "_text" is where the first section of code begins. */
static void use_vmlinux(ebs_perf_kernel *kernel, ebs_finder *finder, const char *release)
{
    const ebs_mapping_report *image = &kernel->image->report;
    g_autofree char *path = g_strconcat("/usr/lib/debug/boot/vmlinux-", release, NULL);
    ebs_binary_identity wanted = {.path = path, .build_id = image->build_id};
    if (!g_str_equal(kernel->image->symbol, "_text"))
        return;
    kernel->vmlinux =
        ebs_finder_debug_file(finder, &wanted, NULL) ?: ebs_finder_binary(finder, &wanted);
    for (size_t i = 0; kernel->vmlinux && i < kernel->vmlinux->section_count; i++) {
        if (kernel->vmlinux->sections[i].sh_flags & SHF_EXECINSTR) {
            kernel->shift = kernel->vmlinux->sections[i].sh_addr - image->file_offset;
            kernel->symbols = ebs_symbols_of_pair(kernel->vmlinux, NULL);
            return;
        }
    }
}

ebs_perf_kernel *ebs_perf_kernel_new(const GPtrArray *parts, const char *release,
                                     ebs_finder *finder, bool same_boot)
{
    ebs_perf_kernel *kernel = g_new0(ebs_perf_kernel, 1);
    kernel->parts = parts;
    for (guint i = 0; i < parts->len; i++) {
        const ebs_perf_mapping *part = parts->pdata[i];
        if (!g_str_equal(part->report.path, EBS_KERNEL_IMAGE))
            ebs_ranges_add(&kernel->others, part->report.start, part->report.length, i);
        else if (part->symbol)
            kernel->image = part;
    }
    ebs_ranges_sort(&kernel->others);
    if (kernel->image && !use_running_kernel(kernel, same_boot) && kernel->image->report.build_id &&
        kernel->image->report.file_offset && !use_cached_list(kernel))
        use_vmlinux(kernel, finder, release);
    return kernel;
}

void ebs_perf_kernel_free(ebs_perf_kernel *kernel)
{
    g_clear_pointer(&kernel->symbols, ebs_symbols_free);
    g_clear_pointer(&kernel->vmlinux, ebs_elf_free);
    ebs_ranges_clear(&kernel->others);
    g_free(kernel);
}

char *ebs_perf_kernel_why_unnamed(const ebs_perf_kernel *kernel)
{
    if (kernel->symbols)
        return NULL;
    if (kernel->hidden)
        return ebs_advice_for_kernel_symbols();
    if (!kernel->image || !kernel->image->report.file_offset)
        return g_strdup("the recording does not say where the kernel was in memory");
    if (!kernel->image->report.build_id)
        return g_strdup("the recording does not give the kernel's build ID; import it where it was "
                        "made, before that machine restarts");
    return g_strdup_printf("the recorded kernel (build ID %s) is not here; unpack a 'perf archive' "
                           "in ~/.debug, or give the folder of its vmlinux as --symbol-path",
                           kernel->image->report.build_id);
}

static bool is_module(const ebs_perf_mapping *part, const char *name)
{
    g_autofree char *path = name ? g_strdup_printf("[%s]", name) : NULL;
    return g_strcmp0(path, part->report.path) == 0;
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    ebs_perf_kernel *kernel = ((kernel_symbols *)source)->kernel;
    const ebs_range *range = ebs_ranges_next_at(&kernel->others, address, NULL);
    const ebs_perf_mapping *part = range ? kernel->parts->pdata[range->value] : NULL;
    if (part && part->symbol) {
        *symbol = (ebs_symbol){.start = part->report.start, .name = part->symbol};
        return true;
    }
    if (!kernel->symbols || !ebs_symbols_find(kernel->symbols, address + kernel->shift, symbol))
        return false;
    symbol->start -= kernel->shift;
    if (!part)
        return !symbol->kernel_module || kernel->knows_modules;
    bool is_its_own = kernel->knows_modules && is_module(part, symbol->kernel_module);
    symbol->kernel_module = NULL;
    return is_its_own;
}

static void clear(ebs_symbols *source G_GNUC_UNUSED)
{
}

ebs_symbols *ebs_perf_kernel_symbols(ebs_perf_kernel *kernel)
{
    kernel_symbols *symbols = g_new(kernel_symbols, 1);
    *symbols = (kernel_symbols){{.find = find, .clear = clear}, kernel};
    return &symbols->source;
}
