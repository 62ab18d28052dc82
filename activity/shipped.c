#include "activity/shipped.h"

#include <string.h>

#include "base/embed.h"
#include "shipped_files.h"

#define CPU_TABLES "cpus/"

#define EMBED(symbol, file) EBS_EMBED(shipped_##symbol, "configs/" file);
EBS_SHIPPED_FILES(EMBED)

#define ENTRY(symbol, file) {file, shipped_##symbol},
static const struct {
    const char *name;
    const char *text;
} files[] = {EBS_SHIPPED_FILES(ENTRY)};

const char *ebs_shipped_text(const char *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (g_ascii_strcasecmp(files[i].name, file) == 0)
            return files[i].text;
    return NULL;
}

GStrv ebs_shipped_activities(void)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const char *name = files[i].name;
        if (g_str_has_suffix(name, ".xml") && !g_str_equal(name, EBS_SHIPPED_EVENTS) &&
            !g_str_has_prefix(name, CPU_TABLES))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(".xml")));
    }
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

GStrv ebs_shipped_cpu_tables(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (g_str_has_prefix(files[i].name, CPU_TABLES))
            g_strv_builder_add(names, files[i].name);
    return g_strv_builder_end(names);
}
