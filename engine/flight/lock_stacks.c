#include "engine/flight/lock_stacks.h"

#include "base/each.h"

/* Each is on a stack only while a lock is being taken. Condition variables, semaphores and parking
 * are left out, since idle threads wait in those. */
static const char lock_functions[] =
    /* the kernel */
    "^rwsem_down_|^__mutex_lock|^futex_lock_pi|^fcntl_setlk|^locks_lock_inode_wait"
    /* glibc, musl and GLib */
    "|lll_(clock|timed)?lock_wait|pthread_(mutex|rwlock)_[a-z]*lock|^g_(mutex|rw_lock_\\w+)_lock"
    /* Rust, Abseil, HotSpot, Java, Python and PostgreSQL */
    "|::(lock|read|write)_contended|Raw(Mutex|RwLock)::lock_\\w*slow|Mutex::LockSlow"
    "|^ObjectMonitor::[Ee]nter|[.]Reentrant[A-Za-z$]*Lock[.]lock|^take_gil$"
    "|^LWLockAcquire$|^ProcSleep$";

/* Each array has one flag for each ID of the segment. */
struct ebs_lock_stacks {
    GRegex *pattern;
    GByteArray *functions;
    GByteArray *frames;
    GByteArray *stacks;
};

static bool flag_at(const GByteArray *flags, uint32_t id)
{
    return id < flags->len && flags->data[id];
}

static void add_flag(GByteArray *flags, bool flag)
{
    g_byte_array_append(flags, &(guint8){flag}, 1);
}

static GByteArray *roots(void)
{
    return g_byte_array_append(g_byte_array_new(), (guint8[EBS_ROOT_COUNT]){0}, EBS_ROOT_COUNT);
}

ebs_lock_stacks *ebs_lock_stacks_new(void)
{
    ebs_lock_stacks stacks = {g_regex_new(lock_functions, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL),
                              g_byte_array_new(), g_byte_array_new(), roots()};
    return g_memdup2(&stacks, sizeof stacks);
}

void ebs_lock_stacks_free(ebs_lock_stacks *stacks)
{
    if (!stacks)
        return;
    g_regex_unref(stacks->pattern);
    g_byte_array_unref(stacks->functions);
    g_byte_array_unref(stacks->frames);
    g_byte_array_unref(stacks->stacks);
    g_free(stacks);
}

static void begin_segment(ebs_lock_stacks *self, const GArray *held_stacks)
{
    g_autoptr(GByteArray) earlier = self->stacks;
    self->stacks = roots();
    EBS_EACH(const uint32_t, held, held_stacks)
        add_flag(self->stacks, flag_at(earlier, *held));
    g_byte_array_set_size(self->functions, 0);
    g_byte_array_set_size(self->frames, 0);
}

void ebs_lock_stacks_add(ebs_lock_stacks *stacks, const ebs_batch *batch)
{
    if (batch->begins_segment)
        begin_segment(stacks, batch->held_stacks);
    EBS_EACH(const ebs_function, function, batch->functions)
        add_flag(stacks->functions,
                 function->named && g_regex_match(stacks->pattern, function->name, 0, NULL));
    EBS_EACH(const ebs_frame, frame, batch->frames)
        add_flag(stacks->frames, flag_at(stacks->functions, frame->function));
    EBS_EACH(const ebs_stack_node, node, batch->stacks)
        add_flag(stacks->stacks,
                 flag_at(stacks->stacks, node->parent) || flag_at(stacks->frames, node->frame));
}

bool ebs_lock_stacks_has(const ebs_lock_stacks *stacks, uint32_t stack)
{
    return flag_at(stacks->stacks, stack);
}
