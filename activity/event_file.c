#include "activity/event_file.h"

#include <errno.h>

#include "activity/metrics.h"
#include "activity/shipped.h"
#include "pmu/cpu.h"

#define UNGROUPED_METRICS "metrics"

/* A <cpu> element: one family of CPUs that a table is for. */
typedef struct {
    char *id;
    char *pmu;
    uint64_t width;
} cpu_family;

static const ebs_setting cpu_settings[] = {
    {"cpu", "id", &ebs_type_name, offsetof(cpu_family, id), .required = true},
    {"cpu", "pmu", &ebs_type_name, .offset = offsetof(cpu_family, pmu)},
    {"cpu", "width", &ebs_type_count, offsetof(cpu_family, width), .min = 1, .max = 64},
    {0},
};

static void clear_family(cpu_family *family)
{
    g_free(family->id);
    g_free(family->pmu);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cpu_family, clear_family)

static ebs_error *check_pattern(const ebs_document *document, const xmlNode *element,
                                const char *attribute, const char *pattern)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern ? pattern : "", 0, 0, &fault);
    return regex ? NULL
                 : ebs_document_blame(document, element, attribute,
                                      ebs_error_usage("%s: %s", attribute, fault->message));
}

static ebs_error *read_family(const ebs_document *document, const xmlNode *element,
                              cpu_family *family)
{
    EBS_TRY(ebs_settings_read(cpu_settings, document, element, EBS_NO_NAMES, EBS_NO_NAMES, family));
    EBS_TRY(check_pattern(document, element, "id", family->id));
    return check_pattern(document, element, "pmu", family->pmu);
}

static ebs_error *check_file(const ebs_document *document)
{
    EBS_TRY(ebs_settings_check_root(document, "events"));
    return ebs_document_check(document, document->root, EBS_NAMES("version"),
                              EBS_NAMES("group", "metric", "cpu"));
}

static GPtrArray *new_groups(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_group_free);
}

/* A group's metric may use an event from outside the group, so metrics are checked later. */
static ebs_error *read_group(GPtrArray *groups, const ebs_document *document,
                             const xmlNode *element)
{
    g_autoptr(ebs_event_group) group = ebs_event_group_new();
    group->place = ebs_document_place(document, element, NULL);
    EBS_TRY(ebs_settings_read(ebs_group_settings, document, element, EBS_NO_NAMES,
                              EBS_NAMES("event", "ratio", "metric"), group));
    for (guint i = 0; i < groups->len; i++) {
        const ebs_event_group *first = groups->pdata[i];
        if (g_ascii_strcasecmp(first->name, group->name) == 0 &&
            !first->counting_with == !group->counting_with)
            return ebs_error_duplicate("group", group->name, first->place, group->place);
    }
    if (groups->len == EBS_MOST_GROUPS)
        return ebs_error_usage("there are too many groups; the limit for one file is %d",
                               EBS_MOST_GROUPS);
    ebs_xml_foreach(child, element)
        EBS_TRY(ebs_event_group_read(group, document, child));
    if (group->events->len == 0)
        return ebs_error_usage("group %s is empty; give it an <event>", group->name);
    EBS_TRY(ebs_event_group_fold(group));
    g_ptr_array_add(groups, g_steal_pointer(&group));
    return NULL;
}

static bool lists_event(const ebs_core_pmu *core, const char *name)
{
    g_autofree char *terms = core ? ebs_sysfs_pmu_text(core->name, "events", name) : NULL;
    return terms != NULL;
}

/* Leaves one group of each name: the one for counting where it applies, and else the other. */
static void choose_forms(GPtrArray *groups, bool counting, const ebs_core_pmu *core)
{
    for (guint i = groups->len; i-- > 0;) {
        const ebs_event_group *group = groups->pdata[i];
        if (group->counting_with && !(counting && lists_event(core, group->counting_with)))
            g_ptr_array_remove_index(groups, i);
    }
    for (guint i = groups->len; i-- > 0;) {
        const ebs_event_group *group = groups->pdata[i];
        for (guint j = 0; group && !group->counting_with && j < groups->len; j++) {
            const ebs_event_group *other = groups->pdata[j];
            if (other->counting_with && g_ascii_strcasecmp(other->name, group->name) == 0) {
                g_ptr_array_remove_index(groups, i);
                group = NULL;
            }
        }
    }
}

/* A group may define the event, with a code or a sample-after value. */
static ebs_event_setting *event_for_operand(const GPtrArray *groups, const char *name,
                                            const char *place)
{
    for (guint i = 0; i < groups->len; i++) {
        const ebs_event_setting *defined =
            ebs_events_find_operand(((ebs_event_group *)groups->pdata[i])->events, name);
        if (defined)
            return ebs_event_setting_copy(defined);
    }
    ebs_event_setting *event = ebs_event_setting_new(name);
    event->place = g_strdup(place);
    return event;
}

