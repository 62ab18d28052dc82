#include "activity/document.h"

#include <errno.h>
#include <libxml/SAX2.h>
#include <libxml/chvalid.h>
#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "activity/activity.h"
#include "activity/source.h"
#include "base/cleanup.h"
#include "base/search.h"
#include "base/text.h"

#define SCHEMA_INSTANCE "http://www.w3.org/2001/XMLSchema-instance"

enum {
    MOST_ATTRIBUTES = 256
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlParserCtxt, xmlFreeParserCtxt)

typedef struct {
    const char *name;
    ebs_error *error; /* the first */
} parsing;

static void fail(parsing *state, int line, ebs_error *error)
{
    if (state->error) {
        ebs_error_free(error);
        return;
    }
    g_autofree char *place = g_strdup_printf("%s:%d", state->name, MAX(line, 1));
    state->error = ebs_error_at(error, place);
}

static const char *remedy(const xmlError *failure)
{
    switch (failure->code) {
    case XML_ERR_RESERVED_XML_NAME:
        return "remove what stands before <?xml";
    case XML_ERR_UNDECLARED_ENTITY:
    case XML_WAR_UNDECLARED_ENTITY:
    case XML_ERR_ENTITYREF_SEMICOL_MISSING:
    case XML_ERR_NAME_REQUIRED:
    case XML_ERR_LT_IN_ATTRIBUTE:
        return "in a value, write & as &amp; and < as &lt;";
    case XML_ERR_ATTRIBUTE_NOT_STARTED:
        return "put the value in straight quotes";
    case XML_ERR_HYPHEN_IN_COMMENT:
        return "a comment cannot hold two hyphens in a row";
    case XML_ERR_INVALID_CHAR:
    case XML_ERR_INVALID_ENCODING:
    case XML_ERR_UNSUPPORTED_ENCODING:
        return "save the file as UTF-8 text, and declare no other encoding";
    case XML_ERR_DOCUMENT_EMPTY:
        return "an activity starts with <activity>, an event file with <events>";
    default:
        return "check the tags and quotes up to this line";
    }
}

/* The second parameter is const from libxml2 2.12 on; the caller casts. */
static void on_error(void *data, const xmlError *failure)
{
    if (failure->level < XML_ERR_ERROR && failure->code != XML_WAR_UNDECLARED_ENTITY)
        return;
    const char *message = failure->message ? failure->message : "";
    fail(data, failure->line,
         ebs_error_usage("malformed XML: %.*s; %s", (int)strcspn(message, "\n"), message,
                         remedy(failure)));
}

/* Entities can read other files and grow without bound, so parsing ends at the first one. */
static void on_doctype(void *data, const xmlChar *name G_GNUC_UNUSED,
                       const xmlChar *public_id G_GNUC_UNUSED,
                       const xmlChar *system_id G_GNUC_UNUSED)
{
    xmlParserCtxt *parser = data;
    if (*parser->input->cur != '[')
        return;
    fail(parser->_private, xmlSAX2GetLineNumber(parser),
         ebs_error_usage("ebs loads no entity or other declaration from a DOCTYPE; remove it, and "
                         "write the values in place"));
    xmlStopParser(parser);
}

static void find_lines(ebs_document *document)
{
    for (const char *at = document->text; *(at += strcspn(at, "\r\n"));) {
        at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
        size_t start = at - document->text;
        g_array_append_val(document->line_starts, start);
    }
}

/* libxml2 takes time in the square of a tag's attributes, before any callback could stop it. */
static void refuse_crowded_tag(parsing *state, const char *bytes, size_t size)
{
    int line = ebs_source_crowded_tag(bytes, size, MOST_ATTRIBUTES);
    if (line)
        fail(state, line,
             ebs_error_usage("this tag has too many attributes; the limit is %d", MOST_ATTRIBUTES));
}

static xmlDoc *read_tree(parsing *state, const char *bytes, size_t size, int flags)
{
    g_autoptr(xmlParserCtxt) parser = xmlNewParserCtxt();
    parser->_private = state;
    parser->sax->internalSubset = on_doctype;
    xmlSetStructuredErrorFunc(state, (xmlStructuredErrorFunc)on_error);
    xmlDoc *tree = xmlCtxtReadMemory(parser, bytes, (int)size, NULL, NULL, XML_PARSE_NONET | flags);
    xmlSetStructuredErrorFunc(NULL, NULL);
    xmlResetLastError();
    return tree;
}

