#include "activity/edit.h"

#include <string.h>

#include "activity/source.h"

#define CANONICAL_INDENT "  "

void ebs_editor_clear(ebs_editor *editor)
{
    ebs_document_free(editor->document);
    ebs_error_free(editor->error);
}

static void splice(ebs_editor *editor, size_t start, size_t end, const char *insert)
{
    if (editor->error)
        return;
    const ebs_document *old = editor->document;
    g_autofree char *text =
        g_strdup_printf("%.*s%s%s", (int)start, old->text, insert, old->text + end);
    ebs_document *changed = NULL;
    editor->error = ebs_document_from_text(old->name, text, &changed);
    if (editor->error)
        return;
    ebs_document_free(editor->document);
    editor->document = changed;
}

static size_t before_spaces(const char *text, size_t offset)
{
    while (offset > 0 && g_ascii_isspace(text[offset - 1]))
        offset--;
    return offset;
}

void ebs_edit_attribute(ebs_editor *editor, const xmlNode *element, const char *name,
                        const char *value)
{
    const char *text = editor->document->text;
    g_autofree char *escaped = value ? ebs_xml_escape(value) : NULL;
    ebs_attribute_span span;
    bool present = ebs_source_attribute(text, element, name, &span);
    if (present && value) {
        splice(editor, span.value, span.value_end, escaped);
    } else if (present) {
        splice(editor, before_spaces(text, span.start), span.value_end + 1, "");
    } else if (value) {
        char quote = text[span.start - 1] == '\'' ? '\'' : '"';
        g_autofree char *attribute = g_strdup_printf(" %s=%c%s%c", name, quote, escaped, quote);
        splice(editor, span.start, span.start, attribute);
    }
}

static const char *line_end(const char *text)
{
    const char *first = text + strcspn(text, "\r\n");
    if (*first != '\r')
        return "\n";
    return first[1] == '\n' ? "\r\n" : "\r";
}

/* A line end and the indent of the line that the element starts on. */
static char *new_line_like(const char *text, const xmlNode *element)
{
    size_t line = ebs_source_element(element)->start;
    while (line > 0 && !strchr("\r\n", text[line - 1]))
        line--;
    return g_strdup_printf("%s%.*s", line_end(text), (int)strspn(text + line, " \t"), text + line);
}

static char *indented(const char *xml, const char *new_line)
{
    g_auto(GStrv) lines = g_strsplit(xml, "\n" CANONICAL_INDENT, -1);
    return g_strjoinv(new_line, lines);
}

void ebs_edit_replace(ebs_editor *editor, const xmlNode *element, const char *xml)
{
    const char *text = editor->document->text;
    const ebs_element_span *span = ebs_source_element(element);
    g_autofree char *new_line = new_line_like(text, element);
    g_autofree char *insert = indented(xml ? xml : "", new_line);
    splice(editor, xml ? span->start : before_spaces(text, span->start), span->end, insert);
}

void ebs_edit_append(ebs_editor *editor, const xmlNode *parent, const char *xml)
{
    const char *text = editor->document->text;
    const ebs_element_span *span = ebs_source_element(parent);
    const xmlNode *last = xmlLastElementChild((xmlNode *)parent);
    g_autofree char *outer = new_line_like(text, parent);
    g_autofree char *inner =
        last ? new_line_like(text, last)
             : g_strconcat(outer, strchr(outer, '\t') ? "\t" : CANONICAL_INDENT, NULL);
    g_autofree char *child = indented(xml, inner);
    if (span->content == span->end) {
        g_autofree char *opened =
            g_strdup_printf(">%s%s%s</%s>", inner, child, outer, parent->name);
        splice(editor, before_spaces(text, span->end - strlen("/>")), span->end, opened);
        return;
    }
    size_t at = before_spaces(text, span->content_end);
    bool on_one_line = at == span->content_end;
    g_autofree char *insert = g_strconcat(on_one_line ? "" : inner, child, NULL);
    splice(editor, at, at, insert);
}
