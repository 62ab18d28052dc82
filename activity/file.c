#include "activity/file.h"

#include <errno.h>
#include <string.h>

#include "activity/include.h"
#include "activity/shipped.h"
#include "base/text.h"
#include "cpumask/syntax.h"
#include "pmu/event.h"

static ebs_error *read_settings(ebs_draft *draft, const xmlNode *element,
                                const char *const *other_attributes, const char *const *children)
{
    EBS_TRY(ebs_settings_read(ebs_activity_settings, draft->document, element, other_attributes,
                              children, draft->activity));
    for (int id = 0; id < EBS_SETTINGS; id++) {
        const ebs_setting *setting = &ebs_activity_settings[id];
        if (setting->element && ebs_xml_is(element, setting->element) &&
            xmlHasProp(element, BAD_CAST setting->attribute))
            draft->places[id] = ebs_document_place(draft->document, element, setting->attribute);
    }
    return NULL;
}

/* With escaped="true", C's escapes carry the bytes that XML cannot. */
static ebs_error *read_bytes(const xmlNode *element, const char *attribute, char **bytes)
{
    g_autofree char *flag = ebs_xml_value(element, "escaped");
    g_autofree char *text = ebs_xml_value(element, attribute);
    bool escaped = false;
    if (flag)
        EBS_TRY(ebs_error_prefix(ebs_parse_boolean(flag, &escaped), "escaped: "));
    if (escaped && text && g_regex_match_simple("(?<!\\\\)(\\\\\\\\)*\\\\\\z", text, 0, 0))
        return ebs_error_usage("the escaped text ends with a lone backslash; double it");
    *bytes = escaped && text ? g_strcompress(text) : g_strdup(text ? text : "");
    return NULL;
}

static ebs_error *read_application_child(ebs_draft *draft, const xmlNode *child,
                                         GStrvBuilder *words)
{
    g_autofree char *name = NULL;
    g_autofree char *value = NULL;
    if (ebs_xml_is(child, "arg")) {
        EBS_TRY(ebs_document_check(draft->document, child, EBS_NAMES("escaped"),
                                   EBS_NAMES(EBS_XML_TEXT)));
        EBS_TRY(read_bytes(child, NULL, &value));
        g_strv_builder_add(words, value);
        return NULL;
    }
    EBS_TRY(ebs_document_check(draft->document, child, EBS_NAMES("name", "value", "escaped"),
                               EBS_NO_NAMES));
    EBS_TRY(ebs_settings_require(draft->document, child, "name", &name));
    EBS_TRY(read_bytes(child, "value", &value));
    return ebs_draft_set_variable(draft, name, value);
}

static ebs_error *read_application(ebs_draft *draft, const xmlNode *element)
{
    const ebs_document *document = draft->document;
    g_autofree char *command = NULL;
    EBS_TRY(read_settings(draft, element, EBS_NAMES("command"), EBS_NAMES("arg", "env")));
    EBS_TRY(ebs_settings_require(document, element, "command", &command));
    g_autofree char *path = strchr(command, '/') ? ebs_path_from(document->folder, command) : NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, path ? path : command);
    ebs_xml_foreach(child, element)
        EBS_TRY(
            ebs_document_blame(document, child, NULL, read_application_child(draft, child, words)));
    draft->activity->command = g_strv_builder_end(words);
    return NULL;
}

static ebs_error *read_group_reference(ebs_draft *draft, const xmlNode *element)
{
    const ebs_document *document = draft->document;
    g_autofree char *name = NULL;
    g_autofree char *file = NULL;
    static const ebs_setting precision[] = {
        {"event-group", "precise", &ebs_type_precise, .offset = 0}, {0}};
    int precise = EBS_PRECISE_UNSET;
    EBS_TRY(ebs_settings_read(precision, document, element, EBS_NAMES("name", "file"), EBS_NO_NAMES,
                              &precise));
    EBS_TRY(ebs_settings_require(document, element, "name", &name));
    if (!xmlHasProp(element, BAD_CAST "file") || !document->folder)
        return ebs_event_group_include(draft->list, NULL, name, precise);
    EBS_TRY(ebs_settings_require(document, element, "file", &file));
    /* Errors call the event file as the user would: by the way to the activity. */
    g_autofree char *parent = g_path_get_dirname(document->name);
    bool as_written = g_path_is_absolute(file) || g_str_equal(parent, ".");
    g_autofree char *beside = as_written ? g_strdup(file) : g_build_filename(parent, file, NULL);
    g_autofree char *absolute = ebs_path_from(document->folder, file);
    bool is_beside = g_file_test(beside, G_FILE_TEST_EXISTS);
    return ebs_event_group_include(draft->list, is_beside ? beside : absolute, name, precise);
}

