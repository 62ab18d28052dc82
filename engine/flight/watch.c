#include "engine/flight/watch.h"

#include <string.h>

#include "base/each.h"
#include "base/figures.h"
#include "base/units.h"
#include "engine/flight/cpu_use.h"
#include "engine/flight/lock_stacks.h"

/* One bit for each trigger. */
typedef uint32_t trigger_set;
G_STATIC_ASSERT(EBS_MOST_TRIGGERS <= 32);

/* A wait or a region, and the triggers that it may yet fire. */
typedef struct {
    int64_t start_ns;
    trigger_set armed;
    bool has_fired;
} stretch;

typedef struct {
    pid_t tid;
    char *name;
    trigger_set chosen_by;
    enum {
        UNKNOWN,
        ON_CPU,
        OFF_CPU
    } state;
    int cpu;
    int64_t counted_until_ns; /* its time on the CPU */
    stretch wait;
} thread;

typedef struct {
    stretch stretch;
    char *name;
    uint32_t depth;
} open_region;

/* Of one thread, or of the whole run. */
typedef struct {
    uint32_t depth;
    GArray *watched; /* of open_region: those that some trigger names */
} region_stack;

enum {
    MOST_WATCHED_REGIONS = 64 /* in one thread, for a program that never ends them */
};

struct ebs_watch {
    ebs_watch_options options;
    trigger_set of_kind[EBS_TRIGGER_REGION + 1];
    trigger_set on_locks; /* the waits with no chosen thread */
    trigger_set seen;
    ebs_cpu_use *cpu_use[EBS_MOST_TRIGGERS];
    bool masked[EBS_MAX_CPUS];
    ebs_lock_stacks *lock_stacks;
    GHashTable *threads; /* by ID */
    GHashTable *regions; /* from a thread's ID to its region_stack */
    int64_t lasted_until_ns;
};

#define EACH_TRIGGER(i, set)                                                                       \
    for (int i = -1; (i = g_bit_nth_lsf((set), i)) >= 0;) // NOLINT(bugprone-macro-parentheses)

static const ebs_trigger *trigger_at(const ebs_watch *watch, int index)
{
    return &g_array_index(watch->options.triggers, ebs_trigger, index);
}

static void free_thread(void *data)
{
    g_free(((thread *)data)->name);
    g_free(data);
}

static void clear_region(void *data)
{
    g_free(((open_region *)data)->name);
}

static void free_region_stack(void *data)
{
    g_array_unref(((region_stack *)data)->watched);
    g_free(data);
}

/* How many CPUs make 100%. */
static double whole_of(const ebs_watch *watch)
{
    return watch->options.setup->whole_machine ? watch->options.setup->cpus->len : 1;
}

ebs_watch *ebs_watch_new(const ebs_watch_options *options)
{
    ebs_watch *watch = g_new0(ebs_watch, 1);
    watch->options = *options;
    watch->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    watch->regions = g_hash_table_new_full(NULL, NULL, NULL, free_region_stack);
    EBS_EACH(const int, cpu, options->setup->cpus)
        watch->masked[*cpu] = true;
    for (int i = 0; i < (int)options->triggers->len; i++) {
        const ebs_trigger *trigger = trigger_at(watch, i);
        watch->of_kind[trigger->kind] |= 1U << i;
        if (trigger->kind == EBS_TRIGGER_WAIT && !trigger->name && !options->tids->len)
            watch->on_locks |= 1U << i;
        if (trigger->kind == EBS_TRIGGER_CPU)
            watch->cpu_use[i] =
                ebs_cpu_use_new(trigger->percent / 100 * whole_of(watch), trigger->length_ns);
    }
    watch->lock_stacks = watch->on_locks ? ebs_lock_stacks_new() : NULL;
    return watch;
}

