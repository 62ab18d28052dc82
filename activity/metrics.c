#include "activity/metrics.h"

#include <string.h>

#include "activity/source.h"
#include "base/search.h"
#include "base/text.h"

static const char *const constants[] = {EBS_CONSTANT_SMT, EBS_CONSTANT_WIDTH, EBS_CONSTANT_ELAPSED,
                                        NULL};

/* Past what the XML parser turns into one character. */
static const char *after_character(const char *at)
{
    if (*at == '&')
        return strchr(at, ';') + 1;
    return at[0] == '\r' && at[1] == '\n' ? at + 2 : g_utf8_next_char(at);
}

static char *place_with_column(const ebs_document *document, size_t offset)
{
    const GArray *starts = document->line_starts;
    size_t breaks = EBS_COUNT_LEADING(i, starts->len, g_array_index(starts, size_t, i) <= offset);
    const char *line = document->text + (breaks ? g_array_index(starts, size_t, breaks - 1) : 0);
    if (g_str_has_prefix(line, "\ufeff")) /* a byte order mark takes no column */
        line = g_utf8_next_char(line);
    return g_strdup_printf("%s:%zu:%ld", document->name, breaks + 1,
                           g_utf8_pointer_to_offset(line, document->text + offset) + 1);
}

/* "FILE:LINE:COLUMN" of the byte at `offset` in the formula, which may span lines. */
static char *place_in_formula(const ebs_document *document, const xmlNode *element,
                              const char *formula, size_t offset)
{
    ebs_attribute_span span;
    if (!ebs_source_attribute(document->text, element, "formula", &span))
        return ebs_document_place(document, element, NULL);
    const char *at = document->text + span.value, *end = document->text + span.value_end;
    if (!g_unichar_isspace(g_utf8_get_char(formula)))
        while (at < end && g_unichar_isspace(g_utf8_get_char(at)))
            at = g_utf8_next_char(at);
    for (glong left = g_utf8_strlen(formula, (gssize)offset); left > 0 && at < end; left--)
        at = after_character(at);
    return place_with_column(document, (size_t)(at - document->text));
}

static void write_ratio(ebs_metric_setting *metric)
{
    g_free(metric->formula);
    metric->formula = g_strdup_printf("{%s} / {%s}", metric->of, metric->per);
}

const char *ebs_metric_element(const ebs_metric_setting *metric)
{
    return metric->of ? "ratio" : "metric";
}

ebs_error *ebs_metric_read(const ebs_document *document, const xmlNode *element,
                           ebs_metric_setting *metric)
{
    metric->place = ebs_document_place(document, element, NULL);
    EBS_TRY(ebs_settings_read(ebs_metric_settings, document, element, EBS_NO_NAMES, EBS_NO_NAMES,
                              metric));
    if (metric->of)
        write_ratio(metric);
    g_autoptr(ebs_formula) formula = NULL;
    size_t fault = 0;
    ebs_error *error = ebs_formula_parse(metric->formula, &formula, &fault);
    if (error) {
        g_autofree char *place = place_in_formula(document, element, metric->formula, fault);
        ebs_error_prefix(error, "%s %s: ", ebs_metric_element(metric), metric->name);
        return ebs_error_at(error, place);
    }
    size_t count = ebs_formula_operand_count(formula);
    metric->operand_places = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        metric->operand_places[i] = place_in_formula(document, element, metric->formula,
                                                     ebs_formula_operand_offset(formula, i));
    return NULL;
}

ebs_formula *ebs_metric_parse(const ebs_metric_setting *metric)
{
    ebs_formula *formula = NULL;
    g_autoptr(ebs_error) error = ebs_formula_parse(metric->formula, &formula, NULL);
    if (error) /* only a renamed event can have made it too long */
        ebs_error_free(ebs_formula_parse("0 / 0", &formula, NULL));
    return formula;
}

