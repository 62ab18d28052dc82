/* script_result FILE: writes the result that the JSON on standard input spells out, for tests that
 * need every sample known. tests/e2e/scripted.py makes that JSON. */
#include <fcntl.h>
#include <jansson.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "result/metric.h"
#include "result/writer.h"

static json_t *script;

static int64_t number(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag(json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static const char *text(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *entry(const char *list, size_t index)
{
    return json_array_get(json_object_get(script, list), index);
}

static ebs_setup *make_setup(void)
{
    ebs_setup *setup = ebs_setup_new();
    char **texts[] = {&setup->ebs_version,  &setup->activity,  &setup->target, &setup->kernel,
                      &setup->architecture, &setup->processor, &setup->job};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup("scripted");
    setup->host = g_strdup(text(script, "host"));
    setup->rank = (int)number(script, "rank");
    setup->start_realtime_ns = (1767225600 + number(script, "start_s")) * EBS_SECOND;
    g_array_append_vals(setup->cpus, ((int[]){0, 1}), 2);
    g_array_append_vals(setup->online_cpus, ((int[]){0, 1, 2}), 3);
    json_t *each;
    for (size_t i = 0; (each = entry("events", i)); i++) {
        ebs_recorded_event event = {g_strdup(text(each, "name")),
                                    g_strdup(text(each, "requested")),
                                    g_strdup(""),
                                    .is_clock = flag(each, "clock"),
                                    .user = true,
                                    .kernel = flag(each, "kernel")};
        g_array_append_val(setup->events, event);
    }
    for (size_t i = 0; (each = entry("ratios", i)); i++)
        ebs_metrics_add_ratio(setup->metrics, text(each, "name"),
                              text(entry("events", number(each, "of")), "name"),
                              text(entry("events", number(each, "per")), "name"));
    for (size_t i = 0; (each = entry("metrics", i)); i++)
        ebs_metrics_add(setup->metrics,
                        &(ebs_metric){(char *)text(each, "name"), (char *)text(each, "formula"),
                                      (char *)text(each, "unit"), (char *)text(each, "parent"),
                                      (char *)text(each, "description")});
    setup->has_stacks = flag(script, "stacks");
    setup->has_switches = entry("transitions", 0) != NULL;
    setup->has_wakers = flag(script, "wakers");
    setup->has_switch_stacks = flag(script, "switch_stacks");
    return setup;
}

static void add_tables(ebs_batch *batch)
{
    json_t *each;
    for (size_t i = 0; (each = entry("modules", i)); i++) {
        ebs_module module = {EBS_MODULE_JIT, .path = text(each, "path"),
                             .build_id = text(each, "build")};
        if (g_str_equal(module.path, "[kernel]"))
            module.kind = EBS_MODULE_KERNEL;
        g_array_append_val(batch->modules, module);
    }
    for (uint32_t i = 0; (each = entry("functions", i)); i++) {
        const char *name = text(each, "name");
        ebs_function function = {number(each, "module"), *name, name, number(each, "start")};
        g_array_append_val(batch->functions, function);
        g_array_append_val(batch->frames, ((ebs_frame){i, .address = function.start}));
    }
    for (size_t i = 0; (each = entry("nodes", i)); i++)
        g_array_append_val(batch->stacks,
                           ((ebs_stack_node){number(each, "parent"), number(each, "frame")}));
    for (uint32_t i = 0; (each = entry("threads", i)); i++) {
        ebs_thread thread = {i,
                             700,
                             700 + i,
                             0,
                             EBS_NONE,
                             json_string_value(each),
                             .start_ns = EBS_NO_TIME,
                             .end_ns = EBS_NO_TIME};
        json_t *life = json_object_get(json_object_get(script, "lives"), thread.name);
        if (life) {
            thread.start_ns = number(life, "start");
            thread.end_ns = number(life, "end");
        }
        g_array_append_val(batch->threads, thread);
    }
}

static void add_records(ebs_batch *batch)
{
    json_t *each;
    for (size_t i = 0; (each = entry("samples", i)); i++) {
        ebs_sample sample = {number(each, "time"),   number(each, "weight"),
                             number(each, "thread"), number(each, "stack"),
                             number(each, "event"),  .cpu = number(each, "cpu")};
        for (int64_t left = number(each, "count"); left > 0; left--)
            g_array_append_val(batch->samples, sample);
    }
    for (size_t i = 0; (each = entry("transitions", i)); i++) {
        ebs_transition transition = {number(each, "time"),  number(each, "thread"),
                                     number(each, "other"), number(each, "stack"),
                                     number(each, "cpu"),   .kind = number(each, "kind")};
        g_array_append_val(batch->transitions, transition);
    }
}

static void add_totals(ebs_batch *batch)
{
    batch->totals.time_ns = number(script, "end");
    batch->totals.stop_reason = flag(script, "complete") ? EBS_STOP_DURATION : EBS_STOP_NOT_YET;
    batch->totals.lost = batch->totals.lost_samples = number(script, "lost");
    g_array_append_val(batch->windows, ((ebs_window){0, batch->totals.time_ns}));
    batch->totals.stolen_ns = number(script, "stolen");
    json_t *each;
    for (size_t i = 0; (each = entry("periods", i)); i++) {
        ebs_period_change change = {number(each, "event"), number(each, "time"),
                                    number(each, "sample_after")};
        g_array_append_val(batch->periods, change);
    }
    for (size_t i = 0; (each = entry("gaps", i)); i++) {
        ebs_gap gap = {.kind = EBS_LOST_SAMPLES,
                       .start_ns = number(each, "start"),
                       .end_ns = number(each, "end"),
                       .records = number(each, "records")};
        g_array_append_val(batch->gaps, gap);
    }
    for (size_t i = 0; (each = entry("events", i)); i++)
        batch->totals.events[i] =
            (ebs_event_totals){.counted = number(each, "counted"),
                               .lost = number(each, "lost"),
                               .throttles = number(each, "throttles"),
                               .sample_after = number(each, "period"),
                               .running_fraction = (double)number(each, "running_pct") / 100};
}

static ebs_error *write_result(const char *path)
{
    ebs_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    g_autoptr(ebs_setup) setup = make_setup();
    g_autoptr(ebs_batch) batch = ebs_batch_new();
    add_tables(batch);
    add_records(batch);
    add_totals(batch);
    g_autoptr(ebs_writer) writer = NULL;
    EBS_TRY(ebs_writer_new(fd, setup, &writer));
    return ebs_writer_write(writer, batch);
}

int main(int argc, char **argv)
{
    script = json_loadf(stdin, 0, NULL);
    g_autoptr(ebs_error) error =
        script && argc == 2 ? write_result(argv[1]) : ebs_error_usage("no file, or no script");
    json_decref(script);
    if (error)
        fprintf(stderr, "script_result: %s\n", error->message);
    return error != NULL;
}
