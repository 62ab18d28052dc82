/* The parts of the page that hold what the commands' analyses find. `events` is the page's array of
 * ebs_export_event. The module of the viewer that reads a part describes it. */
#pragma once

#include "export/page/html_page.h"

static inline json_t *ebs_html_texts(const ebs_notices *notices)
{
    json_t *list = json_array();
    for (guint i = 0; i < notices->len; i++)
        json_array_append_new(list, ebs_html_text(notices->pdata[i]));
    return list;
}

/* Each metric's formula, for viewer/estimates.js. */
json_t *ebs_html_metrics(ebs_selection *selection, ebs_notices *notices);

/* The costliest functions as `ebs annotate` gives them, for viewer/listing.js. */
void ebs_html_put_listings(FILE *out, const ebs_export_request *request, const ebs_view *view,
                           const GArray *events);

/* The rows of `ebs sharing` and of `ebs report --by branch`, where the results have what they need,
 * for viewer/findings.js. */
void ebs_html_put_sharing(FILE *out, const ebs_export_request *request, const ebs_view *view);
ebs_error *ebs_html_put_branches(FILE *out, const ebs_export_request *request);

/* Weights with their labels under keys such as region and data, and waits with their rows of
 * `ebs waits`, for viewer/groups.js. */
typedef struct ebs_html_groups ebs_html_groups;

ebs_error *ebs_html_groups_new(FILE *out, const ebs_export_request *request, const GArray *events,
                               ebs_html_groups **groups);
/* Must be the last to read the view, whose spans it leaves cut at the edges of regions. */
void ebs_html_add_groups(ebs_html_groups *groups, const ebs_html_result *part);
/* Writes what is left. */
void ebs_html_groups_free(ebs_html_groups *groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_html_groups, ebs_html_groups_free)
