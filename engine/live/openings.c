#include "engine/live/openings.h"

#include "base/each.h"
#include "base/units.h"

/* A child inherits early in a fork, and the fork's record comes at its end, at most this later. */
#define LONGEST_FORK_NS (20 * EBS_MS)

enum {
    MOST_DOUBTS = 3
};

void ebs_openings_init(ebs_openings *openings, size_t slot_count)
{
    *openings = (ebs_openings){.slot_count = slot_count,
                               .in_use = g_new0(bool, slot_count),
                               .by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void ebs_openings_clear(ebs_openings *openings)
{
    g_clear_pointer(&openings->by_tid, g_hash_table_unref);
    g_free(openings->in_use);
    g_queue_clear(&openings->pending);
}

static ebs_covered_task *add_task(ebs_openings *openings, pid_t tid)
{
    ebs_covered_task *task = g_malloc0(sizeof *task + openings->slot_count * sizeof *task->slots);
    task->tid = tid;
    g_hash_table_insert(openings->by_tid, GINT_TO_POINTER(tid), task);
    openings->added++;
    return task;
}

static void make_pending(ebs_openings *openings, pid_t tid)
{
    g_queue_push_tail(&openings->pending, GINT_TO_POINTER(tid));
}

void ebs_openings_add(ebs_openings *openings, pid_t tid, bool covered)
{
    ebs_covered_task *task = add_task(openings, tid);
    task->was_attached = !covered;
    for (size_t slot = 0; slot < openings->slot_count; slot++)
        task->slots[slot].covered = covered;
    if (!covered)
        make_pending(openings, tid);
}

/* Only the parent's first fork after an opening can have begun before it. That child is in doubt,
 * and gets an opening of its own, which puts its first child in doubt in turn. Where each thread
 * starts the next and ends, this would never stop, and every thread would inherit one more copy of
 * the events. So each doubt in a row cuts the margin to a sixteenth, and the third is the last:
 * by then one of the openings has almost surely been inherited. */
static ebs_task_opening inherit(const ebs_covered_task *parent, size_t slot, int64_t time_ns)
{
    const ebs_task_opening *from = &parent->slots[slot];
    int64_t margin_ns = from->doubts < MOST_DOUBTS ? LONGEST_FORK_NS >> (4 * from->doubts) : 0;
    bool in_doubt = from->opened_ns && parent->last_fork_ns <= from->opened_ns &&
                    time_ns < from->opened_ns + margin_ns;
    bool covered = from->covered && !in_doubt;
    return (ebs_task_opening){
        .covered = covered,
        .doubts = from->doubts + (in_doubt && time_ns > from->opened_ns),
        .serial = from->serial,
        .counted_serial = covered ? from->serial : 0,
    };
}

void ebs_openings_add_child(ebs_openings *openings, pid_t tid, pid_t parent_tid, int64_t time_ns)
{
    ebs_covered_task *parent = ebs_openings_find(openings, parent_tid),
                     *child = add_task(openings, tid);
    bool covered = true;
    for (size_t slot = 0; slot < openings->slot_count; slot++) {
        child->slots[slot] = inherit(parent, slot, time_ns);
        covered &= child->slots[slot].covered || !openings->in_use[slot];
    }
    parent->last_fork_ns = time_ns;
    if (!covered)
        make_pending(openings, tid);
}

void ebs_openings_renumber(ebs_openings *openings, pid_t old_tid, pid_t tid)
{
    ebs_covered_task *task = ebs_openings_find(openings, old_tid);
    g_hash_table_steal(openings->by_tid, GINT_TO_POINTER(old_tid));
    task->tid = tid;
    g_hash_table_insert(openings->by_tid, GINT_TO_POINTER(tid), task);
    make_pending(openings, tid); /* it may be waiting under its old TID */
}

void ebs_openings_remove(ebs_openings *openings, pid_t tid)
{
    g_hash_table_remove(openings->by_tid, GINT_TO_POINTER(tid));
}

void ebs_openings_begin_slot(ebs_openings *openings, unsigned slot)
{
    openings->in_use[slot] = true;
    EBS_EACH_VALUE(ebs_covered_task, task, openings->by_tid) {
        task->slots[slot] = (ebs_task_opening){0};
        make_pending(openings, task->tid);
    }
}

void ebs_openings_end_slot(ebs_openings *openings, unsigned slot)
{
    openings->in_use[slot] = false;
}

ebs_covered_task *ebs_openings_next_pending(ebs_openings *openings)
{
    ebs_covered_task *task = NULL;
    while (!task && openings->pending.length)
        task = ebs_openings_find(openings, GPOINTER_TO_INT(g_queue_pop_head(&openings->pending)));
    return task;
}

void ebs_openings_note_opening(ebs_covered_task *task, unsigned slot, uint32_t serial, bool is_on,
                               int64_t ended_ns)
{
    ebs_task_opening *opening = &task->slots[slot];
    opening->covered = true;
    opening->serial = serial;
    opening->opened_ns = ended_ns;
    if (!is_on)
        opening->counted_serial = serial;
}

/* The kernel writes the samples of one software event for the latest opening first. */
bool ebs_openings_is_duplicate(ebs_openings *openings, pid_t tid, unsigned slot, uint32_t serial)
{
    ebs_covered_task *task = ebs_openings_find(openings, tid);
    if (!task)
        return false;
    /* If the task's fork record was lost, only its samples tell which opening is its latest. */
    ebs_task_opening *opening = &task->slots[slot];
    opening->serial = MAX(opening->serial, serial);
    opening->counted_serial = MAX(opening->counted_serial, serial);
    return serial < opening->counted_serial;
}
