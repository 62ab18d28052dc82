#include "pmu/tables.h"

/* libpfm4 ships its own copy of the kernel's header, and the two cannot be included together. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#include "base/text.h"
#include "pmu/cpu.h"

#define FORCED_TABLE "LIBPFM_FORCE_PMU"

/* CPUs that libpfm4 4.13 does not know, though it has a table for their kind of core. On a hybrid
 * CPU that is the performance core. */
static const struct {
    const char *cpus;
    const char *table;
} relatives[] = {
    {"GenuineIntel-6-(CF|97|9A|B7|BA|BF|D7)", "spr"},
    {"AuthenticAMD-25-[167A][0-9A-F]", "amd64_fam19h_zen4"},
};

static bool borrowed;

static bool describes_core(int table, pfm_pmu_info_t *info)
{
    *info = (pfm_pmu_info_t){.size = sizeof *info};
    return pfm_get_pmu_info((pfm_pmu_t)table, info) == PFM_SUCCESS && info->is_present &&
           info->type == PFM_PMU_TYPE_CORE;
}

/* The library that is loaded may have more tables than the header that ebs was built with. */
#define EACH_CORE_TABLE(info)                                                                      \
    for (int table = 0; table < 4 * PFM_PMU_MAX; table++)                                          \
        if (describes_core(table, &(info)))

static GStrv core_table_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    pfm_pmu_info_t info;
    EACH_CORE_TABLE(info)
    {
        if (info.pmu != PFM_PMU_INTEL_X86_ARCH) /* a few events that every Intel CPU has */
            g_strv_builder_add(names, info.name);
    }
    return g_strv_builder_end(names);
}

/* The library takes the choice only from the environment, which the application must not see. */
static void borrow_table(void)
{
    g_autofree char *id = ebs_cpu_id(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(relatives) && !borrowed; i++) {
        borrowed = ebs_cpu_id_matches(relatives[i].cpus, id);
        if (!borrowed)
            continue;
        pfm_terminate();
        g_setenv(FORCED_TABLE, relatives[i].table, TRUE);
        pfm_initialize();
        g_unsetenv(FORCED_TABLE);
    }
}

static void start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    pfm_initialize();
    g_auto(GStrv) tables = core_table_names();
    if (!tables[0] && !g_getenv(FORCED_TABLE))
        borrow_table();
}

GStrv ebs_tables_of_cores(void)
{
    start();
    return core_table_names();
}

bool ebs_tables_know_cpu(void)
{
    g_auto(GStrv) tables = ebs_tables_of_cores();
    return tables[0] != NULL;
}

bool ebs_tables_are_borrowed(void)
{
    start();
    return borrowed;
}

/* "skl::INST_RETIRED" of "skl::INST_RETIRED.ANY_P:c=1". */
static char *event_part(const char *name)
{
    const char *table_end = strstr(name, "::");
    const char *event = table_end ? table_end + 2 : name;
    return g_strndup(name, event - name + strcspn(event, ":."));
}

static int find_event(const char *name)
{
    start();
    g_autofree char *event = event_part(name);
    return strchr(name, ',') ? PFM_ERR_NOTFOUND : pfm_find_event(event);
}

bool ebs_tables_have(const char *name)
{
    return find_event(name) >= 0;
}

static bool get_attribute(int event, int index, pfm_event_attr_info_t *attribute)
{
    *attribute = (pfm_event_attr_info_t){.size = sizeof *attribute};
    return pfm_get_event_attr_info(event, index, PFM_OS_PERF_EVENT_EXT, attribute) == PFM_SUCCESS;
}

static GStrv attribute_names(int event, bool masks_only)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    pfm_event_attr_info_t attribute;
    for (int i = 0; get_attribute(event, i, &attribute); i++)
        if (!masks_only || attribute.type == PFM_ATTR_UMASK)
            g_strv_builder_add(names, attribute.name);
    return g_strv_builder_end(names);
}

static ebs_error *explain(const char *name, int code)
{
    if (code != PFM_ERR_ATTR && code != PFM_ERR_UMASK)
        return ebs_error_usage("libpfm4 refuses it: %s", pfm_strerror(code));
    g_autofree char *event = event_part(name);
    g_auto(GStrv) known = attribute_names(find_event(name), false);
    g_auto(GStrv) parts = g_strsplit_set(name + strlen(event), ":.", -1);
    for (char **part = parts; *part; part++) {
        (*part)[strcspn(*part, "=")] = '\0';
        const char *nearest = ebs_text_nearest(*part, (const char *const *)known);
        if (!**part || (nearest && g_ascii_strcasecmp(nearest, *part) == 0))
            continue;
        g_autofree char *hint = ebs_text_suggest(*part, (const char *const *)known);
        return ebs_error_usage("%s has no unit mask or modifier '%s'; %s", event, *part, hint);
    }
    g_auto(GStrv) masks = attribute_names(find_event(name), true);
    g_autofree char *hint = ebs_text_suggest("", (const char *const *)masks);
    return ebs_error_usage("it needs a unit mask after a colon; %s", hint);
}

ebs_error *ebs_tables_lookup(const char *name, struct perf_event_attr *attr)
{
    start();
    /* The library writes its own idea of the structure, which may be longer than the kernel's. */
    struct perf_event_attr encoded[2] = {0};
    pfm_perf_encode_arg_t request = {.attr = encoded, .size = sizeof request};
    int code =
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
    if (code != PFM_SUCCESS)
        return explain(name, code);
    attr->type = encoded->type;
    attr->config = encoded->config;
    attr->config1 = encoded->config1;
    attr->config2 = encoded->config2;
    attr->exclusive = encoded->exclusive;
    return NULL;
}

static void visit_event(const pfm_event_info_t *event, ebs_name_visitor *visit, void *context)
{
    bool has_masks = false;
    pfm_event_attr_info_t mask;
    for (int i = 0; get_attribute(event->idx, i, &mask); i++) {
        if (mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        g_autofree char *name = g_strdup_printf("%s:%s", event->name, mask.name);
        int length = (int)strlen(event->desc) - g_str_has_suffix(event->desc, ".");
        g_autofree char *description = g_strdup_printf("%.*s: %s", length, event->desc, mask.desc);
        visit(name, description, context);
    }
    if (!has_masks)
        visit(event->name, event->desc, context);
}

void ebs_tables_each(ebs_name_visitor *visit, void *context)
{
    start();
    pfm_pmu_info_t info;
    EACH_CORE_TABLE(info)
    {
        for (int index = info.first_event; index >= 0; index = pfm_get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(index, PFM_OS_PERF_EVENT_EXT, &event) == PFM_SUCCESS)
                visit_event(&event, visit, context);
        }
    }
}
