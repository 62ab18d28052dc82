/* The setup chunk: one JSON object, so that later versions can add to it. */
#include "result/setup.h"

#include <jansson.h>

#include "base/each.h"
#include "result/fields.h"
#include "result/metric.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef enum {
    TEXT,
    FLAG,
    INT,
    INT64,
    EVENT_ID,
    BYTES,    /* in Base64 */
    FIELD_SET /* a list of names */
} field_type;

typedef struct {
    const char *key;
    field_type type;
    size_t offset;
} field;

#define FIELD(owner, name, type)                                                                   \
    {                                                                                              \
#name, type, offsetof(owner, name)                                                         \
    }

static const field setup_fields[] = {
    FIELD(ebs_setup, ebs_version, TEXT),
    FIELD(ebs_setup, activity, TEXT),
    FIELD(ebs_setup, target, TEXT),
    FIELD(ebs_setup, host, TEXT),
    FIELD(ebs_setup, kernel, TEXT),
    FIELD(ebs_setup, architecture, TEXT),
    FIELD(ebs_setup, processor, TEXT),
    FIELD(ebs_setup, cpu_id, TEXT),
    FIELD(ebs_setup, imported_from, TEXT),
    FIELD(ebs_setup, job, TEXT),
    FIELD(ebs_setup, rank, INT),
    FIELD(ebs_setup, start_realtime_ns, INT64),
    FIELD(ebs_setup, start_clock_ns, INT64),
    FIELD(ebs_setup, utc_offset_s, INT),
    FIELD(ebs_setup, rate, INT),
    FIELD(ebs_setup, whole_machine, FLAG),
    FIELD(ebs_setup, has_stacks, FLAG),
    FIELD(ebs_setup, has_lifetimes, FLAG),
    FIELD(ebs_setup, has_switches, FLAG),
    FIELD(ebs_setup, has_next_threads, FLAG),
    FIELD(ebs_setup, has_wakers, FLAG),
    FIELD(ebs_setup, has_switch_stacks, FLAG),
    FIELD(ebs_setup, has_waker_stacks, FLAG),
    FIELD(ebs_setup, has_wait_addresses, FLAG),
    FIELD(ebs_setup, has_mappings, FLAG),
    FIELD(ebs_setup, has_counts, FLAG),
    FIELD(ebs_setup, has_cgroups, FLAG),
    {0},
};

static const field event_fields[] = {
    FIELD(ebs_recorded_event, name, TEXT),         FIELD(ebs_recorded_event, requested, TEXT),
    FIELD(ebs_recorded_event, encoding, TEXT),     FIELD(ebs_recorded_event, is_clock, FLAG),
    FIELD(ebs_recorded_event, calibrated, FLAG),   FIELD(ebs_recorded_event, user, FLAG),
    FIELD(ebs_recorded_event, kernel, FLAG),       FIELD(ebs_recorded_event, precise, INT),
    FIELD(ebs_recorded_event, counted_only, FLAG), FIELD(ebs_recorded_event, group, INT),
    FIELD(ebs_recorded_event, fields, FIELD_SET),  FIELD(ebs_recorded_event, pmu, TEXT),
    FIELD(ebs_recorded_event, attr, BYTES),        {0},
};

/* Only format 1 has these. */
static const field ratio_fields[] = {
    FIELD(ebs_ratio, name, TEXT),
    FIELD(ebs_ratio, of, EVENT_ID),
    FIELD(ebs_ratio, per, EVENT_ID),
    {0},
};

static const field metric_fields[] = {
    FIELD(ebs_metric, name, TEXT),        FIELD(ebs_metric, formula, TEXT),
    FIELD(ebs_metric, unit, TEXT),        FIELD(ebs_metric, parent, TEXT),
    FIELD(ebs_metric, description, TEXT), {0},
};

static json_t *bytes_to_json(GBytes *bytes)
{
    g_autofree char *text =
        bytes ? g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    return json_string(text ? text : "");
}

static GBytes *bytes_from_json(const json_t *json)
{
    gsize size = 0;
    guchar *bytes =
        json_string_length(json) ? g_base64_decode(json_string_value(json), &size) : NULL;
    return bytes ? g_bytes_new_take(bytes, size) : NULL;
}

static json_t *field_set_to_json(ebs_field_set set)
{
    json_t *json = json_array();
    for (ebs_field each = 0; each < EBS_FIELD_COUNT; each++)
        if (set & EBS_FIELD_BIT(each))
            json_array_append_new(json, json_string(ebs_field_name(each)));
    return json;
}

static ebs_field_set field_set_from_json(const json_t *json)
{
    ebs_field_set set = 0;
    for (size_t i = 0; i < json_array_size(json); i++)
        for (ebs_field each = 0; each < EBS_FIELD_COUNT; each++)
            if (!g_strcmp0(json_string_value(json_array_get(json, i)), ebs_field_name(each)))
                set |= EBS_FIELD_BIT(each);
    return set;
}

/* What is missing reads as empty, false or 0, so those are left out. */
static void set_unless_empty(json_t *object, const char *key, json_t *value)
{
    if (json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
        json_array_size(value))
        json_object_set(object, key, value);
    json_decref(value);
}

static json_t *value_to_json(field_type type, const void *value)
{
    if (type == BYTES)
        return bytes_to_json(*(GBytes *const *)value);
    if (type == FIELD_SET)
        return field_set_to_json(*(const ebs_field_set *)value);
    if (type == TEXT) {
        const char *text = *(char *const *)value;
        g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
        return json_string(valid);
    }
    if (type == FLAG)
        return json_boolean(*(const bool *)value);
    return json_integer(type == INT64 ? *(const int64_t *)value : *(const int *)value);
}

