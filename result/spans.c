#include "result/spans.h"

#include "base/each.h"
#include "base/search.h"
#include "base/units.h"
#include "result/loader.h"
#include "result/records.h"

#define NEARBY_NS (10 * EBS_SECOND)

typedef struct {
    ebs_span span;
    bool open;
} open_span;

typedef struct {
    ebs_result *result;
    int64_t from_ns;
    int64_t to_ns;
    ebs_span_visitor visit;
    void *context;
    open_span *threads;
    GArray *any_gaps;     /* of ebs_window: when some CPU lost switches */
    GHashTable *cpu_gaps; /* the same for each CPU that did */
    ebs_unpacker unpacker;
    GArray *transitions; /* of the chunk at hand */
    int64_t read_ns;     /* the end of the last chunk that could be read */
} scan;

static void add_gap(GArray *gaps, const ebs_gap *gap)
{
    ebs_window *last = gaps->len ? &g_array_index(gaps, ebs_window, gaps->len - 1) : NULL;
    ebs_window window = {gap->start_ns, gap->end_ns};
    if (last && window.start_ns <= last->end_ns)
        last->end_ns = MAX(last->end_ns, window.end_ns);
    else
        g_array_append_val(gaps, window);
}

static void index_gaps(scan *s)
{
    s->any_gaps = g_array_new(FALSE, FALSE, sizeof(ebs_window));
    s->cpu_gaps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    EBS_EACH(const ebs_gap, gap, s->result->gaps) {
        if (gap->kind != EBS_LOST_SWITCHES)
            continue;
        GArray *own = g_hash_table_lookup(s->cpu_gaps, GINT_TO_POINTER(gap->cpu));
        if (!own) {
            own = g_array_new(FALSE, FALSE, sizeof(ebs_window));
            g_hash_table_insert(s->cpu_gaps, GINT_TO_POINTER(gap->cpu), own);
        }
        add_gap(own, gap);
        add_gap(s->any_gaps, gap);
    }
}

static bool is_on_cpu(ebs_span_kind kind)
{
    return kind == EBS_SPAN_RUNNING || kind == EBS_SPAN_OUTSIDE;
}

/* A running thread leaves by its own CPU's records; any CPU may have run one that was off. */
static int64_t known_until(const scan *s, const ebs_span *span)
{
    const GArray *gaps = s->any_gaps;
    if (gaps->len && is_on_cpu(span->kind))
        gaps = g_hash_table_lookup(s->cpu_gaps, GINT_TO_POINTER(span->cpu));
    size_t count = gaps ? gaps->len : 0;
    size_t past =
        EBS_COUNT_LEADING(i, count, g_array_index(gaps, ebs_window, i).end_ns <= span->start_ns);
    return past < count ? MAX(g_array_index(gaps, ebs_window, past).start_ns, span->start_ns)
                        : INT64_MAX;
}

static ebs_span new_span(uint32_t thread, ebs_span_kind kind, int64_t start_ns, int32_t cpu)
{
    return (ebs_span){
        .start_ns = start_ns,
        .kind = kind,
        .thread = thread,
        .cpu = cpu,
        .next_thread = EBS_NONE,
        .stack = EBS_NONE,
        .woken_ns = EBS_NO_TIME,
        .waker = EBS_NONE,
        .waker_stack = EBS_NONE,
        .holder = EBS_NONE,
        .resumed_cpu = -1,
    };
}

static void emit(const scan *s, const ebs_span *span)
{
    if (span->start_ns < s->to_ns && span->end_ns >= s->from_ns)
        s->visit(s->context, span);
}

static void forget_wake(ebs_span *span)
{
    span->woken_ns = EBS_NO_TIME;
    span->waker = span->waker_stack = EBS_NONE;
}

