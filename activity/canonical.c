#include "activity/canonical.h"

#include <string.h>

#include "activity/settings.h"
#include "cpumask/syntax.h"

#define INDENT "  "

static void add_attribute(GString *xml, const char *name, const char *value)
{
    g_autofree char *escaped = ebs_xml_escape(value);
    g_string_append_printf(xml, " %s=\"%s\"", name, escaped);
}

static bool is_unusual(const ebs_setting *setting)
{
    static const ebs_setting_id unusual[] = {EBS_SET_STRICT, EBS_SET_DETACH, EBS_SET_SYSTEM_WIDE,
                                             EBS_SET_PAUSED};
    for (size_t i = 0; i < G_N_ELEMENTS(unusual); i++)
        if (setting == &ebs_activity_settings[unusual[i]])
            return true;
    return g_str_equal(setting->element, EBS_FLIGHT_ELEMENT) ||
           g_str_equal(setting->element, "event") || g_str_equal(setting->element, "metric");
}

/* Defaults are written out, except those of settings that few activities use. */
static void add_settings(GString *xml, const ebs_setting *table, const char *element,
                         const void *object)
{
    for (const ebs_setting *setting = table; setting->type; setting++) {
        if (g_strcmp0(setting->element, element) != 0)
            continue;
        if (setting == &ebs_activity_settings[EBS_SET_KILL_AFTER] &&
            !((const ebs_activity *)object)->terminate)
            continue;
        g_autofree char *value = ebs_setting_format(setting, object);
        if (value && !(is_unusual(setting) && g_strcmp0(value, setting->initial) == 0))
            add_attribute(xml, setting->attribute, value);
    }
}

static char *empty_element(const ebs_setting *table, const char *element, const void *object)
{
    g_autoptr(GString) attributes = g_string_new(NULL);
    add_settings(attributes, table, element, object);
    return attributes->len ? g_strdup_printf("<%s%s/>", element, attributes->str) : NULL;
}

char *ebs_event_to_xml(const ebs_event_setting *event)
{
    return empty_element(ebs_event_settings, "event", event);
}

char *ebs_metric_to_xml(const ebs_metric_setting *metric)
{
    return empty_element(ebs_metric_settings, metric->of && !metric->hidden ? "ratio" : "metric",
                         metric);
}

static void add_line(GString *xml, int depth, char *owned)
{
    if (owned)
        g_string_append_printf(xml, "\n%*s%s", depth * (int)strlen(INDENT), "", owned);
    g_free(owned);
}

/* The attributes that keep `value` exactly as it is. */
static const char *protection(const char *value)
{
    const char *last = g_utf8_find_prev_char(value, value + strlen(value));
    if (!ebs_xml_can_hold(value))
        return " xml:space=\"preserve\" escaped=\"true\"";
    if (last &&
        (g_unichar_isspace(g_utf8_get_char(value)) || g_unichar_isspace(g_utf8_get_char(last))))
        return " xml:space=\"preserve\"";
    return "";
}

static char *argument_to_xml(const char *argument)
{
    g_autofree char *escaped = ebs_xml_escape(argument);
    return g_strdup_printf("<arg%s>%s</arg>", protection(argument), escaped);
}

static char *variable_to_xml(const char *variable)
{
    g_auto(GStrv) parts = g_strsplit(variable, "=", 2);
    GString *xml = g_string_new("<env");
    add_attribute(xml, "name", parts[0]);
    add_attribute(xml, "value", parts[1]);
    g_string_append_printf(xml, "%s/>", protection(parts[1]));
    return g_string_free(xml, FALSE);
}

static char *application_to_xml(const ebs_activity *activity)
{
    char *const *command = activity->command;
    if (!command)
        return NULL;
    g_autofree char *path = strchr(*command, '/') ? ebs_path_from(NULL, *command) : NULL;
    GString *xml = g_string_new("<application");
    add_attribute(xml, "command", path ? path : *command);
    add_settings(xml, ebs_activity_settings, "application", activity);
    if (!command[1] && !activity->environment)
        return g_string_free(g_string_append(xml, "/>"), FALSE);
    g_string_append_c(xml, '>');
    while (*++command)
        add_line(xml, 2, argument_to_xml(*command));
    for (char **variable = activity->environment; variable && *variable; variable++)
        add_line(xml, 2, variable_to_xml(*variable));
    return g_string_free(g_string_append(xml, "\n" INDENT "</application>"), FALSE);
}

static char *sampling_to_xml(const ebs_activity *activity)
{
    GString *xml = g_string_new("<sampling");
    add_settings(xml, ebs_activity_settings, "sampling", activity);
    g_string_append_c(xml, '>');
    if (activity->events->len == 0)
        add_line(xml, 2, g_strdup("<event name=\"" EBS_NO_EVENTS "\"/>"));
    for (guint i = 0; i < activity->events->len; i++)
        add_line(xml, 2, ebs_event_to_xml(activity->events->pdata[i]));
    for (guint i = 0; i < activity->metrics->len; i++)
        add_line(xml, 2, ebs_metric_to_xml(activity->metrics->pdata[i]));
    return g_string_free(g_string_append(xml, "\n" INDENT "</sampling>"), FALSE);
}

static char *cpus_to_xml(const ebs_activity *activity)
{
    g_autoptr(ebs_mask) mask = NULL;
    g_autoptr(ebs_error) error = ebs_mask_parse(activity->cpus, &mask);
    g_return_val_if_fail(!error, NULL);
    g_autofree char *list = ebs_mask_list(mask);
    const char *mode = ebs_mask_mode_names[mask->mode];
    return *list ? g_strdup_printf("<cpus mode=\"%s\">%s</cpus>", mode, list)
                 : g_strdup_printf("<cpus mode=\"%s\"/>", mode);
}

char *ebs_section_to_xml(const ebs_activity *activity, const char *section)
{
    if (g_str_equal(section, "application"))
        return application_to_xml(activity);
    if (g_str_equal(section, "sampling"))
        return sampling_to_xml(activity);
    if (g_str_equal(section, "cpus"))
        return cpus_to_xml(activity);
    return empty_element(ebs_activity_settings, section, activity);
}

char *ebs_activity_to_xml(const ebs_activity *activity)
{
    GString *xml = g_string_new("<activity version=\"" EBS_XML_VERSION "\"");
    add_settings(xml, ebs_activity_settings, "activity", activity);
    g_string_append_c(xml, '>');
    for (const char *const *section = ebs_activity_sections; *section; section++)
        add_line(xml, 1, ebs_section_to_xml(activity, *section));
    return g_string_free(g_string_append(xml, "\n</activity>\n"), FALSE);
}
