#include "engine/live/count_sites.h"

#include <sys/resource.h>

#include "base/each.h"
#include "engine/live/newcomers.h"
#include "pmu/exit_reports.h"
#include "pmu/ring.h"

#define EXITS_STEP_NS (10 * EBS_MS)
/* Intel's top-down counters hold 8-bit fractions, which each read turns into counts and resets. */
#define HARDWARE_STEP_NS EBS_SECOND
#define CGROUP_STEP_NS (50 * EBS_MS)
#define LONG_LIVED_NS (10 * EBS_MS)
#define HURRIED_STEP_NS EBS_MS
enum {
    MOST_REPORTING_SITES = 256, /* each takes a buffer for every event */
    REST_PER_REOPENING = 20     /* bounds the share of time spent on it */
};

struct ebs_count_sites {
    const ebs_count_request *request;
    const ebs_target *target;
    ebs_counted_threads *threads; /* NULL unless counting by thread, or looking for newcomers */
    ebs_newcomers *newcomers;     /* NULL unless they need counters of their own */
    bool counts_leavers;          /* until all counters are opened anew */
    GPtrArray *sites;
    uint32_t threads_opened; /* threads with a lower ID have sites of their own */
    GHashTable *sums;        /* a set of ebs_recorded_count, by event, thread and CPU */
    uint32_t first_born;     /* the ID of the first thread that was not there at the start */
    bool hides_exits;        /* some sites have not reported them */
    bool hurries; /* the kernel reports no exits, so a new thread needs counters at once */
    bool enabled;
    int64_t next_read_ns;
    int64_t next_reopening_ns;
    struct rlimit file_limit; /* to restore for the next application */
};

static guint hash_count(const void *key)
{
    const ebs_recorded_count *count = key;
    return (count->thread * EBS_MAX_EVENTS + count->event) * 8191 + (guint)count->cpu;
}

static gboolean is_same_counter(const void *left, const void *right)
{
    const ebs_recorded_count *a = left, *b = right;
    return a->event == b->event && a->thread == b->thread && a->cpu == b->cpu;
}

static void add_to_sums(void *sums, const ebs_recorded_count *count)
{
    ebs_recorded_count *sum = g_hash_table_lookup(sums, count);
    if (sum) {
        sum->value += count->value;
        sum->enabled_ns += count->enabled_ns;
        sum->running_ns += count->running_ns;
    } else if (count->thread == EBS_NONE || count->enabled_ns || count->value) {
        g_hash_table_add(sums, g_memdup2(count, sizeof *count));
    }
}

static const ebs_thread *thread_of(const ebs_count_sites *self, uint32_t id)
{
    return &g_array_index(ebs_counted_threads_table(self->threads), ebs_thread, id);
}

static ebs_error *open_site(const ebs_count_request *request, ebs_count_place place,
                            GPtrArray *sites)
{
    ebs_count_site *site = NULL;
    EBS_TRY(ebs_count_site_open(request, place, &site));
    g_ptr_array_add(sites, site);
    return NULL;
}

/* On all CPUs at once where that will do, and otherwise on each of the mask's. */
static ebs_error *open_task(const ebs_count_request *request, ebs_count_place place,
                            GPtrArray *sites)
{
    const ebs_plan *plan = request->plan;
    bool anywhere = place.tid != -1 && !request->by_cpu && !place.reports_exits;
    EBS_EACH(uint32_t, id, request->events)
        anywhere &= hwloc_bitmap_isequal(ebs_plan_event(plan, *id)->cpus, plan->online);
    if (anywhere)
        return open_site(request, place, sites);
    EBS_EACH_CPU(cpu, plan->cpus) {
        place.cpu = cpu;
        EBS_TRY(open_site(request, place, sites));
    }
    return NULL;
}

static ebs_error *open_thread(ebs_count_sites *self, uint32_t id, guint alive, bool from_exec,
                              GPtrArray *sites)
{
    guint cpus = (guint)hwloc_bitmap_weight(self->request->plan->cpus);
    bool by_thread = self->request->by_thread;
    bool reports_exits =
        by_thread && !self->hurries && (alive == 1 || alive * cpus <= MOST_REPORTING_SITES);
    self->hides_exits |= by_thread && !reports_exits;
    ebs_count_place place = {thread_of(self, id)->tid, -1, id, from_exec, reports_exits};
    return open_task(self->request, place, sites);
}

