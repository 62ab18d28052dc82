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

static bool is_whole_tag(const char *text, size_t start, size_t end)
{
    return end - start > 2 && text[end - 1] == '>';
}

/* Moves `from` past the element. libxml2 limits the depth to 256. */
static bool locate(const char *text, size_t *from, xmlNode *element, GPtrArray *spans)
{
    ebs_element_span *span = element->_private = g_new(ebs_element_span, 1);
    g_ptr_array_add(spans, span);
    span->start = next_tag(text + *from) - text;
    *from = span->content = span->content_end = span->end = after_tag(text + span->start) - text;
    if (!is_whole_tag(text, span->start, span->content))
        return false;
    if (text[span->content - 2] == '/')
        return !element->children;
    for (xmlNode *child = xmlFirstElementChild(element); child;
         child = xmlNextElementSibling(child))
        if (!locate(text, from, child, spans))
            return false;
    span->content_end = next_tag(text + *from) - text;
    *from = span->end = after_tag(text + span->content_end) - text;
    return is_whole_tag(text, span->content_end, span->end);
}

bool ebs_source_locate(const char *text, xmlNode *root, GPtrArray *spans)
{
    size_t from = 0;
    return locate(text, &from, root, spans);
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

int ebs_source_crowded_tag(const char *bytes, size_t size, int most)
{
    int line = 1, tag_line = 0; /* 0 outside a tag */
    int values = 0;
    char quote = 0;
    for (const char *at = bytes; at < bytes + size; at++) {
        line += *at == '\n';
        if (*at == '<') {
            tag_line = line;
            values = 0;
            quote = 0;
        } else if (quote) {
            if (*at == quote)
                quote = 0;
        } else if (*at == '>' || *at == '!') {
            tag_line = 0;
        } else if (tag_line && (*at == '"' || *at == '\'')) {
            quote = *at;
            if (++values > most)
                return tag_line;
        }
    }
    return 0;
}