static bool is_named_on(const ebs_metric_setting *metric, const char *name, const char *pmu)
{
    return g_ascii_strcasecmp(metric->name, name) == 0 &&
           (!pmu || !metric->pmu || g_str_equal(pmu, metric->pmu));
}

ebs_metric_setting *ebs_metrics_find_on(const GPtrArray *metrics, const char *name, const char *pmu)
{
    for (guint i = 0; i < metrics->len; i++)
        if (is_named_on(metrics->pdata[i], name, pmu))
            return metrics->pdata[i];
    return NULL;
}

static bool is_known(const ebs_metric_setting *user, const char *name, const GPtrArray *events,
                     const GPtrArray *metrics)
{
    if (ebs_events_find_operand(events, name))
        return true;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return !user->of &&
           (ebs_metrics_find_on(metrics, name, user->pmu) || g_strv_contains(constants, lower));
}

bool ebs_metric_is_bound(const ebs_metric_setting *metric, const GPtrArray *events,
                         const GPtrArray *metrics)
{
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++)
        if (!is_known(metric, ebs_formula_operand(formula, i), events, metrics))
            return false;
    return true;
}

static char *suggest(const char *name, const GPtrArray *events, const GPtrArray *metrics)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; events && i < events->len; i++)
        g_strv_builder_add(builder, ((ebs_event_setting *)events->pdata[i])->name);
    for (guint i = 0; metrics && i < metrics->len; i++)
        g_strv_builder_add(builder, ((ebs_metric_setting *)metrics->pdata[i])->name);
    for (const char *const *constant = constants; events && metrics && *constant; constant++)
        g_strv_builder_add(builder, *constant);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    return ebs_text_suggest(name, (const char *const *)names);
}

static ebs_error *unknown_name(const ebs_metric_setting *metric, const char *name, size_t offset,
                               const GPtrArray *events, const GPtrArray *metrics)
{
    g_autofree char *hint = suggest(name, events, metric->of ? NULL : metrics);
    if (metric->of)
        return ebs_error_usage("ratio %s needs event '%s', which is not sampled; add the event, or "
                               "change the name: %s",
                               metric->name, name, hint);
    for (guint i = 0; i < events->len; i++) {
        const char *event = ((ebs_event_setting *)events->pdata[i])->name;
        if (g_ascii_strncasecmp(metric->formula + offset, event, strlen(event)) == 0 &&
            strlen(event) > strlen(name))
            return ebs_error_usage("metric %s: unknown name '%s'; write the event in braces: {%s}",
                                   metric->name, name, event);
    }
    return ebs_error_usage("metric %s: unknown name '%s'; add an <event> for it, or change the "
                           "name: %s",
                           metric->name, name, hint);
}

static void spell_as_event(char **name, const GPtrArray *events)
{
    char *spelt = g_strdup(ebs_events_find_operand(events, *name)->name);
    g_free(*name);
    *name = spelt;
}

static ebs_error *check_names(ebs_metric_setting *metric, const GPtrArray *events,
                              const GPtrArray *metrics)
{
    if (ebs_events_find(events, metric->name))
        return ebs_error_usage("%s %s has the name of an event; rename it",
                               ebs_metric_element(metric), metric->name);
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        const char *name = ebs_formula_operand(formula, i);
        if (!is_known(metric, name, events, metrics))
            return ebs_error_at(
                unknown_name(metric, name, ebs_formula_operand_offset(formula, i), events, metrics),
                metric->operand_places[i]);
    }
    if (metric->parent && !ebs_metrics_find_on(metrics, metric->parent, metric->pmu)) {
        g_autofree char *hint = suggest(metric->parent, NULL, metrics);
        return ebs_error_usage("metric %s: its parent '%s' is not a metric; %s", metric->name,
                               metric->parent, hint);
    }
    if (metric->of) {
        spell_as_event(&metric->of, events);
        spell_as_event(&metric->per, events);
        write_ratio(metric);
    }
    return NULL;
}

/* A depth-first search, along formulas or along parents. */
typedef struct {
    const GPtrArray *metrics;
    bool along_parents;
    GPtrArray *path;
    GHashTable *cleared;
} cycle_search;