static bool is_followed(void *context, pid_t tid)
{
    return ebs_counted_threads_has(((ebs_count_sites *)context)->threads, tid);
}

static void drop_leavers(void *context)
{
    ebs_count_sites *self = context;
    self->counts_leavers |= ebs_counted_threads_drop_leavers(self->threads, self->target);
}

static ebs_error *add_newcomer(ebs_count_sites *self, pid_t pid, pid_t tid)
{
    uint32_t id;
    EBS_TRY(ebs_counted_threads_follow(self->threads, pid, tid, &id));
    if (id == EBS_NONE)
        return NULL;
    guint first = self->sites->len;
    ebs_count_place place = {tid, -1, id, false, self->request->by_thread && !self->hurries};
    EBS_TRY(open_task(self->request, place, self->sites));
    for (guint i = first; self->enabled && i < self->sites->len; i++)
        ebs_count_site_set_enabled(self->sites->pdata[i], true);
    ebs_newcomers_note_attached(self->newcomers, pid, tid);
    return NULL;
}

static ebs_error *add_newcomers(ebs_count_sites *self)
{
    g_autoptr(GArray) tids = ebs_target_threads(self->target);
    EBS_EACH(pid_t, tid, tids) {
        pid_t pid;
        if (ebs_counted_threads_is_newcomer(self->threads, *tid, &pid))
            EBS_TRY(add_newcomer(self, pid, *tid));
    }
    return NULL;
}

static ebs_error *open_cpus(const ebs_count_request *request, GPtrArray *sites)
{
    return open_task(request, (ebs_count_place){-1, -1, EBS_NONE, false, false}, sites);
}

static ebs_error *open_target(ebs_count_sites *self, const ebs_target *target, bool from_exec)
{
    const ebs_count_request *request = self->request;
    if (request->by_thread || target->kind == EBS_TARGET_MATCHES) {
        if (target->criteria)
            self->newcomers =
                ebs_newcomers_new(request->plan, (ebs_follower){self, is_followed, drop_leavers});
        EBS_TRY(ebs_counted_threads_new(request->plan, target, &self->threads));
        ebs_counted_threads_update(self->threads);
        self->first_born = self->threads_opened = ebs_counted_threads_table(self->threads)->len;
        g_autoptr(GArray) alive = ebs_counted_threads_alive(self->threads);
        EBS_EACH(uint32_t, id, alive)
            EBS_TRY(open_thread(self, *id, alive->len, from_exec, self->sites));
        return NULL;
    }
    if (ebs_target_is_cpu_wide(target->kind))
        return open_cpus(request, self->sites);
    /* All are listed before any is opened, so no thread both inherits counters and gets its own.
     * One that is born in between may be missed, with its events and its time alike. */
    g_autoptr(GArray) tids =
        target->kind == EBS_TARGET_APPLICATION
            ? g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), &target->application, 1)
            : ebs_target_threads(target);
    EBS_EACH(pid_t, tid, tids)
        EBS_TRY(open_task(request, (ebs_count_place){*tid, -1, EBS_NONE, from_exec, false},
                          self->sites));
    return NULL;
}

static GPtrArray *new_site_array(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ebs_count_site_free);
}

ebs_error *ebs_count_sites_open(const ebs_count_request *request, const ebs_target *target,
                                bool enabled, ebs_count_sites **sites)
{
    g_autoptr(ebs_count_sites) self = g_new(ebs_count_sites, 1);
    *self =
        (ebs_count_sites){.request = request,
                          .target = target,
                          .sites = new_site_array(),
                          .sums = g_hash_table_new_full(hash_count, is_same_counter, g_free, NULL),
                          .enabled = enabled && target->kind == EBS_TARGET_APPLICATION};
    self->hurries = request->by_thread && !ebs_kernel_reports_exits();
    getrlimit(RLIMIT_NOFILE, &self->file_limit);
    rlim_t most = self->file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    EBS_TRY(open_target(self, target, self->enabled));
    ebs_count_sites_set_enabled(self, enabled);
    self->next_read_ns = ebs_ring_now_ns() + HARDWARE_STEP_NS;
    *sites = g_steal_pointer(&self);
    return NULL;
}

