#include "result/model.h"

static void clear_event(void *data)
{
    ebs_recorded_event *event = data;
    g_free(event->name);
    g_free(event->requested);
    g_free(event->encoding);
    g_free(event->pmu);
    g_clear_pointer(&event->attr, g_bytes_unref);
}

static void clear_metric(void *data)
{
    ebs_metric *metric = data;
    g_free(metric->name);
    g_free(metric->formula);
    g_free(metric->unit);
    g_free(metric->parent);
    g_free(metric->description);
}

GArray *ebs_metrics_new(void)
{
    GArray *metrics = g_array_new(FALSE, TRUE, sizeof(ebs_metric));
    g_array_set_clear_func(metrics, clear_metric);
    return metrics;
}

static void clear_ratio(void *data)
{
    g_free(((ebs_ratio *)data)->name);
}

ebs_setup *ebs_setup_new(void)
{
    ebs_setup *setup = g_new0(ebs_setup, 1);
    setup->rank = -1;
    setup->cpus = g_array_new(FALSE, FALSE, sizeof(int));
    setup->online_cpus = g_array_new(FALSE, FALSE, sizeof(int));
    setup->events = g_array_new(FALSE, TRUE, sizeof(ebs_recorded_event));
    setup->ratios = g_array_new(FALSE, FALSE, sizeof(ebs_ratio));
    setup->metrics = ebs_metrics_new();
    g_array_set_clear_func(setup->events, clear_event);
    g_array_set_clear_func(setup->ratios, clear_ratio);
    return setup;
}

void ebs_setup_free(ebs_setup *setup)
{
    if (!setup)
        return;
    char *texts[] = {setup->ebs_version, setup->activity,     setup->target,    setup->host,
                     setup->kernel,      setup->architecture, setup->processor, setup->job,
                     setup->cpu_id,      setup->imported_from};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_array_unref(setup->cpus);
    g_array_unref(setup->online_cpus);
    g_array_unref(setup->events);
    g_array_unref(setup->ratios);
    g_array_unref(setup->metrics);
    g_free(setup);
}

const char *ebs_stop_reason_name(ebs_stop_reason reason)
{
    static const char *const names[] = {
        [EBS_STOP_NOT_YET] = "error",     [EBS_STOP_APPLICATION_EXIT] = "application-exit",
        [EBS_STOP_DURATION] = "duration", [EBS_STOP_MAX_SAMPLES] = "max-samples",
        [EBS_STOP_MAX_SIZE] = "max-size", [EBS_STOP_INTERRUPTED] = "interrupted",
        [EBS_STOP_ERROR] = "error",       [EBS_STOP_ROTATION] = "rotation",
        [EBS_STOP_SNAPSHOT] = "snapshot",
    };
    return names[reason];
}