/* Ends the open span at `end_ns`; whatever follows `doubt_ns` or a gap is unknown. */
static void close_span(const scan *s, open_span *open, int64_t end_ns, int64_t doubt_ns)
{
    ebs_span *span = &open->span;
    open->open = false;
    span->end_ns = end_ns = MAX(end_ns, span->start_ns);
    int64_t gap_ns = known_until(s, span);
    doubt_ns = gap_ns < end_ns ? gap_ns : MAX(doubt_ns, span->start_ns);
    if (doubt_ns >= end_ns || span->kind == EBS_SPAN_UNKNOWN) {
        emit(s, span);
        return;
    }
    span->end_ns = doubt_ns;
    span->resumed_cpu = -1;
    if (is_on_cpu(span->kind)) {
        span->leave = EBS_LEAVE_UNSEEN;
        span->next_thread = span->stack = EBS_NONE;
    } else if (span->woken_ns > doubt_ns) {
        forget_wake(span);
    }
    emit(s, span);
    *span =
        new_span(span->thread, EBS_SPAN_UNKNOWN, doubt_ns, is_on_cpu(span->kind) ? span->cpu : -1);
    span->end_ns = end_ns;
    emit(s, span);
}

static void note_leave(ebs_span *span, const ebs_transition *transition)
{
    span->leave = transition->kind == EBS_PREEMPTED ? EBS_LEAVE_PREEMPTION
                  : transition->kind == EBS_BLOCKED ? EBS_LEAVE_SYNCHRONIZATION
                                                    : EBS_LEAVE_EXIT;
    span->next_thread = transition->other;
    span->stack = transition->stack;
}

static void close_by(const scan *s, open_span *open, const ebs_transition *transition)
{
    ebs_span *span = &open->span;
    bool follows = true;
    if (transition->kind == EBS_SWITCHED_IN) {
        follows = !is_on_cpu(span->kind);
        if (follows && span->kind != EBS_SPAN_UNKNOWN)
            span->resumed_cpu = transition->cpu;
    } else if (transition->kind <= EBS_EXITED) {
        follows = is_on_cpu(span->kind) && (span->cpu == transition->cpu || transition->cpu < 0);
        if (follows)
            note_leave(span, transition);
    }
    close_span(s, open, transition->time_ns, follows ? INT64_MAX : span->start_ns);
}

static ebs_span_kind kind_after(const scan *s, const ebs_transition *transition)
{
    switch (transition->kind) {
    case EBS_SWITCHED_IN:
    case EBS_FOUND_RUNNING:
        return transition->cpu < 0 || s->result->file->masked[transition->cpu] ? EBS_SPAN_RUNNING
                                                                               : EBS_SPAN_OUTSIDE;
    case EBS_PREEMPTED:
    case EBS_FOUND_PREEMPTED:
        return EBS_SPAN_PREEMPTED;
    case EBS_BLOCKED:
    case EBS_FOUND_WAITING:
        return EBS_SPAN_WAITING;
    default:
        return EBS_SPAN_UNKNOWN;
    }
}

static void apply(const scan *s, const ebs_transition *transition)
{
    open_span *open = &s->threads[transition->thread];
    ebs_span *span = &open->span;
    if (transition->kind == EBS_WOKEN) {
        if (!open->open) /* among the states, a running thread's wake-up comes first */
            *span = new_span(transition->thread, EBS_SPAN_WAITING, transition->time_ns, -1);
        if (span->kind == EBS_SPAN_WAITING && span->woken_ns == EBS_NO_TIME) {
            span->woken_ns = MAX(transition->time_ns, span->start_ns);
            span->waker = transition->other;
            span->waker_stack = transition->stack;
        }
        return;
    }
    int64_t start_ns = MAX(transition->time_ns, MAX(span->start_ns, span->end_ns));
    if (open->open) {
        if (span->kind == EBS_SPAN_WAITING)
            span->woken_ns = MIN(span->woken_ns, start_ns);
        close_by(s, open, transition);
    }
    ebs_span next =
        new_span(transition->thread, kind_after(s, transition), start_ns, transition->cpu);
    if (transition->kind == EBS_SWITCHED_IN && span->kind == EBS_SPAN_WAITING) {
        next.woken_ns = span->woken_ns;
        next.waker = span->waker;
        next.waker_stack = span->waker_stack;
    } else if (transition->kind == EBS_PREEMPTED || transition->kind == EBS_BLOCKED) {
        note_leave(&next, transition);
    } else {
        next.stack = transition->stack;
        next.holder = transition->kind == EBS_FOUND_WAITING ? transition->other : EBS_NONE;
    }
    next.address = transition->address;
    next.uninterruptible = transition->uninterruptible;
    *span = next;
    open->open = transition->kind != EBS_EXITED && transition->kind != EBS_LEFT_RECORD;
}

