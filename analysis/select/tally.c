#include "analysis/select/tally.h"

bool ebs_tally_count(ebs_tally *tally, size_t index, bool condition)
{
    if (!condition || (tally->results++ && tally->first < index))
        return false;
    tally->first = index;
    return true;
}

char *ebs_tally_name(const ebs_tally *tally, const ebs_selection *selection)
{
    const char *path = ebs_selection_path(selection, tally->first);
    return tally->results > 1 ? g_strdup_printf("%s and %zu more", path, tally->results - 1)
                              : g_strdup(path);
}
