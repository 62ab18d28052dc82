#include "engine/plan/probes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/text.h"
#include "binary/elf/safe_open.h"
#include "binary/symbols/probe_sites.h"
#include "pmu/spelling.h"

typedef struct {
    bool is_usdt;
    const char *path;
    const char *wanted;
    char *head; /* the name up to `wanted` */
} query;

static void clear_probe(void *data)
{
    g_free(((ebs_probe *)data)->name);
    g_array_unref(((ebs_probe *)data)->sites);
}

void ebs_probe_list_free(ebs_probe_list *list)
{
    if (!list)
        return;
    ebs_close(&list->file);
    g_array_unref(list->probes);
    g_free(list);
}

/* A bare name is a file here, or a command, or one of the libraries beside the C library. */
static char *full_path(const char *path)
{
    if (strchr(path, '/') || g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_strdup(path);
    char *command = g_find_program_in_path(path);
    Dl_info libc;
    if (command || !dladdr(gnu_get_libc_version(), &libc))
        return command ? command : g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(libc.dli_fname);
    return g_build_filename(folder, path, NULL);
}

static ebs_error *open_file(const query *asked, int *file, ebs_elf **elf)
{
    g_autofree char *path = full_path(asked->path);
    struct stat status;
    int located = open(path, O_PATH | O_CLOEXEC);
    if (located < 0)
        return ebs_error_usage("cannot open %s: %s; give the path of the program or the library",
                               asked->path, g_strerror(errno));
    *file = ebs_open_located(located, &status);
    g_autofree char *real = realpath(path, NULL);
    if (*file >= 0)
        ebs_error_free(ebs_elf_open(*file, real ? real : path, elf));
    return *elf ? NULL
                : ebs_error_usage("%s is not an ELF file that you can read; name the program or "
                                  "the library itself, not a script that starts it",
                                  path);
}

/* "ns::parse" stands for each "ns::parse(...)", and a USDT site's name for it in any provider. */
static bool is_named(const query *asked, const ebs_probe_site *site)
{
    if (asked->is_usdt && !strchr(asked->wanted, ':'))
        return g_pattern_match_simple(asked->wanted, strchr(site->name, ':') + 1);
    return g_str_equal(site->symbol, asked->wanted) || g_str_equal(site->name, asked->wanted) ||
           (g_str_has_prefix(site->name, asked->wanted) &&
            site->name[strlen(asked->wanted)] == '(' && !strstr(site->name, "[clone "));
}

static void add_site(ebs_probe *probe, const ebs_probe_site *site)
{
    EBS_EACH(ebs_uprobe_site, known, probe->sites)
        if (known->offset == site->offset)
            return;
    g_array_append_val(probe->sites, ((ebs_uprobe_site){site->offset, site->semaphore}));
}

/* Sites come in the order of their names, so a probe that is there already is the last. */
static void add_to_probe(GArray *probes, const char *head, const char *tail,
                         const ebs_probe_site *site)
{
    g_autofree char *name = g_strconcat(head, tail, NULL);
    if (!probes->len || !g_str_equal(g_array_index(probes, ebs_probe, probes->len - 1).name, name))
        g_array_append_val(probes,
                           ((ebs_probe){g_steal_pointer(&name),
                                        g_array_new(FALSE, FALSE, sizeof(ebs_uprobe_site))}));
    add_site(&g_array_index(probes, ebs_probe, probes->len - 1), site);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const ebs_probe_site *)a)->name, ((const ebs_probe_site *)b)->name);
}

static ebs_error *add_named(const query *asked, const GArray *sites, GArray *probes)
{
    EBS_EACH(ebs_probe_site, site, sites) {
        if (!is_named(asked, site))
            continue;
        if (site->is_indirect)
            return ebs_error_usage("%s is an indirect function, which only chooses the code for "
                                   "this CPU; probe that code, which `ebs events '%s*%s*'` lists "
                                   "if the debug symbols are installed",
                                   asked->wanted, asked->head, asked->wanted);
        add_to_probe(probes, asked->head, asked->wanted, site);
    }
    return NULL;
}

