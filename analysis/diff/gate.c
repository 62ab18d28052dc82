#include "analysis/diff/gate.h"

#include <math.h>

#include "analysis/function_names.h"
#include "base/each.h"

ebs_error *ebs_gate_choose_rows(ebs_gate *gate, const char *rows)
{
    gate->totals_only = rows && g_ascii_strcasecmp(rows, "total") == 0;
    if (!rows || gate->totals_only || g_ascii_strcasecmp(rows, "any") == 0)
        return NULL;
    return ebs_compile_pattern("--fail-on", rows, &gate->functions);
}

void ebs_gate_clear(ebs_gate *gate)
{
    g_clear_pointer(&gate->functions, g_regex_unref);
}

static bool is_watched(const ebs_gate *gate, const ebs_diff_row *row)
{
    if (!gate->functions)
        return row->is_total || !gate->totals_only;
    return !row->is_total &&
           (g_regex_match(gate->functions, row->function, 0, NULL) ||
            ebs_function_is_shown_as(row->function, g_regex_get_pattern(gate->functions)));
}

ebs_error *ebs_gate_check(const ebs_gate *gate, const ebs_diff *diff)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    EBS_EACH(const ebs_diff_row, row, diff->rows) {
        if (is_watched(gate, row))
            return NULL;
        if (!row->is_total)
            g_hash_table_add(functions, (void *)row->function);
    }
    const char *pattern = g_regex_get_pattern(gate->functions);
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(functions, NULL);
    g_autofree char *nearest = ebs_nearest_functions(pattern, names);
    return ebs_error_usage("--fail-on: no function that is compared matches '%s'%s%s; --compare "
                           "total also compares callers",
                           pattern, *nearest ? "; the nearest are " : "", nearest);
}

bool ebs_gate_fails(const ebs_gate *gate, const ebs_diff_row *row)
{
    return row->significant && (isnan(row->change_pct) || row->change_pct > gate->limit_pct) &&
           is_watched(gate, row);
}
