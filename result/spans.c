#include "result/spans.h"

#include "base/each.h"
#include "base/search.h"
#include "result/codecs.h"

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
    span->waker = EBS_NONE;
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
        return s->result->file->masked[transition->cpu] ? EBS_SPAN_RUNNING : EBS_SPAN_OUTSIDE;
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
    } else if (transition->kind == EBS_PREEMPTED || transition->kind == EBS_BLOCKED) {
        note_leave(&next, transition);
    } else {
        next.stack = transition->stack;
    }
    *span = next;
    open->open = transition->kind != EBS_EXITED && transition->kind != EBS_LEFT_RECORD;
}

static void doubt_thread(const scan *s, uint32_t id, int64_t time_ns)
{
    ebs_transition doubt = {
        .time_ns = time_ns, .thread = id, .stack = EBS_NONE, .cpu = -1, .kind = EBS_FOUND_UNKNOWN};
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

void ebs_result_scan_spans(ebs_result *result, int64_t from_ns, int64_t to_ns, ebs_span_ends ends,
                           ebs_span_visitor visit, void *context)
{
    g_autofree open_span *threads = g_new0(open_span, result->threads->len + 1);
    scan s = {.result = result,
              .from_ns = from_ns,
              .to_ns = to_ns,
              .visit = visit,
              .context = context,
              .threads = threads};
    index_gaps(&s);

    const GArray *chunks = result->file->switch_chunks;
    guint first = 0, needed = 0;
    for (guint i = 0; i < chunks->len; i++) {
        const ebs_chunk *chunk = &g_array_index(chunks, ebs_chunk, i);
        if (chunk->kind == EBS_CHUNK_STATES && chunk->last_ns < from_ns)
            first = i;
        if (chunk->first_ns < to_ns)
            needed = i + 1;
    }

    g_auto(ebs_unpacker) unpacker = {0};
    g_autoptr(GArray) transitions = g_array_new(FALSE, FALSE, sizeof(ebs_transition));
    int64_t finish_from_ns = ends == EBS_SPANS_BEGUN ? from_ns : INT64_MIN;
    int64_t read_ns = INT64_MIN;
    guint i = first;
    for (; i < chunks->len; i++) {
        if (i >= needed && (ends == EBS_SPANS_CUT || !any_open_in_range(&s, finish_from_ns)))
            break;
        const ebs_chunk *chunk = &g_array_index(chunks, ebs_chunk, i);
        if (chunk->kind == EBS_CHUNK_STATES && i != first)
            continue;
        if (!ebs_switches_decode(result, chunk, &unpacker, transitions)) {
            ebs_result_skip_chunk(result, chunk);
            doubt_all(&s, chunk);
            doubt_newcomers(&s, read_ns, chunk->last_ns);
            continue;
        }
        read_ns = chunk->last_ns;
        for (guint j = 0; j < transitions->len; j++)
            apply(&s, &g_array_index(transitions, ebs_transition, j));
    }
    if (i == chunks->len && result->file->switches_follow)
        doubt_newcomers(&s, read_ns, result->sampling_end_ns);
    close_all(&s, i < chunks->len ? MIN(to_ns, result->sampling_end_ns) : result->sampling_end_ns);
    g_array_unref(s.any_gaps);
    g_hash_table_unref(s.cpu_gaps);
}
