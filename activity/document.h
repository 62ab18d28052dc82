/* An XML file that a user wrote, read safely, with a place for every error in it. */
#pragma once

#include <libxml/tree.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct {
    char *name;     /* as errors call it */
    char *folder;   /* absolute: what its paths are relative to; NULL if it is shipped */
    char *text;     /* in UTF-8, with its byte order mark and line ends */
    char *encoding; /* of the file; NULL for UTF-8 */
    xmlNode *root;
    GPtrArray *spans;
    GArray *line_starts;
} ebs_document;

ebs_error *ebs_document_read(const char *path, ebs_document **document);

/* `text` is UTF-8, whatever it declares. */
ebs_error *ebs_document_from_text(const char *name, const char *text, ebs_document **document);

/* The name of the XML file beside `path` that `path` most likely meant, or NULL. */
char *ebs_document_nearest(const char *path);

void ebs_document_free(ebs_document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_document, ebs_document_free)

/* "FILE:LINE" of the attribute, or of the element if `attribute` is NULL or absent. */
char *ebs_document_place(const ebs_document *document, const xmlNode *element,
                         const char *attribute);

/* Gives `error` that place. NULL passes through. */
ebs_error *ebs_document_blame(const ebs_document *document, const xmlNode *element,
                              const char *attribute, ebs_error *error);

/* Refuses attributes and children that the lists do not name; each list ends with NULL. The child
 * EBS_XML_TEXT allows text. */
ebs_error *ebs_document_check(const ebs_document *document, const xmlNode *element,
                              const char *const *attributes, const char *const *children);
#define EBS_XML_TEXT "#text"

#define ebs_xml_foreach(child, parent)                                                             \
    for (xmlNode *child = xmlFirstElementChild((xmlNode *)(parent)); child;                        \
         (child) = xmlNextElementSibling(child))

bool ebs_xml_is(const xmlNode *element, const char *name);

/* The first child of that name, or NULL. */
xmlNode *ebs_xml_child(const xmlNode *parent, const char *name);

/* An attribute's value, or NULL without one; the element's text if `attribute` is NULL. Spaces
 * around it are dropped unless the element has xml:space="preserve". */
char *ebs_xml_value(const xmlNode *element, const char *attribute);

/* For text or an attribute in either kind of quotes. What XML cannot hold is spelt out. */
char *ebs_xml_escape(const char *text);
bool ebs_xml_can_hold(const char *text);
