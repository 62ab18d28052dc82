/* Tables that the page shows as the commands make them, for the whole of what it holds. */
#include <inttypes.h>

#include "analysis/branches/branch_table.h"
#include "analysis/describe.h"
#include "analysis/memory/sharing.h"
#include "export/page/html_analyses.h"

enum {
    MOST_LINES = 200,
    MOST_USES = 64,
    MOST_BRANCHES = 2000
};

static json_t *describe_use(const ebs_result *result, const ebs_line_use *use)
{
    const ebs_thread *thread = ebs_result_thread(result, use->thread);
    g_autofree char *file = use->place.file ? g_path_get_basename(use->place.file) : NULL;
    g_autofree char *line = file ? g_strdup_printf("%s:%u", file, use->place.line) : NULL;
    return json_pack("{sI so si si ss so so so sI}", "thread", (json_int_t)use->thread, "name",
                     ebs_html_text(thread->name), "offset", use->offset, "size", use->size,
                     "access", ebs_line_use_access(use) ?: "", "data",
                     ebs_html_text(use->data ?: ""), "function",
                     ebs_html_text(use->place.function ?: ""), "line", ebs_html_text(line ?: ""),
                     "weight", (json_int_t)use->weight);
}

static json_t *describe_line(const ebs_result *result, const ebs_shared_line *line)
{
    json_t *uses = json_array();
    for (guint i = 0; i < MIN(line->uses->len, MOST_USES); i++)
        json_array_append_new(uses, describe_use(result, line->uses->pdata[i]));
    g_autofree char *address = g_strdup_printf("0x%" PRIx64, line->address);
    return json_pack("{ss sb so sb si sI sI so}", "address", address, "has_more",
                     line->uses->len > MOST_USES, "data", ebs_html_text(line->data ?: ""),
                     "is_true", line->is_true_sharing, "threads", line->thread_count, "weight",
                     (json_int_t)line->weight, "modified_hits", (json_int_t)line->modified_hits,
                     "uses", uses);
}

void ebs_html_put_sharing(FILE *out, const ebs_export_request *request, const ebs_view *view)
{
    if (!ebs_setup_has_field(view->result->setup, EBS_FIELD_DATA_ADDRESS))
        return;
    g_auto(ebs_sharing) sharing = {0};
    g_autoptr(ebs_error) error =
        ebs_find_sharing(view, request->locator, request->stack_filter, &sharing);
    guint count = error ? 0 : sharing.lines->len;
    json_t *lines = json_array();
    for (guint i = 0; i < MIN(count, MOST_LINES); i++)
        json_array_append_new(lines, describe_line(view->result, sharing.lines->pdata[i]));
    /* The error starts with the result's path, which a page does not give away. */
    const char *problem = error ? error->message : "";
    const char *path = view->result->path;
    g_autofree char *said = g_str_has_prefix(problem, path)
                                ? g_strconcat("The recording", problem + strlen(path), NULL)
                                : g_strdup(problem);
    ebs_html_put_json(out, "sharing",
                      json_pack("{so sb si sI sI sI so}", "problem", ebs_html_text(said),
                                "from_registers", sharing.from_registers, "count", count, "weight",
                                (json_int_t)sharing.weight, "samples", (json_int_t)sharing.samples,
                                "samples_with_address", (json_int_t)sharing.samples_with_address,
                                "lines", lines));
}

static json_t *describe_branch(const ebs_branch_row *row)
{
    const ebs_branch_counts *counts = &row->counts;
    return json_pack("{so so so sI sI sI sI sI}", "source", ebs_html_text(row->source.name),
                     "target", ebs_html_text(row->target.name), "function",
                     ebs_html_text(row->source.function ?: ""), "taken", (json_int_t)counts->taken,
                     "judged", (json_int_t)counts->judged, "mispredicted",
                     (json_int_t)counts->mispredicted, "timed", (json_int_t)counts->timed, "cycles",
                     (json_int_t)counts->cycles);
}

ebs_error *ebs_html_put_branches(FILE *out, const ebs_export_request *request)
{
    g_autoptr(ebs_error) lacking = ebs_keys_check(EBS_BY_BRANCH, request->selection);
    if (lacking)
        return NULL;
    g_autoptr(ebs_profile) profile = NULL;
    g_autoptr(ebs_branch_table) table = NULL;
    ebs_query query = {.locator = request->locator, .filter = request->stack_filter};
    EBS_TRY(ebs_profile_outline(request->selection, &query, &profile));
    EBS_TRY(ebs_branch_table_new(profile, EBS_BY_BRANCH, &table));
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(table->rows->len, MOST_BRANCHES); i++)
        json_array_append_new(rows, describe_branch(table->rows->pdata[i]));
    ebs_html_put_json(out, "branches",
                      json_pack("{sI si so}", "taken", (json_int_t)table->whole.taken, "count",
                                table->rows->len, "rows", rows));
    return NULL;
}