static ebs_error *read_sampling(ebs_draft *draft, const xmlNode *element)
{
    const ebs_document *document = draft->document;
    EBS_TRY(read_settings(draft, element, EBS_NO_NAMES,
                          EBS_NAMES("event", "event-group", "ratio", "metric")));
    draft->list->place = ebs_document_place(document, element, NULL);
    ebs_xml_foreach(child, element)
        EBS_TRY(ebs_xml_is(child, "event-group")
                    ? ebs_document_blame(document, child, NULL, read_group_reference(draft, child))
                    : ebs_event_group_read(draft->list, document, child));
    return NULL;
}

/* Without a mode, the text is a mask as for --cpus. */
static ebs_error *read_cpus(ebs_draft *draft, const xmlNode *element)
{
    EBS_TRY(
        ebs_document_check(draft->document, element, EBS_NAMES("mode"), EBS_NAMES(EBS_XML_TEXT)));
    g_autofree char *mode_name = ebs_xml_value(element, "mode");
    g_autofree char *list = ebs_xml_value(element, NULL);
    g_autofree char *mask = NULL;
    if (mode_name) {
        int mode = 0;
        EBS_TRY(
            ebs_error_prefix(ebs_parse_keyword(mode_name, ebs_mask_mode_names, &mode), "mode: "));
        EBS_TRY(ebs_mask_compose(mode, list, &mask));
    }
    draft->places[EBS_SET_CPUS] = ebs_document_place(draft->document, element, NULL);
    return ebs_setting_parse(&ebs_activity_settings[EBS_SET_CPUS], mask ? mask : list, NULL,
                             draft->activity);
}

static ebs_error *read_section(ebs_draft *draft, const xmlNode *element)
{
    const xmlNode *first = ebs_xml_child(element->parent, (const char *)element->name);
    if (first != element) {
        g_autofree char *place = ebs_document_place(draft->document, first, NULL);
        return ebs_error_usage("duplicate <%s>, first at %s; join the two", element->name, place);
    }
    if (ebs_xml_is(element, "application"))
        return read_application(draft, element);
    if (ebs_xml_is(element, "sampling"))
        return read_sampling(draft, element);
    if (ebs_xml_is(element, "cpus"))
        return read_cpus(draft, element);
    return read_settings(draft, element, EBS_NO_NAMES, EBS_NO_NAMES);
}

static ebs_error *explain_missing_file(ebs_error *error, const char *file)
{
    if (!error || (error->errnum != ENOENT && error->errnum != EISDIR))
        return error;
    g_auto(GStrv) shipped = ebs_shipped_activities();
    g_autofree char *neighbour = ebs_document_nearest(file);
    const char *nearest =
        neighbour ? neighbour : ebs_text_nearest(file, (const char *const *)shipped);
    if (nearest)
        return ebs_error_append(error, "; did you mean %s?", nearest);
    g_autofree char *list = g_strjoinv(", ", shipped);
    return ebs_error_append(error, "; name an XML file or a shipped activity (%s)", list);
}

/* A shipped name wins: a file called "memory" is more likely a program than an activity. */
static ebs_error *open_activity(const char *file, ebs_document **document)
{
    g_autofree char *shipped_file = g_strconcat(file, ".xml", NULL);
    const char *shipped = ebs_shipped_text(shipped_file);
    if (!shipped)
        return explain_missing_file(ebs_document_read(file, document), file);
    g_autofree char *name = g_strconcat("configs/", shipped_file, NULL);
    return ebs_document_from_text(name, shipped, document);
}

ebs_error *ebs_draft_read_file(ebs_draft *draft, const char *file)
{
    EBS_TRY(open_activity(file, &draft->document));
    const ebs_document *document = draft->document;
    EBS_TRY(ebs_settings_check_root(document, "activity"));
    EBS_TRY(read_settings(draft, document->root, EBS_NAMES("version"), ebs_activity_sections));
    ebs_xml_foreach(section, document->root)
        EBS_TRY(ebs_document_blame(document, section, NULL, read_section(draft, section)));
    return NULL;
}
