#include "analysis/profile/sample_rates.h"

#include "analysis/select/windows.h"
#include "base/each.h"

typedef struct {
    ebs_sample_bin *bins;
    int64_t start_ns;
    int64_t interval_ns;
    int64_t count;
} binning;

static void add_sample(void *context, const ebs_sample *sample)
{
    const binning *self = context;
    int64_t interval = (sample->time_ns - self->start_ns) / self->interval_ns;
    ebs_sample_bin *bin =
        &self->bins[sample->event * self->count + CLAMP(interval, 0, self->count - 1)];
    bin->samples++;
    bin->weight += sample->weight;
}

ebs_sample_bin *ebs_view_bin_samples(const ebs_view *view, int64_t start_ns, int64_t interval_ns,
                                     size_t count)
{
    const ebs_result *result = view->result;
    g_autoptr(GArray) lost = ebs_windows_new();
    EBS_EACH(const ebs_gap, gap, result->gaps)
        if (gap->kind == EBS_LOST_SAMPLES)
            ebs_windows_add(lost, gap->start_ns, gap->end_ns);
    ebs_windows_tidy(lost);

    size_t total = result->setup->events->len * count;
    binning self = {g_new0(ebs_sample_bin, total), start_ns, interval_ns, (int64_t)count};
    for (size_t i = 0; i < total; i++) {
        int64_t from_ns = start_ns + (int64_t)(i % count) * interval_ns;
        self.bins[i].recorded_ns =
            ebs_windows_overlap(result->windows, from_ns, from_ns + interval_ns);
        self.bins[i].lost = ebs_windows_overlap(lost, from_ns, from_ns + interval_ns) > 0;
    }
    ebs_view_scan_samples(view, add_sample, &self);
    return self.bins;
}