/* Metrics that stand in no group make one, whose events are the names that they have in braces. */
static ebs_error *complete_ungrouped(ebs_event_group *ungrouped, const GPtrArray *groups)
{
    ungrouped->name = g_strdup(UNGROUPED_METRICS);
    for (guint i = 0; i < ungrouped->metrics->len; i++) {
        const ebs_metric_setting *metric = ungrouped->metrics->pdata[i];
        g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
        for (size_t j = 0; j < ebs_formula_operand_count(formula); j++) {
            const char *name = ebs_formula_operand(formula, j);
            if (metric->formula[ebs_formula_operand_offset(formula, j)] == '{' &&
                !ebs_metrics_find_on(ungrouped->metrics, name, NULL) &&
                !ebs_events_find_operand(ungrouped->events, name))
                g_ptr_array_add(ungrouped->events,
                                event_for_operand(groups, name, metric->operand_places[j]));
        }
        EBS_TRY(ebs_error_at(ebs_event_group_check_length(ungrouped), metric->place));
    }
    return ebs_event_group_fold(ungrouped);
}

static ebs_error *read_groups(const ebs_document *document, bool counting, const ebs_core_pmu *core,
                              GPtrArray **groups)
{
    EBS_TRY(check_file(document));
    g_autoptr(GPtrArray) loaded = new_groups();
    g_autoptr(ebs_event_group) ungrouped = ebs_event_group_new();
    ebs_xml_foreach(child, document->root) {
        if (ebs_xml_is(child, "metric")) {
            EBS_TRY(ebs_event_group_read(ungrouped, document, child));
            continue;
        }
        g_auto(cpu_family) family = {0};
        EBS_TRY(ebs_document_blame(document, child, NULL,
                                   ebs_xml_is(child, "cpu") ? read_family(document, child, &family)
                                                            : read_group(loaded, document, child)));
    }
    choose_forms(loaded, counting, core);
    if (ungrouped->metrics->len) {
        EBS_TRY(complete_ungrouped(ungrouped, loaded));
        g_ptr_array_add(loaded, g_steal_pointer(&ungrouped));
    }
    *groups = g_steal_pointer(&loaded);
    return NULL;
}

static ebs_error *read_shipped(const char *file, ebs_document **document)
{
    g_autofree char *name = g_strconcat("configs/", file, NULL);
    return ebs_document_from_text(name, ebs_shipped_text(file), document);
}

static ebs_error *add_own_tables(const char *folder, GPtrArray *documents)
{
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    if (!directory)
        return ebs_error_usage(EBS_CPU_TABLES " names %s, which is not a folder that can be read; "
                                              "correct it, or unset it",
                               folder);
    for (const char *name; (name = g_dir_read_name(directory));) {
        if (!g_str_has_suffix(name, ".xml") || *name == '.')
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        ebs_document *document = NULL;
        EBS_TRY(ebs_document_read(path, &document));
        g_ptr_array_add(documents, document);
    }
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return g_strcmp0((*(ebs_document *const *)a)->name, (*(ebs_document *const *)b)->name);
}

/* Every CPU table, the user's first; read once. */
static ebs_error *all_tables(const GPtrArray **tables)
{
    static GPtrArray *cached;
    if (!cached) {
        g_autoptr(GPtrArray) documents =
            g_ptr_array_new_with_free_func((GDestroyNotify)ebs_document_free);
        const char *folder = g_getenv(EBS_CPU_TABLES);
        if (folder && *folder)
            EBS_TRY(add_own_tables(folder, documents));
        g_ptr_array_sort(documents, by_name);
        g_auto(GStrv) shipped = ebs_shipped_cpu_tables();
        for (char **file = shipped; *file; file++) {
            ebs_document *document = NULL;
            EBS_TRY(read_shipped(*file, &document));
            g_ptr_array_add(documents, document);
        }
        cached = g_steal_pointer(&documents);
    }
    *tables = cached;
    return NULL;
}