void ebs_count_sites_free(ebs_count_sites *sites)
{
    if (!sites)
        return;
    g_ptr_array_unref(sites->sites);
    if (sites->newcomers)
        ebs_newcomers_add_notice(sites->newcomers);
    ebs_newcomers_free(sites->newcomers);
    ebs_counted_threads_free(sites->threads);
    g_hash_table_unref(sites->sums);
    setrlimit(RLIMIT_NOFILE, &sites->file_limit);
    g_free(sites);
}

static void switch_sites(const GPtrArray *sites, bool enabled)
{
    for (guint i = 0; i < sites->len; i++)
        ebs_count_site_set_enabled(sites->pdata[i], enabled);
}

void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled)
{
    if (sites->enabled)
        ebs_target_update_cgroup_clocks(sites->target);
    if (enabled != sites->enabled)
        switch_sites(sites->sites, enabled);
    sites->enabled = enabled;
}

static void take_exits(ebs_count_sites *self, const GPtrArray *sites)
{
    if (!self->threads)
        return;
    ebs_counted_threads_update(self->threads);
    for (guint i = 0; i < sites->len; i++)
        ebs_count_site_take_exits(sites->pdata[i], self->threads);
}

static void read_into_sums(ebs_count_sites *self, const GPtrArray *sites)
{
    take_exits(self, sites);
    for (guint i = 0; i < sites->len; i++)
        ebs_count_site_read(sites->pdata[i], add_to_sums, self->sums);
}

/* Whether a thread that was born before then is alive, and has only inherited counters. */
static bool has_inheritor(const ebs_count_sites *self, int64_t born_before_ns)
{
    const GArray *table = ebs_counted_threads_table(self->threads);
    for (uint32_t id = self->threads_opened; id < table->len; id++) {
        const ebs_thread *thread = &g_array_index(table, ebs_thread, id);
        if (thread->end_ns == EBS_NO_TIME && thread->start_ns < born_before_ns)
            return true;
    }
    return false;
}

/* Moves the `fresh` sites in, in place of those of one thread, or with EBS_NONE of the CPUs.
 * Nothing is counted between the two switches, so other threads' sites take no part in them. */
static void replace_sites(ebs_count_sites *self, uint32_t thread, GPtrArray *fresh)
{
    g_autoptr(GPtrArray) old = new_site_array();
    for (guint i = self->sites->len; i-- > 0;)
        if (ebs_count_site_thread(self->sites->pdata[i]) == thread)
            g_ptr_array_add(old, g_ptr_array_steal_index_fast(self->sites, i));
    if (self->enabled) {
        switch_sites(old, false);
        switch_sites(fresh, true);
    }
    read_into_sums(self, old);
    g_ptr_array_extend_and_steal(self->sites, g_ptr_array_ref(fresh));
}

/* The thread whose sites count this one: itself, or the one that it has inherited them from. */
static uint32_t owner_of(const ebs_count_sites *self, uint32_t id)
{
    while (id >= self->threads_opened && thread_of(self, id)->parent != EBS_NONE)
        id = thread_of(self, id)->parent;
    return id;
}

/* Returns an empty array of sites for each thread whose own are to be replaced, by its ID. */
static GHashTable *find_outdated(const ebs_count_sites *self, const GArray *alive)
{
    GHashTable *owners = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    EBS_EACH(const uint32_t, id, alive)
        if (*id >= self->threads_opened)
            g_hash_table_insert(owners, GUINT_TO_POINTER(owner_of(self, *id)), new_site_array());
    for (guint i = 0; i < self->sites->len; i++) {
        uint32_t id = ebs_count_site_thread(self->sites->pdata[i]);
        if (self->counts_leavers || thread_of(self, id)->end_ns != EBS_NO_TIME)
            g_hash_table_insert(owners, GUINT_TO_POINTER(id), new_site_array());
    }
    return owners;
}

/* The kernel tells an inheritor's own counts only when it ends. To read them earlier, or to stop
 * counting one that has left, the threads that share counters with it get new ones of their own. */
