#include "activity/source.h"

#include <string.h>

#define SPACES " \t\r\n"

static const char *after(const char *at, const char *end)
{
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

/* Past the end of a tag, or into the internal subset of a DOCTYPE. */
static const char *after_tag(const char *at)
{
    while (*(at += strcspn(at, "\"'>["))) {
        if (*at == '>' || *at == '[')
            return at + 1;
        at = after(at + 1, *at == '"' ? "\"" : "'");
    }
    return at;
}

/* The next start or end tag. */
static const char *next_tag(const char *at)
{
    while (*(at = strchrnul(at, '<'))) {
        if (strncmp(at, "<!--", 4) == 0)
            at = after(at + 4, "-->");
        else if (strncmp(at, "<![", 3) == 0)
            at = after(at, "]]>");
        else if (at[1] == '?')
            at = after(at, "?>");
        else if (at[1] == '!')
            at = after_tag(at);
        else
            break;
    }
    return at;
}

/* libxml2 limits the depth to 256. */
static size_t locate(const char *text, size_t from, xmlNode *element, GPtrArray *spans)
{
    ebs_element_span *span = element->_private = g_new(ebs_element_span, 1);
    g_ptr_array_add(spans, span);
    span->start = next_tag(text + from) - text;
    span->content = span->content_end = span->end = after_tag(text + span->start) - text;
    if (span->content < 2 || text[span->content - 2] == '/')
        return span->end;
    from = span->content;
    for (xmlNode *child = xmlFirstElementChild(element); child;
         child = xmlNextElementSibling(child))
        from = locate(text, from, child, spans);
    span->content_end = next_tag(text + from) - text;
    span->end = after_tag(text + span->content_end) - text;
    return span->end;
}

void ebs_source_locate(const char *text, xmlNode *root, GPtrArray *spans)
{
    locate(text, 0, root, spans);
}

const ebs_element_span *ebs_source_element(const xmlNode *element)
{
    return element->_private;
}

bool ebs_source_attribute(const char *text, const xmlNode *element, const char *name,
                          ebs_attribute_span *span)
{
    const char *at = text + ebs_source_element(element)->start;
    at += strcspn(at, SPACES "/>");
    for (;;) {
        const char *start = at + strspn(at, SPACES);
        const char *quote = start + strcspn(start, "\"'>");
        if (*quote != '"' && *quote != '\'') {
            *span = (ebs_attribute_span){.start = at - text};
            return false;
        }
        at = after(quote + 1, *quote == '"' ? "\"" : "'");
        if (strcspn(start, SPACES "=") == strlen(name) && strncmp(start, name, strlen(name)) == 0) {
            *span = (ebs_attribute_span){start - text, quote + 1 - text, at - 1 - text};
            return true;
        }
    }
}