static void value_from_json(field_type type, const json_t *json, void *value)
{
    if (type == TEXT)
        *(char **)value = g_strdup(json_is_string(json) ? json_string_value(json) : "");
    else if (type == FLAG)
        *(bool *)value = json_is_true(json);
    else if (type == BYTES)
        *(GBytes **)value = bytes_from_json(json);
    else if (type == FIELD_SET)
        *(ebs_field_set *)value = field_set_from_json(json);
    else if (type == INT64)
        *(int64_t *)value = json_integer_value(json);
    else
        *(int *)value = (int)json_integer_value(json);
}

static json_t *object_to_json(const field *fields, const void *object)
{
    json_t *json = json_object();
    for (; fields->key; fields++)
        set_unless_empty(json, fields->key,
                         value_to_json(fields->type, (const char *)object + fields->offset));
    return json;
}

static void object_from_json(const field *fields, const json_t *json, void *object)
{
    for (; fields->key; fields++)
        value_from_json(fields->type, json_object_get(json, fields->key),
                        (char *)object + fields->offset);
}

/* With no `fields`, the elements are ints. */
static json_t *array_to_json(const field *fields, GArray *array)
{
    json_t *json = json_array();
    for (guint i = 0; i < array->len; i++) {
        const void *element = array->data + (size_t)i * g_array_get_element_size(array);
        json_array_append_new(json, fields ? object_to_json(fields, element)
                                           : value_to_json(INT, element));
    }
    return json;
}

static void array_from_json(const field *fields, const json_t *json, GArray *array)
{
    g_array_set_size(array, (guint)json_array_size(json));
    for (guint i = 0; i < array->len; i++) {
        void *element = array->data + (size_t)i * g_array_get_element_size(array);
        if (fields)
            object_from_json(fields, json_array_get(json, i), element);
        else
            value_from_json(INT, json_array_get(json, i), element);
    }
}

void ebs_setup_encode(const ebs_setup *setup, ebs_packer *packer)
{
    g_autoptr(json_t) json = object_to_json(setup_fields, setup);
    json_object_set_new(json, "cpus", array_to_json(NULL, setup->cpus));
    json_object_set_new(json, "online_cpus", array_to_json(NULL, setup->online_cpus));
    json_object_set_new(json, "events", array_to_json(event_fields, setup->events));
    set_unless_empty(json, "metrics", array_to_json(metric_fields, setup->metrics));
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    ebs_put_text(&packer->columns[0], text);
    ebs_packer_add_chunk(packer, EBS_CHUNK_SETUP, 0, 0);
}

static bool cpus_rise(const GArray *cpus)
{
    int previous = -1;
    for (guint i = 0; i < cpus->len; i++) {
        if (g_array_index(cpus, int, i) <= previous)
            return false;
        previous = g_array_index(cpus, int, i);
    }
    return previous >= 0 && previous < EBS_MAX_CPUS;
}

static bool is_sound(const ebs_setup *setup)
{
    enum {
        DAY_S = 86400
    };
    EBS_EACH(const ebs_ratio, ratio, setup->ratios)
        if (ratio->of >= setup->events->len || ratio->per >= setup->events->len)
            return false;
    return cpus_rise(setup->cpus) && cpus_rise(setup->online_cpus) &&
           setup->events->len <= EBS_MAX_EVENTS &&
           setup->metrics->len + setup->ratios->len <= EBS_MAX_EVENTS &&
           setup->start_realtime_ns >= 0 && setup->start_realtime_ns < INT64_MAX / 4 * 3 &&
           setup->utc_offset_s > -DAY_S && setup->utc_offset_s < DAY_S;
}

static const char *event_name(const ebs_setup *setup, uint32_t id)
{
    return g_array_index(setup->events, ebs_recorded_event, id).name;
}

/* Format 1's ratios become metrics, and later formats' plainest metrics are ratios too. */
static void relate_ratios(ebs_setup *setup)
{
    EBS_EACH(const ebs_ratio, ratio, setup->ratios)
        ebs_metrics_add_ratio(setup->metrics, ratio->name, event_name(setup, ratio->of),
                              event_name(setup, ratio->per));
    if (setup->ratios->len)
        return;
    EBS_EACH(const ebs_metric, metric, setup->metrics) {
        g_autoptr(ebs_formula) formula = NULL;
        g_autoptr(ebs_error) error = ebs_formula_parse(metric->formula, &formula, NULL);
        if (error || !ebs_formula_is_ratio(formula))
            continue;
        uint32_t of = ebs_operand_event(setup->events, ebs_formula_operand(formula, 0));
        uint32_t per = ebs_operand_event(setup->events, ebs_formula_operand(formula, 1));
        if (of != EBS_NONE && per != EBS_NONE)
            g_array_append_val(setup->ratios, ((ebs_ratio){g_strdup(metric->name), of, per}));
    }
}

ebs_setup *ebs_setup_decode(ebs_unpacker *unpacker)
{
    g_autoptr(json_t) json = json_loads(ebs_get_text(&unpacker->columns[0]), 0, NULL);
    g_autoptr(ebs_setup) setup = ebs_setup_new();
    object_from_json(setup_fields, json, setup);
    array_from_json(NULL, json_object_get(json, "cpus"), setup->cpus);
    array_from_json(NULL, json_object_get(json, "online_cpus"), setup->online_cpus);
    array_from_json(event_fields, json_object_get(json, "events"), setup->events);
    array_from_json(ratio_fields, json_object_get(json, "ratios"), setup->ratios);
    array_from_json(metric_fields, json_object_get(json, "metrics"), setup->metrics);
    if (!is_sound(setup))
        return NULL;
    relate_ratios(setup);
    return g_steal_pointer(&setup);
}