static void doubt_thread(const scan *s, uint32_t id, int64_t time_ns)
{
    ebs_transition doubt = {.time_ns = time_ns,
                            .thread = id,
                            .other = EBS_NONE,
                            .stack = EBS_NONE,
                            .cpu = -1,
                            .kind = EBS_FOUND_UNKNOWN};
    apply(s, &doubt);
}

/* After a damaged chunk, each thread is unknown until its next transition. */
static void doubt_all(const scan *s, const ebs_chunk *chunk)
{
    for (guint id = 0; id < s->result->threads->len; id++)
        if (s->threads[id].open)
            doubt_thread(s, id, chunk->first_ns);
}

/* So is one whose first transition was among those missing after `read_ns`. */
static void doubt_newcomers(const scan *s, int64_t read_ns, int64_t missing_until_ns)
{
    for (guint id = 0; id < s->result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(s->result, id);
        int64_t first_ns = MAX(thread->start_ns, s->result->sampling_start_ns);
        bool gone = thread->end_ns != EBS_NO_TIME && thread->end_ns <= first_ns;
        if (!s->threads[id].open && !thread->foreign && thread->tid != 0 && !gone &&
            first_ns > read_ns && first_ns <= missing_until_ns)
            doubt_thread(s, id, first_ns);
    }
}

static bool any_open_in_range(const scan *s, int64_t from_ns)
{
    for (guint id = 0; id < s->result->threads->len; id++) {
        const ebs_span *span = &s->threads[id].span;
        if (s->threads[id].open && span->start_ns >= from_ns && span->start_ns < s->to_ns)
            return true;
    }
    return false;
}

static void close_all(const scan *s, int64_t end_ns)
{
    for (guint id = 0; id < s->result->threads->len; id++) {
        open_span *open = &s->threads[id];
        if (!open->open)
            continue;
        int64_t died_ns = ebs_result_thread(s->result, id)->end_ns;
        int64_t last_ns = died_ns == EBS_NO_TIME ? end_ns : MIN(died_ns, end_ns);
        if (open->span.kind == EBS_SPAN_WAITING && open->span.woken_ns > last_ns)
            forget_wake(&open->span);
        close_span(s, open, last_ns, INT64_MAX);
    }
}

static void apply_chunk(scan *s, const ebs_chunk *chunk)
{
    if (!ebs_switches_decode(s->result, chunk, &s->unpacker, s->transitions)) {
        ebs_file_skip_chunk(s->result, chunk);
        doubt_all(s, chunk);
        doubt_newcomers(s, s->read_ns, chunk->last_ns);
        return;
    }
    s->read_ns = chunk->last_ns;
    int64_t kept_from_ns = s->result->kept_from_ns;
    EBS_EACH(ebs_transition, transition, s->transitions) {
        transition->time_ns = MAX(transition->time_ns, kept_from_ns);
        apply(s, transition);
    }
}

static void forget_stacks(const scan *s)
{
    for (guint id = 0; id < s->result->threads->len; id++)
        s->threads[id].span.stack = s->threads[id].span.waker_stack = EBS_NONE;
}

/* A segment opens with the states, which give the stacks of open spans by its own IDs. */
static void renumber_stacks(scan *s, const ebs_chunk *states)
{
    if (!ebs_switches_decode(s->result, states, &s->unpacker, s->transitions)) {
        ebs_file_skip_chunk(s->result, states);
        return;
    }
    EBS_EACH(const ebs_transition, transition, s->transitions) {
        ebs_span *span = &s->threads[transition->thread].span;
        if (transition->kind == EBS_WOKEN && span->woken_ns != EBS_NO_TIME)
            span->waker_stack = transition->stack;
        else if (transition->kind != EBS_WOKEN && span->kind == kind_after(s, transition))
            span->stack = transition->stack;
    }
}