void ebs_watch_free(ebs_watch *watch)
{
    if (!watch)
        return;
    for (int i = 0; i < EBS_MOST_TRIGGERS; i++)
        ebs_cpu_use_free(watch->cpu_use[i]);
    ebs_lock_stacks_free(watch->lock_stacks);
    g_hash_table_unref(watch->threads);
    g_hash_table_unref(watch->regions);
    g_free(watch);
}

static void fire(ebs_watch *watch, int index, int64_t start_ns, const char *text)
{
    const ebs_trigger *trigger = trigger_at(watch, index);
    ebs_firing firing = {trigger, start_ns, start_ns + trigger->length_ns, text};
    watch->lasted_until_ns = MAX(watch->lasted_until_ns, firing.at_ns);
    watch->options.fired(watch->options.context, &firing);
}

/* `region` is NULL for a wait. `who` is NULL if it is no one thread's. */
static void judge(ebs_watch *watch, stretch *judged, int64_t until_ns, bool has_ended,
                  const thread *who, const char *region)
{
    int64_t length_ns = until_ns - judged->start_ns;
    EACH_TRIGGER(i, judged->armed) {
        if (length_ns <= trigger_at(watch, i)->length_ns)
            continue;
        judged->armed &= ~(1U << i);
        judged->has_fired = true;
        g_autoptr(GString) text = g_string_new(NULL);
        if (region)
            g_string_printf(text, "region %s%s", region, who ? " of " : "");
        if (who)
            g_string_append_printf(text, "thread %s (%d)", who->name, who->tid);
        g_string_append_printf(text, " %s %s%s", region ? "took" : "waited",
                               has_ended ? "" : "more than ",
                               ebs_weight_figure((double)length_ns, true).text);
        fire(watch, i, judged->start_ns, text->str);
    }
    if (judged->has_fired)
        watch->lasted_until_ns = MAX(watch->lasted_until_ns, until_ns);
}

static bool matches(const char *wanted, const char *name)
{
    return g_str_equal(wanted, name) ||
           (strpbrk(wanted, "*?") && g_utf8_validate(name, -1, NULL) &&
            g_utf8_validate(wanted, -1, NULL) && g_pattern_match_simple(wanted, name));
}

static bool has_tid(const ebs_watch *watch, const char *wanted, pid_t tid)
{
    guint64 number;
    if (wanted)
        return tid && g_ascii_string_to_unsigned(wanted, 10, tid, tid, &number, NULL);
    EBS_EACH(const pid_t, chosen, watch->options.tids)
        if (*chosen == tid)
            return true;
    return false;
}

/* The triggers among `candidates` that name it. `tid` is 0 for a region. */
static trigger_set naming(ebs_watch *watch, trigger_set candidates, const char *name, pid_t tid)
{
    trigger_set found = 0;
    EACH_TRIGGER(i, candidates) {
        const char *wanted = trigger_at(watch, i)->name;
        if ((wanted && matches(wanted, name)) || has_tid(watch, wanted, tid))
            found |= 1U << i;
    }
    watch->seen |= found;
    return found;
}

static thread *find_thread(const ebs_watch *watch, uint32_t id)
{
    return g_hash_table_lookup(watch->threads, GUINT_TO_POINTER(id));
}

static void take_thread(ebs_watch *watch, const ebs_thread *entry)
{
    thread *known = find_thread(watch, entry->id);
    if (!known)
        g_hash_table_insert(watch->threads, GUINT_TO_POINTER(entry->id), known = g_new0(thread, 1));
    g_free(known->name);
    known->name = g_strdup(entry->name);
    known->tid = entry->tid;
    /* A new thread has its parent's name until it takes its own. */
    known->wait.armed &= watch->on_locks;
    known->chosen_by =
        naming(watch, watch->of_kind[EBS_TRIGGER_WAIT] & ~watch->on_locks, entry->name, entry->tid);
    if (known->state == OFF_CPU && !known->wait.has_fired)
        known->wait.armed |= known->chosen_by;
}

static void count_busy(ebs_watch *watch, int64_t start_ns, int64_t end_ns)
{
    EACH_TRIGGER(i, watch->of_kind[EBS_TRIGGER_CPU])
        ebs_cpu_use_add(watch->cpu_use[i], MAX(start_ns, 0), end_ns);
}

