#include "pmu/encode.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "pmu/advice.h"
#include "pmu/spelling.h"
#include "pmu/sysfs.h"
#include "pmu/tables.h"
#include "pmu/tracepoint.h"

static bool is_hybrid(void)
{
    return ebs_core_pmus()->len > 1;
}

static const ebs_core_pmu *core_at(guint index)
{
    return &g_array_index(ebs_core_pmus(), ebs_core_pmu, index);
}

static ebs_event_kind kind_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config <= PERF_COUNT_SW_TASK_CLOCK ? EBS_EVENT_CLOCK : EBS_EVENT_SOFTWARE;
    return attr->type == PERF_TYPE_TRACEPOINT ? EBS_EVENT_SOFTWARE : EBS_EVENT_HARDWARE;
}

static void apply_letters(const ebs_spelling *spelling, ebs_event *event)
{
    struct perf_event_attr *attr = &event->attr;
    event->levels_named = strpbrk(spelling->letters->str, "ukh") != NULL;
    if (event->levels_named) {
        attr->exclude_user = !ebs_spelling_has(spelling, 'u');
        attr->exclude_kernel = !ebs_spelling_has(spelling, 'k');
        attr->exclude_hv = !ebs_spelling_has(spelling, 'h');
    }
    if (strpbrk(spelling->letters->str, "GH")) {
        event->guests_named = true;
        attr->exclude_guest = !ebs_spelling_has(spelling, 'G');
        attr->exclude_host = !ebs_spelling_has(spelling, 'H');
    }
    attr->exclude_idle = ebs_spelling_has(spelling, 'I');
    attr->pinned = ebs_spelling_has(spelling, 'D');
}

/* "cycles:u" on the small cores is "cpu_atom/cycles/u". */
static char *name_on_core(const ebs_spelling *spelling, const char *core)
{
    if (spelling->pmu && g_str_equal(spelling->pmu, core))
        return g_strdup(spelling->label);
    if (spelling->pmu && strchr(spelling->label, '/'))
        return g_strconcat(core, strchr(spelling->label, '/'), NULL);
    size_t length = strlen(spelling->body);
    if (g_str_has_prefix(spelling->label, spelling->body) && spelling->label[length] == ':')
        return g_strdup_printf("%s/%s/%s", core, spelling->body, spelling->label + length + 1);
    return g_strdup_printf("%s/%s/", core, spelling->label);
}

/* `pmu` is NULL for the kernel's own events, and where there is no hardware PMU. */
static void add_event(const ebs_spelling *spelling, const struct perf_event_attr *attr,
                      const char *pmu, GPtrArray *events)
{
    const ebs_core_pmu *core = pmu && is_hybrid() ? ebs_core_pmu_named(pmu) : NULL;
    ebs_event *event = g_new(ebs_event, 1);
    *event = (ebs_event){
        .name = core ? name_on_core(spelling, pmu) : g_strdup(spelling->label),
        .cpus = core ? g_strdup(core->cpus) : NULL,
        .pmu = g_strdup(pmu),
        .kind = kind_of(attr),
        .attr = *attr,
        .period = spelling->period,
        .precise_asked = spelling->precise,
    };
    event->attr.size = sizeof event->attr;
    if (core && attr->type == PERF_TYPE_RAW)
        event->attr.type = core->type;
    else if (core && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE))
        event->attr.config |= (uint64_t)core->type << EBS_PMU_TYPE_SHIFT;
    apply_letters(spelling, event);
    g_ptr_array_add(events, event);
}

static void add_on_every_core(const ebs_spelling *spelling, const struct perf_event_attr *attr,
                              GPtrArray *events)
{
    if (kind_of(attr) != EBS_EVENT_HARDWARE || ebs_core_pmus()->len == 0) {
        add_event(spelling, attr, NULL, events);
        return;
    }
    for (guint i = 0; i < ebs_core_pmus()->len; i++)
        add_event(spelling, attr, core_at(i)->name, events);
}

static bool find_raw(const char *name, struct perf_event_attr *attr)
{
    guint64 code;
    if (name[0] != 'r')
        return false;
    const char *digits = name + (g_str_has_prefix(name, "r0x") ? 3 : 1);
    if (!g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, &code, NULL))
        return false;
    *attr = (struct perf_event_attr){.type = PERF_TYPE_RAW, .config = code};
    return true;
}

/* A core's table names a PMU by its type; failing that, it describes the first CPU. */
static const char *core_for_table_event(const struct perf_event_attr *attr)
{
    for (guint i = 0; i < ebs_core_pmus()->len; i++)
        if (core_at(i)->type == attr->type)
            return core_at(i)->name;
    return attr->type == PERF_TYPE_RAW && ebs_core_pmus()->len ? core_at(0)->name : NULL;
}