static void add_matches(const query *asked, GArray *sites, GArray *probes)
{
    g_array_sort(sites, by_name);
    EBS_EACH(ebs_probe_site, site, sites)
        if (!site->is_indirect && (g_pattern_match_simple(asked->wanted, site->name) ||
                                   (asked->is_usdt && is_named(asked, site))))
            add_to_probe(probes, asked->head, site->name, site);
}

static ebs_error *explain_no_match(const query *asked, const GArray *sites)
{
    if (asked->is_usdt && !sites->len)
        return ebs_error_usage("%s has no USDT sites; build it with them (often --enable-dtrace), "
                               "or probe a function with uprobe:%s:SYMBOL",
                               asked->path, asked->path);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    EBS_EACH(ebs_probe_site, site, sites) {
        g_autofree char *bare = g_strndup(site->name, strcspn(site->name, "("));
        g_strv_builder_add(builder, bare);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    const char *nearest = ebs_text_nearest(asked->wanted, (const char *const *)names);
    g_autofree char *guess = nearest ? g_strdup_printf("did you mean %s? ", nearest) : NULL;
    return ebs_error_usage(
        "%s has no %s %s; %s`ebs events '%s*'` lists those that it has%s", asked->path,
        asked->is_usdt ? "USDT site" : "function", asked->wanted, guess ? guess : "", asked->head,
        asked->is_usdt || guess ? ""
                                : ". An inlined function has no entry, and a stripped file needs "
                                  "its debug symbols installed");
}

/* A breakpoint in the middle of an instruction would corrupt the program, so an address must be
 * known to start a function. */
static ebs_error *add_address(const query *asked, ebs_elf *elf, uint64_t address, GArray *probes)
{
    g_autoptr(GArray) sites = ebs_function_site_at(elf, address);
    if (!sites->len)
        return ebs_error_usage("no function of %s starts at %s; give an address as `nm` or "
                               "`ebs report` shows it",
                               asked->path, asked->wanted);
    add_to_probe(probes, asked->head, asked->wanted, &g_array_index(sites, ebs_probe_site, 0));
    return NULL;
}

static ebs_error *find(const query *asked, ebs_probe_list *list)
{
    g_autoptr(ebs_elf) elf = NULL;
    EBS_TRY(open_file(asked, &list->file, &elf));
    guint64 address;
    if (!asked->is_usdt && g_str_has_prefix(asked->wanted, "0x") &&
        g_ascii_string_to_unsigned(asked->wanted + 2, 16, 0, UINT64_MAX, &address, NULL))
        return add_address(asked, elf, address, list->probes);
    g_autoptr(GArray) sites = asked->is_usdt ? ebs_usdt_sites(elf) : ebs_function_sites(elf);
    /* A C++ name may have a star of its own, so it is first taken as it is. */
    if (!asked->is_usdt || !ebs_name_has_wildcard(asked->wanted))
        EBS_TRY(add_named(asked, sites, list->probes));
    if (!list->probes->len && ebs_name_has_wildcard(asked->wanted))
        add_matches(asked, sites, list->probes);
    return list->probes->len ? NULL : explain_no_match(asked, sites);
}

ebs_error *ebs_probes_find(const char *name, ebs_probe_list **out)
{
    g_auto(GStrv) parts = g_strsplit(name, ":", 3);
    if (g_strv_length(parts) < 3 || !*parts[1] || !*parts[2])
        return ebs_error_usage("write a probe as uprobe:PATH:SYMBOL or usdt:PATH:PROVIDER:NAME");
    g_autofree char *head = g_strconcat(parts[0], ":", parts[1], ":", NULL);
    g_autoptr(ebs_probe_list) list = g_new(ebs_probe_list, 1);
    *list = (ebs_probe_list){-1, g_array_new(FALSE, FALSE, sizeof(ebs_probe))};
    g_array_set_clear_func(list->probes, clear_probe);
    EBS_TRY(find(&(query){g_str_equal(parts[0], "usdt"), parts[1], parts[2], head}, list));
    *out = g_steal_pointer(&list);
    return NULL;
}
