/* Regions, as slices on their threads' tracks; phases have a track of their own. */
#include "analysis/region_lengths.h"
#include "export/perfetto/perfetto.h"

enum {
    SLICE_BEGIN = 1,
    SLICE_END = 2
};

typedef struct {
    ebs_trace *trace;
    uint64_t uuid;   /* of the track at hand, or 0 */
    uint32_t thread; /* whose it is */
    GPtrArray *open; /* its regions whose end is still to be written */
} writer;

static void emit_edge(writer *self, int64_t time_ns, char *name)
{
    const ebs_view *view = self->trace->view;
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = name ? SLICE_BEGIN : SLICE_END;
    event.track_uuid = self->uuid;
    event.name = name;
    Perfetto__Packet packet =
        ebs_trace_packet(CLAMP(time_ns, view->from_ns, view->to_ns) + view->offset_ns);
    packet.track_event = &event;
    ebs_trace_emit(self->trace, &packet);
}

/* Ends the open regions, but for those that `next` is in. */
static void end_regions(writer *self, const ebs_region *next)
{
    while (self->open->len) {
        const ebs_region *last = self->open->pdata[self->open->len - 1];
        if (next && next->depth > last->depth && next->end_ns <= last->end_ns)
            return;
        emit_edge(self, last->end_ns, NULL);
        g_ptr_array_set_size(self->open, (int)self->open->len - 1);
    }
}

static void begin_track(writer *self, uint32_t thread)
{
    ebs_trace *trace = self->trace;
    end_regions(self, NULL);
    self->thread = thread;
    self->uuid = ++trace->track_count;
    Perfetto__ThreadDescriptor owner = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    track.uuid = self->uuid;
    if (thread == EBS_NONE) {
        track.name = "phases";
    } else {
        owner.pid = trace->threads[thread].pid;
        owner.tid = trace->threads[thread].tid;
        track.thread = &owner;
    }
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.track_descriptor = &track;
    ebs_trace_emit(trace, &packet);
}

static void add_region(void *context, const ebs_region *region, const char *name)
{
    writer *self = context;
    if (!self->uuid || region->thread != self->thread)
        begin_track(self, region->thread);
    end_regions(self, region);
    const char *flaw = ebs_region_flaw(region);
    g_autofree char *whole = flaw ? g_strdup_printf("%s [%s]", name, flaw) : NULL;
    g_autofree char *valid = g_utf8_make_valid(whole ? whole : name, -1);
    emit_edge(self, region->start_ns, valid);
    g_ptr_array_add(self->open, (void *)region);
}

void ebs_trace_add_regions(ebs_trace *trace)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    writer self = {.trace = trace, .open = open};
    ebs_view_scan_regions(trace->view, add_region, &self);
    end_regions(&self, NULL);
}