static void add_from_other_tables(const ebs_spelling *spelling, const char *covered,
                                  GPtrArray *events)
{
    g_auto(GStrv) tables = ebs_tables_of_cores();
    for (char **table = tables; *table; table++) {
        struct perf_event_attr attr = {0};
        g_autofree char *name = g_strdup_printf("%s::%s", *table, spelling->body);
        g_autoptr(ebs_error) error = ebs_tables_lookup(name, &attr);
        const char *core = error ? NULL : core_for_table_event(&attr);
        if (core && core != covered)
            add_event(spelling, &attr, core, events);
    }
}

static ebs_error *encode_from_tables(const ebs_spelling *spelling, GPtrArray *events)
{
    struct perf_event_attr attr = {0};
    EBS_TRY(ebs_tables_lookup(spelling->body, &attr));
    const char *core = core_for_table_event(&attr);
    if (core && g_str_has_prefix(core, "armv") && attr.config < EBS_ARM_COMMON_EVENTS) {
        attr.type = PERF_TYPE_RAW;
        add_on_every_core(spelling, &attr, events);
    } else if (attr.type < PERF_TYPE_RAW) {
        add_on_every_core(spelling, &attr, events);
    } else {
        add_event(spelling, &attr, core, events);
        if (core && is_hybrid())
            add_from_other_tables(spelling, core, events);
    }
    return NULL;
}

static ebs_error *encode_on_pmu(const ebs_spelling *spelling, const char *pmu, GPtrArray *events)
{
    struct perf_event_attr attr = {.type = (uint32_t)ebs_sysfs_pmu_type(pmu)};
    ebs_error *error = ebs_sysfs_apply_terms(pmu, spelling->body, &attr);
    if (error && ebs_core_pmu_named(pmu) && ebs_generic_find(spelling->body, &attr))
        g_clear_pointer(&error, ebs_error_free);
    if (!error)
        add_event(spelling, &attr, pmu, events);
    return error;
}

/* A name that a hybrid CPU's own report gave, such as "cpu_core/INST_RETIRED:ANY_P/". */
static bool encode_table_name_on_core(const ebs_spelling *spelling, GPtrArray *events)
{
    if (!ebs_core_pmu_named(spelling->pmu) || !ebs_tables_have(spelling->body))
        return false;
    g_autoptr(GPtrArray) all = ebs_events_new();
    ebs_error_free(encode_from_tables(spelling, all));
    for (guint i = 0; i < all->len; i++) {
        if (g_strcmp0(((ebs_event *)all->pdata[i])->pmu, spelling->pmu) == 0) {
            g_ptr_array_add(events, g_ptr_array_steal_index(all, i));
            return true;
        }
    }
    return false;
}

static ebs_error *encode_sysfs(const ebs_spelling *spelling, GPtrArray *events)
{
    if (ebs_sysfs_pmu_type(spelling->pmu) >= 0) {
        g_autoptr(ebs_error) error = encode_on_pmu(spelling, spelling->pmu, events);
        return error && !encode_table_name_on_core(spelling, events) ? g_steal_pointer(&error)
                                                                     : NULL;
    }
    if (!g_str_equal(spelling->pmu, "cpu")) {
        g_auto(GStrv) pmus = ebs_sysfs_pmus();
        g_autofree char *hint = ebs_text_suggest(spelling->pmu, (const char *const *)pmus);
        return ebs_error_usage("this machine has no PMU called '%s'; %s", spelling->pmu, hint);
    }
    for (guint i = 0; i < ebs_core_pmus()->len; i++)
        EBS_TRY(encode_on_pmu(spelling, core_at(i)->name, events));
    if (ebs_core_pmus()->len)
        return NULL;
    g_autofree char *advice = ebs_advice_for_missing_pmu();
    ebs_error *error = ebs_error_usage("%s", advice);
    error->errnum = ENOENT;
    return error;
}

/* An event of sysfs without its PMU's name, such as "mem-loads". */
static ebs_error *encode_bare_alias(const ebs_spelling *spelling, GPtrArray *events)
{
    g_autofree char *lower = g_ascii_strdown(spelling->body, -1);
    g_auto(GStrv) pmus = ebs_sysfs_pmus();
    for (guint i = 0; i < ebs_core_pmus()->len; i++) {
        g_autofree char *terms = ebs_sysfs_pmu_text(core_at(i)->name, "events", lower);
        if (terms)
            EBS_TRY(encode_on_pmu(spelling, core_at(i)->name, events));
    }
    for (char **pmu = pmus; *pmu && !events->len; pmu++) {
        g_autofree char *terms = ebs_sysfs_pmu_text(*pmu, "events", lower);
        if (terms)
            EBS_TRY(encode_on_pmu(spelling, *pmu, events));
    }
    return NULL;
}