/* NULL for UTF-8. The first bytes overrule the declaration, as they do in libxml2. */
static const char *encoding_of(const char *bytes, size_t size, const xmlDoc *tree)
{
    switch (xmlDetectCharEncoding((const xmlChar *)bytes, (int)size)) {
    case XML_CHAR_ENCODING_UTF16LE:
        return "UTF-16LE";
    case XML_CHAR_ENCODING_UTF16BE:
        return "UTF-16BE";
    default:
        break;
    }
    const char *declared = (const char *)tree->encoding;
    return declared && xmlParseCharEncoding(declared) != XML_CHAR_ENCODING_UTF8 ? declared : NULL;
}

static ebs_error *parse(const char *name, const char *bytes, size_t size, int flags,
                        ebs_document **document)
{
    parsing state = {.name = name};
    refuse_crowded_tag(&state, bytes, size);
    xmlDoc *tree = state.error ? NULL : read_tree(&state, bytes, size, flags);
    if (!xmlDocGetRootElement(tree))
        fail(&state, 1, ebs_error_usage("the file is empty; the least is <activity/>"));
    if (state.error) {
        xmlFreeDoc(tree);
        return state.error;
    }

    g_autoptr(ebs_document) parsed = g_new0(ebs_document, 1);
    const char *encoding = flags & XML_PARSE_IGNORE_ENC ? NULL : encoding_of(bytes, size, tree);
    parsed->name = g_strdup(name);
    parsed->root = xmlDocGetRootElement(tree);
    parsed->spans = g_ptr_array_new_with_free_func(g_free);
    parsed->line_starts = g_array_new(FALSE, FALSE, sizeof(size_t));
    parsed->encoding = g_strdup(encoding);
    parsed->text = encoding ? g_convert(bytes, (gssize)size, "UTF-8", encoding, NULL, NULL, NULL)
                            : g_strndup(bytes, size);
    if (!parsed->text || !ebs_source_locate(parsed->text, parsed->root, parsed->spans)) {
        fail(&state, 1,
             ebs_error_usage("this is not %s text; save it as UTF-8, and declare no other encoding",
                             encoding ? encoding : "UTF-8"));
        return state.error;
    }
    find_lines(parsed);
    *document = g_steal_pointer(&parsed);
    return NULL;
}

ebs_error *ebs_document_from_text(const char *name, const char *text, ebs_document **document)
{
    return parse(name, text, strlen(text), XML_PARSE_IGNORE_ENC, document);
}

static ebs_error *unreadable(const char *path)
{
    ebs_error *error = ebs_error_errno(errno, "cannot read %s", path);
    error->kind = EBS_ERROR_USAGE;
    return error;
}

ebs_error *ebs_document_read(const char *path, ebs_document **document)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0)
        return unreadable(path);
    g_autofree char *bytes = g_malloc(EBS_LARGEST_XML + 1);
    size_t size = fread(bytes, 1, EBS_LARGEST_XML + 1, file);
    if (ferror(file))
        return unreadable(path);
    if (size > EBS_LARGEST_XML) {
        g_autofree char *place = g_strconcat(path, ":1", NULL);
        return ebs_error_at(ebs_error_usage("the file is too large; the limit for an activity or "
                                            "an event file is 1 MiB"),
                            place);
    }
    /* What comes through a pipe has no folder of its own. */
    bool has_folder = S_ISREG(status.st_mode) && !g_str_equal(path, "/dev/stdin");
    g_autofree char *parent = has_folder ? g_path_get_dirname(path) : g_strdup(".");
    g_autofree char *folder = realpath(parent, NULL);
    if (!folder)
        return unreadable(parent);
    EBS_TRY(parse(path, bytes, size, 0, document));
    (*document)->folder = g_steal_pointer(&folder);
    return NULL;
}

char *ebs_document_nearest(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *missing = g_path_get_basename(path);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, ".xml"))
            g_strv_builder_add(builder, name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    return g_strdup(ebs_text_nearest(missing, (const char *const *)names));
}

void ebs_document_free(ebs_document *document)
{
    if (!document)
        return;
    xmlFreeDoc(document->root->doc);
    g_ptr_array_unref(document->spans);
    g_array_unref(document->line_starts);
    g_free(document->name);
    g_free(document->folder);
    g_free(document->text);
    g_free(document->encoding);
    g_free(document);
}

static char *place_of_offset(const ebs_document *document, size_t offset)
{
    const GArray *starts = document->line_starts;
    size_t breaks = EBS_COUNT_LEADING(i, starts->len, g_array_index(starts, size_t, i) <= offset);
    return g_strdup_printf("%s:%zu", document->name, breaks + 1);
}

char *ebs_document_place(const ebs_document *document, const xmlNode *element,
                         const char *attribute)
{
    ebs_attribute_span span;
    if (attribute && ebs_source_attribute(document->text, element, attribute, &span))
        return place_of_offset(document, span.start);
    return place_of_offset(document, ebs_source_element(element)->start);
}

