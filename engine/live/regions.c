#include "engine/live/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "engine/live/arena.h"
#include "engine/live/arena_finder.h"
#include "engine/procfs.h"

#define SWEEP_EVERY_NS (100 * EBS_MS)
enum {
    MOST_ARENAS = 1024
};

typedef struct {
    ebs_regions *regions;
    ebs_arena_reader *reader;
    ino_t inode;
    uid_t user; /* who made it */
    pid_t pid;  /* of the process in which it was found */
    bool is_recording;
    bool was_unused;     /* at the last sweep */
    GHashTable *members; /* from each slot owner's TID, as the program numbers it, to a member */
} arena;

/* A thread by ebs's numbers; both are 0 if it has no right to the arena. */
typedef struct {
    pid_t claimed_pid;
    pid_t pid, tid;
} member;

struct ebs_regions {
    ebs_recorder *recorder;
    const ebs_recorder_status *status;
    ebs_notices *notices;
    ebs_arena_finder *finder;
    GPtrArray *arenas;
    GArray *marks; /* of ebs_mark: those of this update */
    GStringChunk *names;
    uint64_t lost;
    int64_t updated_ns;
    int64_t next_sweep_ns;
    bool has_phase;
};

static void free_arena(void *data)
{
    arena *self = data;
    ebs_arena_close(self->reader);
    g_hash_table_unref(self->members);
    g_free(self);
}

ebs_regions *ebs_regions_new(const ebs_target *target, ebs_recorder *recorder, ebs_notices *notices)
{
    ebs_regions regions = {.recorder = recorder,
                           .status = ebs_recorder_get_status(recorder),
                           .notices = notices,
                           .finder = ebs_arena_finder_new(target, notices),
                           .arenas = g_ptr_array_new_with_free_func(free_arena),
                           .marks = g_array_new(FALSE, FALSE, sizeof(ebs_mark)),
                           .names = g_string_chunk_new(64 * EBS_KIB)};
    return g_memdup2(&regions, sizeof regions);
}

void ebs_regions_free(ebs_regions *regions)
{
    if (!regions)
        return;
    ebs_arena_finder_free(regions->finder);
    g_ptr_array_unref(regions->arenas);
    g_array_unref(regions->marks);
    g_string_chunk_free(regions->names);
    g_free(regions);
}

int ebs_regions_fd(const ebs_regions *regions)
{
    return ebs_arena_finder_fd(regions->finder);
}

void ebs_regions_note_process(ebs_regions *regions, pid_t pid)
{
    ebs_arena_finder_note_process(regions->finder, pid);
}

void ebs_regions_note_mapping(ebs_regions *regions, pid_t pid, const char *path)
{
    ebs_arena_finder_note_mapping(regions->finder, pid, path);
}

/* A program in a container numbers its threads in its own way. */
static member translate(const arena *self, pid_t pid, pid_t tid)
{
    pid_t inner = ebs_proc_innermost_tid(self->pid);
    if (!inner || inner == self->pid)
        return (member){pid, pid, tid};
    g_autoptr(GArray) family =
        pid == inner ? g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), &self->pid, 1)
                     : ebs_proc_family(&self->pid, 1);
    EBS_EACH(pid_t, process, family) {
        if (ebs_proc_innermost_tid(*process) != pid)
            continue;
        g_autoptr(GArray) tids = ebs_proc_threads(*process);
        EBS_EACH(pid_t, each, tids)
            if (ebs_proc_innermost_tid(*each) == tid)
                return (member){pid, *process, *each};
    }
    return (member){.claimed_pid = pid};
}

/* A program could name any thread, and so give its regions to another user's. It may name only its
 * own user's and those that have the arena. Of one that has gone, that cannot be known any more. */
static member admit(const arena *self, pid_t pid, pid_t tid)
{
    member found = translate(self, pid, tid);
    if (found.pid == self->pid)
        return found;
    g_autofree char *status = ebs_proc_task_file(found.tid, "status");
    const char *user = status ? strstr(status, "\nUid:") : NULL;
    bool has_right = !user || strtoul(user + strlen("\nUid:"), NULL, 10) == self->user ||
                     ebs_process_maps_arena(found.tid, self->inode);
    return has_right ? found : (member){.claimed_pid = pid};
}

static uint32_t identify(void *context, pid_t pid, pid_t tid)
{
    enum {
        MOST_REMEMBERED = 1 << 16
    };
    arena *self = context;
    const member *known = g_hash_table_lookup(self->members, GINT_TO_POINTER(tid));
    if (!known || known->claimed_pid != pid) {
        if (g_hash_table_size(self->members) == MOST_REMEMBERED)
            g_hash_table_remove_all(self->members);
        member added = pid > 0 && tid > 0 ? admit(self, pid, tid) : (member){.claimed_pid = pid};
        known = g_memdup2(&added, sizeof added);
        g_hash_table_insert(self->members, GINT_TO_POINTER(tid), (void *)known);
    }
    return known->tid ? ebs_recorder_thread_id(self->regions->recorder, known->pid, known->tid)
                      : EBS_NONE;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = ((const ebs_mark *)left)->time_ns, b = ((const ebs_mark *)right)->time_ns;
    return (a > b) - (a < b);
}

/* A library that was loaded with dlopen may have an arena of its own, so one thread's marks can
 * come from several. */
static void pass_on_marks(ebs_regions *regions)
{
    if (regions->arenas->len > 1)
        g_array_sort(regions->marks, compare_times);
    EBS_EACH(const ebs_mark, mark, regions->marks)
        ebs_recorder_mark(regions->recorder, mark);
    if (regions->marks->len)
        g_string_chunk_clear(regions->names);
    g_array_set_size(regions->marks, 0);
}