static void reopen(ebs_count_sites *self)
{
    const GArray *table = ebs_counted_threads_table(self->threads);
    guint known = table->len;
    g_autoptr(GArray) alive = ebs_counted_threads_alive(self->threads);
    g_autoptr(GHashTable) by_owner = find_outdated(self, alive);
    g_autoptr(ebs_error) error = NULL;
    EBS_EACH(uint32_t, id, alive) {
        GPtrArray *fresh = g_hash_table_lookup(by_owner, GUINT_TO_POINTER(owner_of(self, *id)));
        if (fresh && !error)
            error = open_thread(self, *id, alive->len, false, fresh);
    }
    ebs_counted_threads_update(self->threads);
    /* A thread that was born meanwhile may not have inherited the new ones. */
    if (error || table->len > known)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, by_owner);
    for (void *owner, *fresh; g_hash_table_iter_next(&each, &owner, &fresh);)
        replace_sites(self, GPOINTER_TO_UINT(owner), fresh);
    self->threads_opened = known;
    self->counts_leavers = false;
    if (self->request->by_thread && !self->hurries)
        ebs_notice(self->request->plan->notices,
                   "for its first moments, usually 20 ms, a new thread that lives on is counted as "
                   "part of the one that made it");
}

static bool has_hardware_group(const ebs_count_request *request)
{
    const uint32_t *ids = (const uint32_t *)request->events->data;
    for (guint i = 1; i < request->events->len; i++)
        if (ebs_plan_event(request->plan, ids[i])->group ==
            ebs_plan_event(request->plan, ids[i - 1])->group)
            return true;
    return false;
}

/* Returns how soon it is to be done again. */
static int64_t follow_target(ebs_count_sites *self)
{
    const ebs_plan *plan = self->request->plan;
    g_autoptr(ebs_error) error = NULL;
    if (self->newcomers && ebs_newcomers_look(self->newcomers)) {
        error = add_newcomers(self);
    } else if (!self->threads && ebs_target_renew_cgroup(plan)) {
        g_autoptr(GPtrArray) fresh = new_site_array();
        error = open_cpus(self->request, fresh);
        replace_sites(self, EBS_NONE, fresh);
    }
    if (error)
        ebs_notice(plan->notices, "some threads are left out: %s", error->message);
    if (self->hurries)
        return HURRIED_STEP_NS;
    return self->threads ? EXITS_STEP_NS : plan->cgroup_fd >= 0 ? CGROUP_STEP_NS : INT64_MAX / 2;
}

int64_t ebs_count_sites_step(ebs_count_sites *sites, bool read_early)
{
    take_exits(sites, sites->sites);
    int64_t rest_ns = follow_target(sites), now_ns = ebs_ring_now_ns();
    bool by_thread = sites->request->by_thread;
    if (now_ns >= sites->next_reopening_ns &&
        (sites->counts_leavers || (sites->hurries && has_inheritor(sites, now_ns)) ||
         (by_thread && read_early && has_inheritor(sites, now_ns - LONG_LIVED_NS)))) {
        reopen(sites);
        sites->next_reopening_ns = now_ns + REST_PER_REOPENING * (ebs_ring_now_ns() - now_ns);
    }
    if (by_thread || !has_hardware_group(sites->request))
        return rest_ns;
    if (now_ns >= sites->next_read_ns) {
        read_into_sums(sites, sites->sites);
        sites->next_read_ns = now_ns + HARDWARE_STEP_NS;
    }
    return MIN(rest_ns, sites->next_read_ns - now_ns);
}

GArray *ebs_count_sites_read(ebs_count_sites *sites)
{
    ebs_target_update_cgroup_clocks(sites->target);
    read_into_sums(sites, sites->sites);
    if (sites->counts_leavers)
        ebs_notice(sites->request->plan->notices,
                   "a process that left the target is still counted");
    if (sites->request->by_thread && has_inheritor(sites, ebs_ring_now_ns() - 5 * LONG_LIVED_NS))
        ebs_notice(sites->request->plan->notices,
                   "some threads that had not ended are counted as part of the one that made them");
    if (sites->hides_exits && ebs_count_sites_threads(sites)->len > sites->first_born)
        ebs_notice(sites->request->plan->notices, "%s is counted as part of the one that made it",
                   sites->hurries
                       ? "this kernel does not tell a thread's own counts as it ends, so "
                         "a new thread's first millisecond or two"
                       : "among so many threads, a new one that soon ends");
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(ebs_recorded_count));
    EBS_EACH_VALUE(ebs_recorded_count, sum, sites->sums)
        g_array_append_val(counts, *sum);
    g_hash_table_remove_all(sites->sums);
    return counts;
}

const GArray *ebs_count_sites_threads(const ebs_count_sites *sites)
{
    return sites->request->by_thread ? ebs_counted_threads_table(sites->threads) : NULL;
}
