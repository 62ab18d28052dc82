/* Changes to a document's text that leave the rest as it was: comments, quotes, indents and line
 * ends. Each change parses the text again, so no node outlives one. */
#pragma once

#include "activity/document.h"

typedef struct {
    ebs_document *document;
    ebs_error *error; /* the first; later changes do nothing */
} ebs_editor;

void ebs_editor_clear(ebs_editor *editor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_editor, ebs_editor_clear)

/* A NULL `value` removes the attribute. */
void ebs_edit_attribute(ebs_editor *editor, const xmlNode *element, const char *name,
                        const char *value);

/* A NULL `xml` removes the element. Lines of `xml` after the first are indented as in the
 * canonical form of a section. */
void ebs_edit_replace(ebs_editor *editor, const xmlNode *element, const char *xml);
void ebs_edit_append(ebs_editor *editor, const xmlNode *parent, const char *xml);
