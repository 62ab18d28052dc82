/* The places of elements and attributes in an XML file's text, against libxml2's tree. */
#include <string.h>
#include <sys/mman.h>

#include "activity/edit.h"
#include "activity/source.h"
#include "base/cleanup.h"
#include "tests/fuzz/fuzz.h"

static void check_attribute(const char *text, const xmlNode *element, const xmlAttr *attribute)
{
    const ebs_element_span *tag = ebs_source_element(element);
    ebs_attribute_span span;
    REQUIRE(ebs_source_attribute(text, element, (const char *)attribute->name, &span));
    REQUIRE(tag->start < span.start && span.start < span.value && span.value <= span.value_end &&
            span.value_end < tag->content);
    REQUIRE(text[span.value - 1] == text[span.value_end]);
}

/* Returns where the element ends, which is between `from` and `to`. */
static size_t check_element(const ebs_document *document, const xmlNode *element, size_t from,
                            size_t to)
{
    const ebs_element_span *span = ebs_source_element(element);
    const char *text = document->text;
    REQUIRE(from <= span->start && span->start < span->content &&
            span->content <= span->content_end && span->content_end <= span->end &&
            span->end <= to);
    REQUIRE(text[span->start] == '<' && text[span->end - 1] == '>');
    g_free(ebs_document_place(document, element, "absent"));
    /* iconv and libxml2 need not agree on every character of the other encodings. */
    if (!document->encoding) {
        REQUIRE(element->ns || g_str_has_prefix(text + span->start + 1, (char *)element->name));
        for (const xmlAttr *each = element->properties; each; each = each->next)
            if (!each->ns)
                check_attribute(text, element, each);
    }
    from = span->content;
    ebs_xml_foreach(child, element)
        from = check_element(document, child, from, span->content_end);
    return span->end;
}

static void check_edits(const ebs_document *document)
{
    g_auto(ebs_editor) editor = {0};
    if (!succeeds(ebs_document_from_text("copy", document->text, &editor.document)))
        return;
    ebs_edit_attribute(&editor, editor.document->root, "name", "a<'\"b");
    ebs_edit_append(&editor, editor.document->root, "<added/>");
    if (editor.error)
        return;
    g_autofree char *name = ebs_xml_value(editor.document->root, "name");
    REQUIRE(g_strcmp0(name, "a<'\"b") == 0);
    REQUIRE(ebs_xml_is(xmlLastElementChild(editor.document->root), "added"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ebs_autoclose int fd = memfd_create("document", 0);
    REQUIRE(write(fd, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(ebs_document) document = NULL;
    if (!succeeds(ebs_document_read(path, &document)))
        return 0;
    check_element(document, document->root, 0, strlen(document->text));
    check_edits(document);
    return 0;
}
