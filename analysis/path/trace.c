#include "analysis/path/trace.h"

#include "analysis/path/ends.h"
#include "result/wakes.h"

typedef struct {
    const ebs_result *result;
    ebs_path *path;
    const uint32_t *exiting;  /* by process */
    const ebs_path_end *next; /* the ends that are still to be traced, the one at hand first */
    const ebs_path_end *last;
    /* The path is known from `time_ns` on, and was on this thread just before. */
    const ebs_thread *thread;
    int64_t time_ns;
} walk;

static const ebs_thread *profiled_thread(const walk *self, uint32_t id)
{
    const ebs_thread *thread = ebs_is_thread_id(id) ? ebs_result_thread(self->result, id) : NULL;
    return thread && !thread->foreign && thread->tid != 0 ? thread : NULL;
}

static void extend_back(walk *self, int64_t time_ns)
{
    time_ns = CLAMP(time_ns, self->next->start_ns, self->time_ns);
    ebs_path_prepend(self->path, self->thread->id, time_ns, self->time_ns);
    self->time_ns = time_ns;
}

/* Whichever thread of a process dies last tells the parent, but the one that exited set the time.
 */
static void pass_over_if_killed(walk *self)
{
    const ebs_thread *exiting = profiled_thread(self, self->exiting[self->thread->process]);
    if (exiting && self->time_ns >= MIN(self->thread->end_ns, exiting->end_ns) &&
        self->thread->end_ns >= exiting->end_ns - EBS_LONGEST_TO_NOTICE_EXIT_NS) {
        extend_back(self, exiting->end_ns);
        self->thread = exiting;
    }
}

static void move_to(walk *self, const ebs_thread *thread, int64_t time_ns)
{
    extend_back(self, time_ns);
    bool enters_process = thread->process != self->thread->process;
    self->thread = thread;
    if (enters_process)
        pass_over_if_killed(self);
}

static void begin_at_end(walk *self)
{
    self->thread = ebs_result_thread(self->result, self->next->thread);
    self->time_ns = self->next->end_ns;
    pass_over_if_killed(self);
}

/* Follows births, and finishes the ends that start after `time_ns`. Returns false after the last.
 */
static bool walk_back_to(walk *self, int64_t time_ns)
{
    while (self->next <= self->last) {
        const ebs_thread *parent;
        while (self->thread->start_ns > MAX(time_ns, self->next->start_ns) &&
               self->time_ns > self->next->start_ns &&
               (parent = profiled_thread(self, self->thread->parent))) {
            extend_back(self, self->thread->start_ns);
            self->thread = parent;
        }
        if (time_ns > self->next->start_ns)
            return true;
        extend_back(self, self->next->start_ns);
        if (++self->next <= self->last)
            begin_at_end(self);
    }
    return false;
}

static bool follow_wake(void *context, const ebs_transition *wake)
{
    /* Wake-ups are only nearly in order, so another thread's must not end the walk too soon. */
    enum {
        DISORDER_NS = 1000000000
    };
    walk *self = context;
    bool is_past_start = wake->time_ns <= self->next->start_ns;
    bool is_own = wake->thread == self->thread->id;
    if (is_past_start && !is_own && self->next == self->last &&
        wake->time_ns > self->next->start_ns - DISORDER_NS)
        return true;
    if ((is_past_start || self->thread->start_ns > wake->time_ns) &&
        !walk_back_to(self, wake->time_ns))
        return false;
    if (wake->thread != self->thread->id || wake->time_ns > self->time_ns)
        return true;
    const ebs_thread *waker = profiled_thread(self, wake->other);
    if (waker && waker != self->thread)
        move_to(self, waker, wake->time_ns);
    return true;
}

ebs_path *ebs_trace_critical_path(const ebs_view *view)
{
    ebs_path *path = ebs_path_new(view->result->threads->len);
    g_autoptr(GArray) ends = ebs_find_path_ends(view);
    if (!ends->len)
        return path;
    g_autofree uint32_t *exiting = ebs_find_exiting_threads(view);
    const ebs_path_end *first = (const ebs_path_end *)ends->data;
    walk self = {view->result, path, exiting, first, .last = first + ends->len - 1};
    begin_at_end(&self);
    ebs_result_scan_wakes_back(view->result, first->end_ns, follow_wake, &self);
    walk_back_to(&self, -1);
    return path;
}
