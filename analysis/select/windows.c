#include "analysis/select/windows.h"

#include "base/search.h"

GArray *ebs_windows_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(ebs_window));
}

void ebs_windows_add(GArray *windows, int64_t start_ns, int64_t end_ns)
{
    ebs_window window = {start_ns, end_ns};
    if (start_ns < end_ns)
        g_array_append_val(windows, window);
}

static int by_start(const void *a, const void *b)
{
    const ebs_window *left = a, *right = b;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

void ebs_windows_tidy(GArray *windows)
{
    g_array_sort(windows, by_start);
    ebs_window *all = (ebs_window *)windows->data;
    guint count = 0;
    for (guint i = 0; i < windows->len; i++) {
        if (count && all[i].start_ns <= all[count - 1].end_ns)
            all[count - 1].end_ns = MAX(all[count - 1].end_ns, all[i].end_ns);
        else
            all[count++] = all[i];
    }
    g_array_set_size(windows, count);
}

int64_t ebs_windows_overlap(const GArray *windows, int64_t start_ns, int64_t end_ns)
{
    if (!windows)
        return 0;
    const ebs_window *all = (const ebs_window *)windows->data;
    size_t past = EBS_COUNT_LEADING(i, windows->len, all[i].end_ns <= start_ns);
    int64_t sum = 0;
    for (size_t i = past; i < windows->len && all[i].start_ns < end_ns; i++)
        sum += MIN(all[i].end_ns, end_ns) - MAX(all[i].start_ns, start_ns);
    return sum;
}