static ebs_error *cycle_error(const cycle_search *search, guint first)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = first; i < search->path->len; i++)
        g_string_append_printf(names, "%s -> ",
                               ((ebs_metric_setting *)search->path->pdata[i])->name);
    const char *name = ((ebs_metric_setting *)search->path->pdata[first])->name;
    return ebs_error_usage("metric %s is %s itself (%s%s); break the cycle", name,
                           search->along_parents ? "a part of" : "defined by", names->str, name);
}

static ebs_error *visit(cycle_search *search, ebs_metric_setting *metric);

static ebs_error *follow(cycle_search *search, const ebs_metric_setting *from, const char *name,
                         const char *place)
{
    for (guint i = 0; i < search->metrics->len; i++)
        if (is_named_on(search->metrics->pdata[i], name, from->pmu))
            EBS_TRY(ebs_error_at(visit(search, search->metrics->pdata[i]), place));
    return NULL;
}

static ebs_error *visit(cycle_search *search, ebs_metric_setting *metric)
{
    guint first = 0;
    if (g_ptr_array_find(search->path, metric, &first))
        return cycle_error(search, first);
    if (g_hash_table_contains(search->cleared, metric))
        return NULL;
    g_ptr_array_add(search->path, metric);
    if (search->along_parents && metric->parent)
        EBS_TRY(follow(search, metric, metric->parent, metric->place));
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    for (size_t i = 0; !search->along_parents && i < ebs_formula_operand_count(formula); i++)
        EBS_TRY(follow(search, metric, ebs_formula_operand(formula, i), metric->operand_places[i]));
    g_ptr_array_remove(search->path, metric);
    g_hash_table_add(search->cleared, metric);
    return NULL;
}

static ebs_error *refuse_cycles(const GPtrArray *metrics, bool along_parents)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GHashTable) cleared = g_hash_table_new(NULL, NULL);
    cycle_search search = {metrics, along_parents, path, cleared};
    for (guint i = 0; i < metrics->len; i++)
        EBS_TRY(visit(&search, metrics->pdata[i]));
    return NULL;
}

ebs_error *ebs_metrics_check(const GPtrArray *metrics, const GPtrArray *events)
{
    for (guint i = 0; i < metrics->len; i++) {
        ebs_metric_setting *metric = metrics->pdata[i];
        EBS_TRY(ebs_error_at(check_names(metric, events, metrics), metric->place));
    }
    EBS_TRY(refuse_cycles(metrics, false));
    return refuse_cycles(metrics, true);
}

static void rename_if_equal(char **name, const char *old, const char *new)
{
    if (*name && g_str_equal(*name, old)) {
        g_free(*name);
        *name = g_strdup(new);
    }
}

bool ebs_metric_rename_event(ebs_metric_setting *metric, const char *old, const char *new)
{
    g_autoptr(ebs_formula) formula = ebs_metric_parse(metric);
    g_autofree char *braced = g_strdup_printf("{%s}", new);
    const char *replacements[EBS_MOST_OPERANDS] = {0};
    for (size_t i = 0; i < ebs_formula_operand_count(formula); i++) {
        if (g_ascii_strcasecmp(ebs_formula_operand(formula, i), old) != 0)
            continue;
        replacements[i] = braced;
        g_free(metric->formula);
        metric->formula = ebs_formula_substitute(formula, replacements);
        rename_if_equal(&metric->of, old, new);
        rename_if_equal(&metric->per, old, new);
        return true;
    }
    return false;
}

void ebs_metrics_forget_lost_parents(const GPtrArray *metrics, guint first)
{
    for (guint i = first; i < metrics->len; i++) {
        ebs_metric_setting *metric = metrics->pdata[i];
        if (metric->parent && !ebs_metrics_find_on(metrics, metric->parent, metric->pmu))
            g_clear_pointer(&metric->parent, g_free);
    }
}
