/* Where elements and attributes stand in the text of a well-formed document. libxml2's tree does
 * not say, and both exact line numbers and edits that keep the layout need it. */
#pragma once

#include <glib.h>
#include <libxml/tree.h>
#include <stdbool.h>

/* Offsets into the text. For <a/>, `content` and `content_end` equal `end`. */
typedef struct {
    size_t start;
    size_t content;
    size_t content_end;
    size_t end;
} ebs_element_span;

typedef struct {
    size_t start;
    size_t value; /* just inside the quotes */
    size_t value_end;
} ebs_attribute_span;

/* Gives each element its span, which `spans` comes to own. Returns false if `text` is not what
 * the tree was parsed from, as when it was decoded in another way. */
bool ebs_source_locate(const char *text, xmlNode *root, GPtrArray *spans);

const ebs_element_span *ebs_source_element(const xmlNode *element);

/* If the element lacks the attribute, `span->start` is where its last attribute ends. */
bool ebs_source_attribute(const char *text, const xmlNode *element, const char *name,
                          ebs_attribute_span *span);

/* The line of the first tag with more than `most` attributes, or 0. It needs no parsing first, and
 * takes UTF-16 as well as any encoding that extends ASCII. */
int ebs_source_crowded_tag(const char *bytes, size_t size, int most);
