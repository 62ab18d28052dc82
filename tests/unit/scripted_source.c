#include "tests/unit/scripted_source.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/each.h"
#include "base/units.h"
#include "result/spans.h"
#include "tests/unit/suite.h"

script *script_new(void)
{
    script *self = g_new0(script, 1);
    self->notices = ebs_notices_new();
    self->fd = memfd_create("result", MFD_CLOEXEC);
    ebs_setup *setup = self->setup = ebs_setup_new();
    setup->has_lifetimes = setup->has_switches = setup->has_next_threads = true;
    g_array_append_vals(setup->cpus, (int[]){0, 1}, 2);
    g_array_append_vals(setup->online_cpus, (int[]){0, 1}, 2);
    g_array_append_val(setup->events, ((ebs_recorded_event){.name = g_strdup("cycles")}));
    return self;
}

void script_start(script *self, ebs_recorder_options options)
{
    options.setup = self->setup;
    options.machine = &self->machine;
    options.notices = self->notices;
    self->recorder = ebs_recorder_new(&options);
    assert_ok(ebs_recorder_start(self->recorder, self->fd, 0));
    ebs_recorder_set_sampling(self->recorder, true);
}

void script_free(script *self)
{
    ebs_recorder_free(self->recorder);
    ebs_result_free(self->result);
    ebs_setup_free(self->setup);
    g_ptr_array_unref(self->notices);
    close(self->fd);
    g_free(self);
}

ebs_result *script_finish(script *self, int64_t time_us)
{
    ebs_recorder_advance(self->recorder, time_us * EBS_US);
    ebs_recorder_stop(self->recorder, EBS_STOP_DURATION);
    assert_ok(ebs_recorder_finish(self->recorder));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", self->fd);
    assert_ok(ebs_result_open(path, &self->result));
    ebs_result_verify(self->result);
    ck_assert(self->result->complete);
    return self->result;
}

ebs_sample_id script_origin(int64_t time_us, int cpu, pid_t tid)
{
    return (ebs_sample_id){
        .pid = tid, .tid = tid, .cpu = cpu, .time = (uint64_t)(time_us * EBS_US)};
}

void script_exec(script *self, int64_t time_us, pid_t tid, const char *name)
{
    ebs_sample_id origin = script_origin(time_us, 0, tid);
    ebs_recorder_comm(self->recorder, &origin, name, true);
}

void script_fork(script *self, int64_t time_us, pid_t pid, pid_t tid, pid_t parent)
{
    ebs_sample_id origin = script_origin(time_us, 0, tid);
    origin.pid = pid;
    ebs_recorder_fork(self->recorder, &origin, parent, parent);
}

void script_exit(script *self, int64_t time_us, int cpu, pid_t tid)
{
    ebs_sample_id origin = script_origin(time_us, cpu, tid);
    ebs_recorder_exit(self->recorder, &origin);
}

void script_map(script *self, int64_t time_us, pid_t tid, uint64_t start, const char *path)
{
    ebs_sample_id origin = script_origin(time_us, 0, tid);
    ebs_recorder_mapping(self->recorder, &origin,
                         &(ebs_mapping_report){.start = start, .length = 1 << 24, .path = path});
}

bool script_sample(script *self, int64_t time_us, int cpu, pid_t tid, uint64_t ip)
{
    ebs_decoded_sample sample = {
        .origin = script_origin(time_us, cpu, tid), .ip = ip, .mode = PERF_RECORD_MISC_USER};
    return ebs_recorder_sample(self->recorder, &sample, 0, 1000);
}

void script_switch(script *self, int64_t time_us, int cpu, pid_t from, pid_t to)
{
    ebs_sample_id leaving = script_origin(time_us, cpu, from),
                  coming = script_origin(time_us, cpu, to);
    ebs_recorder_switch(
        self->recorder, &leaving,
        &(ebs_switch_record){.out = true, .cpu_wide = true, .other_pid = to, .other_tid = to});
    ebs_recorder_switch(
        self->recorder, &coming,
        &(ebs_switch_record){.cpu_wide = true, .other_pid = from, .other_tid = from});
}

typedef struct {
    const ebs_result *result;
    const char *label;
    GString *text;
} listing;

static const char *keep(script *self, GString *text)
{
    g_ptr_array_add(self->notices, g_string_free(text, FALSE));
    return self->notices->pdata[self->notices->len - 1];
}

static void add_times(GString *text, int64_t start_ns, int64_t end_ns)
{
    if (start_ns != EBS_NO_TIME)
        g_string_append_printf(text, "%" PRId64, start_ns / EBS_US);
    g_string_append(text, "..");
    if (end_ns != EBS_NO_TIME)
        g_string_append_printf(text, "%" PRId64, end_ns / EBS_US);
    g_string_append_c(text, '\n');
}

const char *script_threads(script *self)
{
    GString *text = g_string_new("");
    EBS_EACH(ebs_thread, thread, self->result->threads) {
        g_string_append_printf(text, "%s %s ", thread->label, thread->name);
        add_times(text, thread->start_ns, thread->end_ns);
    }
    return keep(self, text);
}

static void list_sample(void *context, const ebs_sample *sample)
{
    const listing *list = context;
    const ebs_result *result = list->result;
    const ebs_frame *leaf =
        ebs_result_frame(result, ebs_result_stack(result, sample->stack)->frame);
    g_string_append_printf(
        list->text, "%s %s\n", ebs_result_thread(result, sample->thread)->label,
        ebs_result_module(result, ebs_result_function(result, leaf->function)->module)->path);
}

const char *script_samples(script *self)
{
    listing list = {self->result, NULL, g_string_new("")};
    ebs_result_scan_samples(self->result, 0, INT64_MAX, list_sample, &list);
    return keep(self, list.text);
}

static void list_span(void *context, const ebs_span *span)
{
    static const char *const kinds[] = {
        [EBS_SPAN_RUNNING] = "running ", [EBS_SPAN_OUTSIDE] = "outside ",
        [EBS_SPAN_WAITING] = "waiting ", [EBS_SPAN_PREEMPTED] = "preempted ",
        [EBS_SPAN_UNKNOWN] = "unknown ",
    };
    const listing *list = context;
    if (!g_str_equal(ebs_result_thread(list->result, span->thread)->label, list->label))
        return;
    g_string_append(list->text, kinds[span->kind]);
    add_times(list->text, span->start_ns, span->end_ns);
}

const char *script_spans(script *self, const char *label)
{
    listing list = {self->result, label, g_string_new("")};
    ebs_result_scan_spans(self->result, 0, INT64_MAX, EBS_SPANS_FINISHED, list_span, &list);
    return keep(self, list.text);
}