ebs_error *ebs_document_blame(const ebs_document *document, const xmlNode *element,
                              const char *attribute, ebs_error *error)
{
    g_autofree char *place = error ? ebs_document_place(document, element, attribute) : NULL;
    return ebs_error_at(error, place);
}

static ebs_error *check_attribute(const xmlAttr *attribute, const char *const *known)
{
    const char *name = (const char *)attribute->name;
    if (attribute->ns ? xmlStrEqual(attribute->ns->href, BAD_CAST SCHEMA_INSTANCE) ||
                            xmlStrEqual(attribute->ns->href, XML_XML_NAMESPACE)
                      : g_strv_contains(known, name))
        return NULL;
    g_autofree char *hint = ebs_text_suggest(name, known);
    return ebs_error_usage("unknown attribute '%s' on <%s>; %s", name, attribute->parent->name,
                           hint);
}

static ebs_error *check_child(const ebs_document *document, const xmlNode *child,
                              const char *const *known)
{
    const xmlNode *parent = child->parent;
    bool takes_text = g_strv_contains(known, EBS_XML_TEXT);
    if (child->type == XML_ELEMENT_NODE && !g_strv_contains(known, (const char *)child->name)) {
        g_autofree char *hint = takes_text || !*known
                                    ? g_strdup("no element belongs there")
                                    : ebs_text_suggest((const char *)child->name, known);
        return ebs_document_blame(
            document, child, NULL,
            ebs_error_usage("unknown element <%s> in <%s>; %s", child->name, parent->name, hint));
    }
    bool is_text = child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE;
    if (!is_text || takes_text || xmlIsBlankNode(child))
        return NULL;
    const xmlNode *previous = xmlPreviousElementSibling((xmlNode *)child);
    size_t from =
        previous ? ebs_source_element(previous)->end : ebs_source_element(parent)->content;
    g_autofree char *place =
        place_of_offset(document, from + strspn(document->text + from, " \t\r\n"));
    g_autofree char *text = g_strstrip(g_strdup((const char *)child->content));
    return ebs_error_at(ebs_error_usage("<%s> holds the stray text '%.40s'; remove it, or put it "
                                        "in an attribute or a comment",
                                        parent->name, text),
                        place);
}

ebs_error *ebs_document_check(const ebs_document *document, const xmlNode *element,
                              const char *const *attributes, const char *const *children)
{
    if (element->ns)
        return ebs_document_blame(
            document, element, "xmlns",
            ebs_error_usage("<%s> belongs to no namespace; remove xmlns", element->name));
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        EBS_TRY(ebs_document_blame(document, element, (const char *)attribute->name,
                                   check_attribute(attribute, attributes)));
    for (const xmlNode *child = element->children; child; child = child->next)
        EBS_TRY(check_child(document, child, children));
    return NULL;
}

bool ebs_xml_is(const xmlNode *element, const char *name)
{
    return xmlStrEqual(element->name, BAD_CAST name);
}

xmlNode *ebs_xml_child(const xmlNode *parent, const char *name)
{
    ebs_xml_foreach(child, parent)
        if (ebs_xml_is(child, name))
            return child;
    return NULL;
}

/* Text that was pasted from a page brings no-break spaces with it. */
static char *without_spaces(const char *start)
{
    const char *end = start + strlen(start);
    while (*start && g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (end > start && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    return g_strndup(start, end - start);
}

char *ebs_xml_value(const xmlNode *element, const char *attribute)
{
    xmlChar *raw =
        attribute ? xmlGetNoNsProp(element, BAD_CAST attribute) : xmlNodeGetContent(element);
    if (!raw)
        return NULL;
    char *value = xmlNodeGetSpacePreserve(element) == 1 ? g_strdup((const char *)raw)
                                                        : without_spaces((const char *)raw);
    xmlFree(raw);
    return value;
}

bool ebs_xml_can_hold(const char *text)
{
    if (!g_utf8_validate(text, -1, NULL))
        return false;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (!xmlIsCharQ(c))
            return false;
    }
    return true;
}

char *ebs_xml_escape(const char *text)
{
    g_autofree char *valid = ebs_xml_can_hold(text) ? g_strdup(text) : g_strescape(text, NULL);
    g_autofree char *marked = g_markup_escape_text(valid, -1);
    GString *escaped = g_string_new(marked);
    /* A parser would turn these into spaces or line feeds. */
    g_string_replace(escaped, "\t", "&#9;", 0);
    g_string_replace(escaped, "\n", "&#10;", 0);
    g_string_replace(escaped, "\r", "&#13;", 0);
    return g_string_free(escaped, FALSE);
}