/* Adds the tables for this core to `matches`, and gives the first width among them. */
static ebs_error *match_tables(const ebs_core_pmu *core, GPtrArray *matches, uint64_t *width)
{
    const GPtrArray *tables = NULL;
    EBS_TRY(all_tables(&tables));
    g_autofree char *id = ebs_cpu_id(core);
    for (guint i = 0; i < tables->len; i++) {
        ebs_document *table = tables->pdata[i];
        EBS_TRY(check_file(table));
        ebs_xml_foreach(child, table->root) {
            if (!ebs_xml_is(child, "cpu"))
                continue;
            g_auto(cpu_family) family = {0};
            EBS_TRY(read_family(table, child, &family));
            if (!ebs_cpu_id_matches(family.id, id) ||
                (family.pmu && !ebs_cpu_id_matches(family.pmu, core->name)))
                continue;
            g_ptr_array_add(matches, table);
            *width = *width ? *width : family.width;
            break;
        }
    }
    return NULL;
}

uint64_t ebs_core_width(const ebs_core_pmu *core)
{
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    uint64_t width = 0;
    ebs_error_free(core ? match_tables(core, matches, &width) : NULL);
    return width;
}

/* The groups that the tables have for one core; of one name, the first table's comes first. A
 * virtual machine may offer only some of a CPU's events, so all are optional. */
static ebs_error *read_tables(const ebs_core_pmu *core, bool counting, GPtrArray *groups)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    EBS_TRY(match_tables(core, tables, &(uint64_t){0}));
    for (guint i = 0; i < tables->len; i++) {
        GPtrArray *own = NULL;
        EBS_TRY(read_groups(tables->pdata[i], counting, core, &own));
        g_ptr_array_extend_and_steal(groups, own);
    }
    for (guint i = 0; i < groups->len; i++) {
        const GPtrArray *events = ((ebs_event_group *)groups->pdata[i])->events;
        for (guint j = 0; j < events->len; j++)
            ((ebs_event_setting *)events->pdata[j])->optional = true;
    }
    return NULL;
}

static const ebs_core_pmu *core_at(guint index)
{
    const GArray *cores = ebs_core_pmus();
    return index < cores->len ? &g_array_index(cores, ebs_core_pmu, index) : NULL;
}

/* Replaces the generic group's events and metrics by those for each kind of core. `by_core` holds
 * each one's groups from its tables. */
static void adapt_group(ebs_event_group *group, const GPtrArray *by_core)
{
    g_autoptr(ebs_event_group) adapted = ebs_event_group_new();
    guint tabled = 0;
    for (guint i = 0; i < by_core->len; i++) {
        const ebs_event_group *own = ebs_event_groups_find(by_core->pdata[i], group->name);
        tabled += own != NULL;
        ebs_event_group_append(adapted, own ? own : group,
                               by_core->len > 1 ? core_at(i)->name : NULL);
    }
    group->lacks_table = tabled < by_core->len;
    if (!tabled)
        return;
    g_ptr_array_set_size(group->events, 0);
    g_ptr_array_set_size(group->metrics, 0);
    ebs_event_group_append(group, adapted, NULL);
}

static ebs_error *adapt_groups(GPtrArray *groups, bool counting)
{
    g_autoptr(GPtrArray) by_core =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; core_at(i); i++) {
        GPtrArray *own = new_groups();
        g_ptr_array_add(by_core, own);
        EBS_TRY(read_tables(core_at(i), counting, own));
        for (guint j = 0; j < own->len; j++) {
            const ebs_event_group *tabled = own->pdata[j];
            if (ebs_event_groups_find(groups, tabled->name))
                continue;
            ebs_event_group *added = ebs_event_group_new();
            added->name = g_strdup(tabled->name);
            added->description = g_strdup(tabled->description);
            g_ptr_array_add(groups, added);
        }
    }
    for (guint i = 0; i < groups->len; i++)
        adapt_group(groups->pdata[i], by_core);
    return NULL;
}

/* Names the neighbour that a mistyped file name probably meant. */
static ebs_error *explain_missing_file(ebs_error *error, const char *path)
{
    if (!error || (error->errnum != ENOENT && error->errnum != EISDIR))
        return error;
    g_autofree char *nearest = ebs_document_nearest(path);
    if (nearest)
        return ebs_error_append(error, "; did you mean %s?", nearest);
    return ebs_error_append(error, "; correct the path, or leave it out to use a shipped group");
}

ebs_error *ebs_event_file_load(const char *path, bool counting, GPtrArray **groups)
{
    g_autoptr(ebs_document) document = NULL;
    EBS_TRY(path ? explain_missing_file(ebs_document_read(path, &document), path)
                 : read_shipped(EBS_SHIPPED_EVENTS, &document));
    g_autoptr(GPtrArray) loaded = NULL;
    EBS_TRY(read_groups(document, counting, core_at(0), &loaded));
    if (!path)
        EBS_TRY(adapt_groups(loaded, counting));
    *groups = g_steal_pointer(&loaded);
    return NULL;
}