static void take_mark(void *context, const ebs_mark *mark)
{
    enum {
        MOST_HELD = 1 << 16
    };
    ebs_regions *regions = ((arena *)context)->regions;
    ebs_mark kept = *mark;
    kept.name = mark->name ? g_string_chunk_insert(regions->names, mark->name) : NULL;
    g_array_append_val(regions->marks, kept);
    if (regions->marks->len == MOST_HELD)
        pass_on_marks(regions);
}

static ebs_arena_sink sink_for(arena *self)
{
    return (ebs_arena_sink){self, identify, take_mark};
}

static bool knows_inode(const ebs_regions *regions, ino_t inode)
{
    for (guint i = 0; i < regions->arenas->len; i++)
        if (((arena *)regions->arenas->pdata[i])->inode == inode)
            return true;
    return false;
}

static void refuse(ebs_regions *regions, ebs_arena_outcome outcome)
{
    ebs_notice(regions->notices, "a program's regions are left out: %s",
               outcome == EBS_ARENA_TAKEN     ? "another ebs is recording them"
               : outcome == EBS_ARENA_INVALID ? "its ebs.h is not of this version of ebs"
                                              : g_strerror(errno));
}

static void adopt(void *context, pid_t pid, int fd, bool handed_over)
{
    ebs_regions *regions = context;
    struct stat status;
    if (fstat(fd, &status) != 0 || knows_inode(regions, status.st_ino))
        return;
    ebs_arena_reader *reader = NULL;
    errno = EMFILE;
    ebs_arena_outcome outcome =
        regions->arenas->len < MOST_ARENAS ? ebs_arena_open(fd, &reader) : EBS_ARENA_FAILED;
    if (outcome != EBS_ARENA_OPENED) {
        refuse(regions, outcome);
        return;
    }
    arena *added = g_new(arena, 1);
    *added = (arena){regions,       reader,
                     status.st_ino, status.st_uid,
                     pid,           handed_over && regions->status->sampling,
                     false,         g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_ptr_array_add(regions->arenas, added);
    ebs_arena_sink sink = sink_for(added);
    if (added->is_recording)
        ebs_arena_start(reader, true, regions->status->time_ns, &sink);
    else
        ebs_arena_stop(reader, 0, NULL);
}

static bool is_followed(void *context, pid_t pid)
{
    return ebs_recorder_thread_id(((ebs_regions *)context)->recorder, pid, pid) != EBS_NONE ||
           ebs_recorder_thread_count(((ebs_regions *)context)->recorder, pid);
}

/* Returns the regions that it lost. */
static uint64_t serve(arena *self, bool sampling, int64_t now_ns)
{
    ebs_arena_sink sink = sink_for(self);
    uint64_t lost = self->is_recording ? ebs_arena_drain(self->reader, now_ns, &sink) : 0;
    if (sampling && !self->is_recording)
        ebs_arena_start(self->reader, false, now_ns, &sink);
    if (!sampling && self->is_recording)
        ebs_arena_stop(self->reader, now_ns, &sink);
    self->is_recording = sampling;
    return lost;
}

bool ebs_regions_update(ebs_regions *regions)
{
    int64_t now_ns = regions->status->time_ns;
    bool awaits_more = ebs_arena_finder_run(regions->finder, is_followed, adopt, regions);
    if (!regions->arenas->len && !regions->marks->len) {
        regions->updated_ns = now_ns;
        return awaits_more;
    }
    bool sweeps = now_ns >= regions->next_sweep_ns;
    if (sweeps)
        regions->next_sweep_ns = now_ns + SWEEP_EVERY_NS;
    uint64_t lost = 0;
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    for (guint i = 0; i < regions->arenas->len; i++) {
        arena *each = regions->arenas->pdata[i];
        /* Its last marks may be later than the rings have been read, so it goes at the next sweep.
         */
        if (sweeps && each->was_unused)
            g_ptr_array_add(unused, each);
        else if (sweeps)
            each->was_unused = !ebs_arena_is_in_use(each->reader);
        lost += serve(each, regions->status->sampling, now_ns);
    }
    pass_on_marks(regions);
    for (guint i = 0; i < unused->len; i++)
        g_ptr_array_remove_fast(regions->arenas, unused->pdata[i]);
    if (lost)
        ebs_recorder_loss(regions->recorder, EBS_LOST_MARKS, -1, regions->updated_ns, lost);
    regions->lost += lost;
    regions->updated_ns = now_ns;
    return awaits_more || (regions->arenas->len && regions->status->sampling);
}

void ebs_regions_set_phase(ebs_regions *regions, const char *name)
{
    ebs_mark mark = {.time_ns = regions->status->time_ns, .thread = EBS_NONE, .kind = EBS_MARK_END};
    if (regions->has_phase)
        ebs_recorder_mark(regions->recorder, &mark);
    regions->has_phase = name;
    mark.kind = EBS_MARK_BEGIN;
    mark.name = name;
    if (name)
        ebs_recorder_mark(regions->recorder, &mark);
}

void ebs_regions_finish(ebs_regions *regions)
{
    ebs_regions_update(regions);
    ebs_regions_set_phase(regions, NULL);
    g_ptr_array_set_size(regions->arenas, 0);
    if (regions->lost)
        ebs_notice(regions->notices,
                   "%" PRIu64 " regions were lost: they came faster than ebs could read them, or "
                   "were past the limits of ebs.h on depth and threads; mark larger pieces of work",
                   regions->lost);
}