/* A running thread leaves by its own CPU's records; any CPU may have run one that was off. */
static bool is_in_doubt(const thread *who, const ebs_batch *batch, int64_t until_ns)
{
    int64_t since_ns = who->state == ON_CPU ? who->counted_until_ns : who->wait.start_ns;
    EBS_EACH(const ebs_gap, gap, batch->gaps)
        if (gap->kind == EBS_LOST_SWITCHES && gap->start_ns < until_ns && gap->end_ns > since_ns &&
            (who->state == OFF_CPU || gap->cpu == who->cpu))
            return true;
    return false;
}

static void follow_until(ebs_watch *watch, thread *who, const ebs_batch *batch, int64_t until_ns,
                         bool has_ended)
{
    if (is_in_doubt(who, batch, until_ns))
        who->state = UNKNOWN;
    if (who->state == OFF_CPU)
        judge(watch, &who->wait, until_ns, has_ended, who, NULL);
    if (who->state == ON_CPU && who->cpu >= 0 && watch->masked[who->cpu])
        count_busy(watch, who->counted_until_ns, until_ns);
    who->counted_until_ns = MAX(who->counted_until_ns, until_ns);
}

static void take_transition(ebs_watch *watch, const ebs_batch *batch,
                            const ebs_transition *transition)
{
    ebs_transition_kind kind = transition->kind;
    thread *who = kind == EBS_WOKEN ? NULL : find_thread(watch, transition->thread);
    if (!who)
        return;
    follow_until(watch, who, batch, transition->time_ns, kind != EBS_LEFT_RECORD);
    bool blocks = kind == EBS_BLOCKED || kind == EBS_FOUND_WAITING;
    who->state = kind == EBS_SWITCHED_IN || kind == EBS_FOUND_RUNNING             ? ON_CPU
                 : blocks || kind == EBS_PREEMPTED || kind == EBS_FOUND_PREEMPTED ? OFF_CPU
                                                                                  : UNKNOWN;
    who->cpu = transition->cpu;
    who->wait = (stretch){.start_ns = transition->time_ns, .armed = who->chosen_by};
    if (blocks && watch->lock_stacks && ebs_lock_stacks_has(watch->lock_stacks, transition->stack))
        who->wait.armed |= watch->on_locks;
}

static void count_samples(ebs_watch *watch, const ebs_batch *batch)
{
    const GArray *events = watch->options.setup->events;
    uint32_t clock = 0;
    while (clock < events->len && !g_array_index(events, ebs_recorded_event, clock).is_clock)
        clock++;
    EBS_EACH(const ebs_sample, sample, batch->samples)
        if (sample->event == clock)
            count_busy(watch, sample->time_ns - (int64_t)sample->weight, sample->time_ns);
}

static void judge_cpu_use(ebs_watch *watch, int64_t until_ns)
{
    int64_t at_ns;
    double busy;
    EACH_TRIGGER(i, watch->of_kind[EBS_TRIGGER_CPU]) {
        while (ebs_cpu_use_advance(watch->cpu_use[i], until_ns, &at_ns, &busy)) {
            int64_t length_ns = trigger_at(watch, i)->length_ns;
            g_autofree char *length = ebs_format_duration(length_ns);
            g_autofree char *text =
                g_strdup_printf("CPU use was %.0f%% for %s", 100 * busy / whole_of(watch), length);
            fire(watch, i, MAX(at_ns - length_ns, 0), text);
        }
    }
}