void ebs_event_each_sysfs_name(ebs_name_visitor *visit, void *context)
{
    g_auto(GStrv) pmus = ebs_sysfs_pmus();
    for (char **pmu = pmus; *pmu; pmu++) {
        g_auto(GStrv) aliases = ebs_sysfs_events(*pmu);
        for (char **alias = aliases; *alias; alias++) {
            g_autofree char *name = g_strdup_printf("%s/%s/", *pmu, *alias);
            g_autofree char *terms = ebs_sysfs_pmu_text(*pmu, "events", *alias);
            visit(name, terms ? terms : "", context);
        }
    }
}

static void collect_name(const char *name, const char *description G_GNUC_UNUSED, void *names)
{
    g_strv_builder_add(names, name);
}

static char *nearest_name(const char *word)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    ebs_generic_each(collect_name, builder);
    ebs_tables_each(collect_name, builder);
    for (guint i = 0; i < ebs_core_pmus()->len; i++) {
        g_auto(GStrv) aliases = ebs_sysfs_events(core_at(i)->name);
        ebs_strv_add_all(builder, aliases);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    return g_strdup(ebs_text_nearest(word, (const char *const *)names));
}

static ebs_error *unknown_event(const char *word)
{
    g_autofree char *nearest = nearest_name(word);
    const char *cause = ebs_tables_know_cpu()
                            ? "no such event"
                            : "no such event (libpfm4 has no table for this CPU, so only generic "
                              "names, sysfs names and raw codes work)";
    if (nearest)
        return ebs_error_usage("%s; did you mean %s?", cause, nearest);
    return ebs_error_usage("%s; `ebs events` lists the names", cause);
}

static ebs_error *encode_tracepoint(const ebs_spelling *spelling, GPtrArray *events)
{
    g_auto(GStrv) parts = g_strsplit(spelling->body, ":", -1);
    if (g_strv_length(parts) != 2 || !g_ascii_islower(*parts[0]) || strchr(parts[0], '.'))
        return unknown_event(spelling->body);
    g_autoptr(ebs_tracepoint) tracepoint = NULL;
    ebs_error *error = ebs_tracepoint_load(parts[0], parts[1], &tracepoint);
    if (!error) {
        struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                       .config = ebs_tracepoint_id(tracepoint)};
        add_event(spelling, &attr, NULL, events);
        return NULL;
    }
    error->kind = EBS_ERROR_USAGE;
    if (error->errnum != ENOENT)
        return error;
    ebs_error_free(error);
    g_auto(GStrv) names = ebs_tracepoint_names();
    const char *nearest = ebs_text_nearest(spelling->body, (const char *const *)names);
    return nearest ? ebs_error_usage("no such tracepoint; did you mean %s?", nearest)
                   : unknown_event(spelling->body);
}

static ebs_error *encode_table_name(const char *name, const ebs_spelling *spelling,
                                    GPtrArray *events)
{
    g_auto(ebs_spelling) with_masks = {0};
    EBS_TRY(ebs_spelling_parse(name, true, &with_masks));
    g_autoptr(ebs_error) error = encode_from_tables(&with_masks, events);
    return error ? encode_from_tables(spelling, events) : NULL;
}

static ebs_error *encode(const char *name, GPtrArray *events)
{
    g_auto(ebs_spelling) spelling = {0};
    EBS_TRY(ebs_spelling_parse(name, false, &spelling));
    if (spelling.pmu)
        return encode_sysfs(&spelling, events);
    struct perf_event_attr attr = {0};
    g_autofree char *head = g_strndup(spelling.body, strcspn(spelling.body, ":"));
    if (ebs_generic_find(head, &attr) || find_raw(head, &attr)) {
        if (spelling.body[strlen(head)])
            return ebs_error_usage("unknown modifier '%s'; choose from u, k, h, p, pp, ppp, P, G, "
                                   "H, I, D, period=N",
                                   spelling.body + strlen(head) + 1);
        add_on_every_core(&spelling, &attr, events);
        return NULL;
    }
    if (ebs_sysfs_pmu_type(spelling.body) >= 0 && strstr(name, "/")) { /* "ibs_op//" */
        spelling.pmu = spelling.body;
        spelling.body = g_strdup("");
        return encode_sysfs(&spelling, events);
    }
    if (ebs_tables_have(spelling.body))
        return encode_table_name(name, &spelling, events);
    EBS_TRY(encode_bare_alias(&spelling, events));
    return events->len ? NULL : encode_tracepoint(&spelling, events);
}

ebs_error *ebs_event_encode(const char *name, GPtrArray *events)
{
    return ebs_event_encode_as(name, name, events);
}

ebs_error *ebs_event_encode_as(const char *name, const char *shown, GPtrArray *events)
{
    g_autoptr(GPtrArray) found = ebs_events_new();
    ebs_error *error = encode(name, found);
    if (error)
        return ebs_error_prefix(error, "event '%.200s': ", shown);
    while (found->len) {
        ebs_event *event = g_ptr_array_steal_index(found, 0);
        event->requested = g_strdup(name);
        g_ptr_array_add(events, event);
    }
    return NULL;
}