static GArray *switch_chunks_of(ebs_result *result, uint32_t segment)
{
    g_autoptr(GArray) all = ebs_segment_chunks(result, segment);
    GArray *chunks = g_array_new(FALSE, FALSE, sizeof(ebs_chunk));
    EBS_EACH(const ebs_chunk, chunk, all)
        if (chunk->kind == EBS_CHUNK_SWITCHES || chunk->kind == EBS_CHUNK_STATES)
            g_array_append_vals(chunks, chunk, 1);
    return chunks;
}

static bool may_stop(const scan *s, ebs_span_ends ends, int64_t next_ns)
{
    return ends == EBS_SPANS_CUT || (ends == EBS_SPANS_NEARBY && next_ns - s->to_ns > NEARBY_NS) ||
           !any_open_in_range(s, ends == EBS_SPANS_BEGUN ? s->from_ns : INT64_MIN);
}

/* Returns false if it stopped short of the segment's end. */
static bool scan_segment(scan *s, uint32_t segment, bool is_first, bool more_needed,
                         ebs_span_ends ends)
{
    ebs_segment_load(s->result, segment);
    if (!is_first && !s->result->file->without_stacks)
        forget_stacks(s);
    g_autoptr(GArray) chunks = switch_chunks_of(s->result, segment);
    guint first = 0, needed = 0;
    for (guint i = 0; i < chunks->len; i++) {
        const ebs_chunk *chunk = &g_array_index(chunks, ebs_chunk, i);
        if (is_first && chunk->kind == EBS_CHUNK_STATES && chunk->last_ns < s->from_ns)
            first = i;
        if (more_needed || chunk->first_ns < s->to_ns || (i == 0 && !is_first))
            needed = i + 1;
    }
    for (guint i = first; i < chunks->len; i++) {
        const ebs_chunk *chunk = &g_array_index(chunks, ebs_chunk, i);
        if (i >= needed && may_stop(s, ends, chunk->first_ns))
            return false;
        if (chunk->kind == EBS_CHUNK_SWITCHES || (is_first && i == first))
            apply_chunk(s, chunk);
        else if (i == 0 && !s->result->file->without_stacks)
            renumber_stacks(s, chunk);
    }
    return true;
}

/* Returns false if it stopped short of the result's end. */
static bool scan_segments(scan *s, ebs_span_ends ends)
{
    uint32_t count = s->result->file->segments->len;
    uint32_t first = ebs_segment_before(s->result, s->from_ns), needed = first + 1;
    for (uint32_t i = needed; i < count; i++)
        if (ebs_file_segment(s->result, i)->first_ns < s->to_ns)
            needed = i + 1;
    for (uint32_t i = first; i < count; i++)
        if ((i >= needed && may_stop(s, ends, ebs_file_segment(s->result, i)->first_ns)) ||
            !scan_segment(s, i, i == first, i + 1 < needed, ends))
            return false;
    return true;
}

void ebs_result_scan_spans(ebs_result *result, int64_t from_ns, int64_t to_ns, ebs_span_ends ends,
                           ebs_span_visitor visit, void *context)
{
    g_autofree open_span *threads = g_new0(open_span, result->threads->len + 1);
    g_autoptr(GArray) transitions = g_array_new(FALSE, FALSE, sizeof(ebs_transition));
    scan s = {.result = result,
              .from_ns = from_ns,
              .to_ns = to_ns,
              .visit = visit,
              .context = context,
              .threads = threads,
              .transitions = transitions,
              .read_ns = INT64_MIN};
    index_gaps(&s);
    bool read_all = scan_segments(&s, ends);
    if (read_all && result->file->switches_follow)
        doubt_newcomers(&s, s.read_ns, result->sampling_end_ns);
    close_all(&s, read_all ? result->sampling_end_ns : MIN(to_ns, result->sampling_end_ns));
    ebs_unpacker_clear(&s.unpacker);
    g_array_unref(s.any_gaps);
    g_hash_table_unref(s.cpu_gaps);
}
