#include "activity/rewrite.h"

#include <inttypes.h>
#include <string.h>

#include "activity/canonical.h"
#include "activity/edit.h"
#include "activity/metrics.h"

/* The name with another value in its period modifier, if it has one. */
static char *with_period(const char *name, uint64_t period)
{
    g_autoptr(GRegex) modifier = g_regex_new("(?<=[:,/]period=)\\w+", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *value = g_strdup_printf("%" PRIu64, period);
    return g_regex_replace_literal(modifier, name, -1, 0, value, 0, NULL);
}

void ebs_draft_fix_value(ebs_draft *draft, ebs_event_setting *event, uint64_t sample_after)
{
    ebs_activity *activity = draft->activity;
    if (activity->calibration == EBS_CALIBRATE_ALL)
        activity->calibration = EBS_CALIBRATE_PER_EVENT;
    if (event->calibrate == EBS_YES)
        event->calibrate = EBS_NO;
    event->sample_after = sample_after;

    g_autofree char *old = event->name;
    event->name = with_period(old, sample_after);
    if (g_str_equal(event->name, old))
        return;
    /* Groups and metrics know the event by its old name, so the list has to be written anew. */
    draft->events_by_option |= event->group != NULL;
    for (guint i = 0; i < activity->metrics->len; i++)
        draft->events_by_option |=
            ebs_metric_rename_event(activity->metrics->pdata[i], old, event->name);
}

/* The way from one absolute path to another. The first has no link in it. */
static char *relative_path(const char *from, const char *to)
{
    g_auto(GStrv) from_parts = g_strsplit(from + 1, "/", -1);
    g_auto(GStrv) to_parts = g_strsplit(to + 1, "/", -1);
    size_t shared = 0;
    while (from_parts[shared] && g_strcmp0(from_parts[shared], to_parts[shared]) == 0)
        shared++;
    GString *path = g_string_new(from_parts[shared] ? ".." : ".");
    for (size_t i = shared; from_parts[i] && from_parts[i + 1]; i++)
        g_string_append(path, "/..");
    for (size_t i = shared; to_parts[i]; i++)
        g_string_append_printf(path, "/%s", to_parts[i]);
    return g_string_free(path, FALSE);
}

static xmlNode *find_section(const ebs_editor *editor, const char *name)
{
    xmlNode *root = editor->document->root;
    return ebs_xml_is(root, name) ? root : ebs_xml_child(root, name);
}

static xmlNode *make_section(ebs_editor *editor, const char *name)
{
    if (!find_section(editor, name)) {
        g_autofree char *empty = g_strdup_printf("<%s/>", name);
        ebs_edit_append(editor, editor->document->root, empty);
    }
    return editor->error ? editor->document->root : find_section(editor, name);
}

static xmlNode *sampling_child(const ebs_editor *editor, size_t index)
{
    xmlNode *child = xmlFirstElementChild(find_section(editor, "sampling"));
    for (; child && index; index--)
        child = xmlNextElementSibling(child);
    return child;
}

static void move_path(ebs_editor *editor, const xmlNode *element, const char *attribute,
                      const char *from, const char *to)
{
    g_autofree char *path = element ? ebs_xml_value(element, attribute) : NULL;
    if (!path || g_path_is_absolute(path) ||
        (g_str_equal(attribute, "command") && !strchr(path, '/')))
        return;
    g_autofree char *target = ebs_path_from(from, path);
    g_autofree char *moved = relative_path(to, target);
    /* A shipped activity can only mean the shipped event file, which needs no name. */
    ebs_edit_attribute(editor, element, attribute, from ? moved : NULL);
}

static void move_paths(ebs_editor *editor, const char *from, const char *to)
{
    move_path(editor, find_section(editor, "application"), "command", from, to);
    for (const ebs_setting *setting = ebs_activity_settings; setting->type; setting++)
        if (setting->type == &ebs_type_path)
            move_path(editor, find_section(editor, setting->element), setting->attribute, from, to);
    for (size_t i = 0; sampling_child(editor, i); i++)
        move_path(editor, sampling_child(editor, i), "file", from, to);
}

static void replace_section(ebs_editor *editor, const ebs_activity *activity, const char *name)
{
    g_autofree char *xml = ebs_section_to_xml(activity, name);
    if (xml || find_section(editor, name))
        ebs_edit_replace(editor, make_section(editor, name), xml);
}

static bool differs(const ebs_setting *setting, const void *before, const void *after, char **value)
{
    g_autofree char *old = ebs_setting_format(setting, before);
    *value = ebs_setting_format(setting, after);
    return g_strcmp0(old, *value) != 0;
}

static void update_settings(ebs_editor *editor, const ebs_draft *draft, const ebs_activity *filed)
{
    const ebs_activity *activity = draft->activity;
    bool new_application =
        draft->command_by_option || draft->environment_by_option || !activity->command;
    if (new_application)
        replace_section(editor, activity, "application");
    if (draft->by_option[EBS_SET_CPUS])
        replace_section(editor, activity, "cpus");
    for (const ebs_setting *setting = ebs_activity_settings; setting->type; setting++) {
        if (!setting->element || (new_application && g_str_equal(setting->element, "application")))
            continue;
        g_autofree char *value = NULL;
        if (differs(setting, filed, activity, &value))
            ebs_edit_attribute(editor, make_section(editor, setting->element), setting->attribute,
                               value);
    }
    if (!activity->terminate && find_section(editor, "application"))
        ebs_edit_attribute(editor, find_section(editor, "application"), "kill-after", NULL);
}

static void append_to_sampling(ebs_editor *editor, char *owned_xml)
{
    ebs_edit_append(editor, make_section(editor, "sampling"), owned_xml);
    g_free(owned_xml);
}

static void replace_events(ebs_editor *editor, const ebs_activity *activity)
{
    while (!editor->error && sampling_child(editor, 0))
        ebs_edit_replace(editor, sampling_child(editor, 0), NULL);
    if (activity->events->len == 0)
        append_to_sampling(editor, g_strdup("<event name=\"" EBS_NO_EVENTS "\"/>"));
    for (guint i = 0; i < activity->events->len; i++)
        append_to_sampling(editor, ebs_event_to_xml(activity->events->pdata[i]));
    for (guint i = 0; i < activity->metrics->len; i++)
        append_to_sampling(editor, ebs_metric_to_xml(activity->metrics->pdata[i]));
}

static xmlNode *find_event(const ebs_editor *editor, const ebs_event_setting *event)
{
    g_autofree char *wanted = with_period(event->name, 0);
    ebs_xml_foreach(child, find_section(editor, "sampling")) {
        g_autofree char *written = ebs_xml_value(child, "name");
        g_autofree char *found = with_period(written, 0);
        g_autofree char *pmu = ebs_xml_value(child, "pmu");
        if (ebs_xml_is(child, "event") && g_ascii_strcasecmp(found, wanted) == 0 &&
            g_strcmp0(pmu, event->pmu) == 0)
            return child;
    }
    return NULL;
}

static void update_event(ebs_editor *editor, const ebs_event_setting *event)
{
    const xmlNode *element = find_event(editor, event);
    if (!element) {
        if (event->sample_after)
            append_to_sampling(editor, ebs_event_to_xml(event));
        return;
    }
    ebs_event_setting *filed = ebs_event_setting_new(NULL);
    ebs_error_free(ebs_settings_read(ebs_event_settings, editor->document, element, EBS_NO_NAMES,
                                     EBS_NO_NAMES, filed));
    for (const ebs_setting *setting = ebs_event_settings; setting->type; setting++) {
        g_autofree char *value = NULL;
        if (differs(setting, filed, event, &value))
            ebs_edit_attribute(editor, find_event(editor, event), setting->attribute, value);
    }
    ebs_event_setting_free(filed);
}

/* The settings of the file alone, before any option. */
static ebs_activity *read_filed(const ebs_document *document)
{
    ebs_activity *filed = ebs_activity_new();
    for (const ebs_setting *setting = ebs_activity_settings; setting->type; setting++) {
        if (!setting->element)
            continue;
        const xmlNode *element = ebs_xml_is(document->root, setting->element)
                                     ? document->root
                                     : ebs_xml_child(document->root, setting->element);
        g_autofree char *text = element ? ebs_xml_value(element, setting->attribute) : NULL;
        if (text)
            ebs_error_free(ebs_setting_parse(setting, text, document->folder, filed));
    }
    return filed;
}

ebs_error *ebs_draft_rewrite(const ebs_draft *draft, const char *folder, GBytes **bytes)
{
    const ebs_activity *activity = draft->activity;
    const ebs_document *original = draft->document;
    if (!original) {
        char *xml = ebs_activity_to_xml(activity);
        *bytes = g_bytes_new_take(xml, strlen(xml));
        return NULL;
    }
    g_auto(ebs_editor) editor = {0};
    EBS_TRY(ebs_document_from_text(original->name, original->text, &editor.document));
    g_autoptr(ebs_activity) filed = read_filed(original);
    move_paths(&editor, original->folder, folder);
    update_settings(&editor, draft, filed);
    if (draft->events_by_option)
        replace_events(&editor, activity);
    else
        for (guint i = 0; i < activity->events->len; i++)
            update_event(&editor, activity->events->pdata[i]);
    EBS_TRY(g_steal_pointer(&editor.error));

    const char *encoding = original->encoding ? original->encoding : "UTF-8";
    gsize size = 0;
    char *encoded = g_convert(editor.document->text, -1, encoding, "UTF-8", NULL, &size, NULL);
    if (!encoded)
        return ebs_error_failed("%s cannot hold the new text in %s; save it as UTF-8",
                                original->name, encoding);
    *bytes = g_bytes_new_take(encoded, size);
    return NULL;
}