static void take_mark(ebs_watch *watch, const ebs_mark *mark)
{
    void *key = GUINT_TO_POINTER(mark->thread);
    region_stack *stack = g_hash_table_lookup(watch->regions, key);
    if (mark->kind == EBS_MARK_END && stack && stack->depth) {
        GArray *watched = stack->watched;
        open_region *last =
            watched->len ? &g_array_index(watched, open_region, watched->len - 1) : NULL;
        if (last && last->depth == stack->depth) {
            judge(watch, &last->stretch, mark->time_ns, !mark->unseen,
                  find_thread(watch, mark->thread), last->name);
            g_array_set_size(watched, watched->len - 1);
        }
        stack->depth--;
    }
    if (mark->kind != EBS_MARK_BEGIN)
        return;
    if (!stack) {
        g_hash_table_insert(watch->regions, key, stack = g_new0(region_stack, 1));
        stack->watched = g_array_new(FALSE, FALSE, sizeof(open_region));
        g_array_set_clear_func(stack->watched, clear_region);
    }
    stack->depth++;
    trigger_set armed = naming(watch, watch->of_kind[EBS_TRIGGER_REGION], mark->name ?: "", 0);
    if (armed && stack->watched->len < MOST_WATCHED_REGIONS)
        g_array_append_val(stack->watched, ((open_region){{mark->time_ns, armed, false},
                                                          g_strdup(mark->name ?: ""),
                                                          stack->depth}));
}

static void judge_open_regions(ebs_watch *watch, int64_t until_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, watch->regions);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const region_stack *stack = value;
        const thread *who = find_thread(watch, GPOINTER_TO_UINT(key));
        if (!stack->depth || (!who && GPOINTER_TO_UINT(key) != EBS_NONE)) {
            g_hash_table_iter_remove(&each);
            continue;
        }
        EBS_EACH(open_region, region, stack->watched)
            judge(watch, &region->stretch, until_ns, false, who, region->name);
    }
}

static void forget_ended_threads(ebs_watch *watch, const ebs_batch *batch)
{
    EBS_EACH(const ebs_thread, entry, batch->threads)
        if (entry->end_ns != EBS_NO_TIME)
            g_hash_table_remove(watch->threads, GUINT_TO_POINTER(entry->id));
    EBS_EACH(const uint32_t, id, batch->gone_threads)
        g_hash_table_remove(watch->threads, GUINT_TO_POINTER(*id));
}

void ebs_watch_batch(ebs_watch *watch, const ebs_batch *batch, bool has_all_marks)
{
    int64_t now_ns = batch->totals.time_ns;
    if (watch->lock_stacks)
        ebs_lock_stacks_add(watch->lock_stacks, batch);
    EBS_EACH(const ebs_thread, entry, batch->threads)
        if (!entry->foreign)
            take_thread(watch, entry);
    if (watch->of_kind[EBS_TRIGGER_CPU] || watch->of_kind[EBS_TRIGGER_WAIT])
        EBS_EACH(const ebs_transition, transition, batch->transitions)
            take_transition(watch, batch, transition);
    if (watch->of_kind[EBS_TRIGGER_CPU] && !watch->options.setup->has_switches)
        count_samples(watch, batch);
    if (watch->of_kind[EBS_TRIGGER_REGION])
        EBS_EACH(const ebs_mark, mark, batch->marks)
            take_mark(watch, mark);
    forget_ended_threads(watch, batch);

    EBS_EACH_VALUE(thread, who, watch->threads)
        follow_until(watch, who, batch, now_ns, false);
    judge_cpu_use(watch, now_ns);
    if (has_all_marks)
        judge_open_regions(watch, now_ns);
}

int64_t ebs_watch_lasted_until(const ebs_watch *watch)
{
    return watch->lasted_until_ns;
}

void ebs_watch_note_unseen(const ebs_watch *watch, ebs_trigger_kind kind, ebs_notices *notices)
{
    EACH_TRIGGER(i, watch->of_kind[kind] & ~watch->on_locks & ~watch->seen)
        ebs_notice(notices, "no %s has matched the trigger '%s' so far; 'ebs %s' lists the names",
                   kind == EBS_TRIGGER_WAIT ? "thread" : "region", trigger_at(watch, i)->text,
                   kind == EBS_TRIGGER_WAIT ? "threads" : "regions");
}
