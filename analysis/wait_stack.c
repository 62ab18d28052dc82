#include "analysis/wait_stack.h"

#include "analysis/function_names.h"

const char *const ebs_wait_kind_names[] = {"lock",  "io",         "socket", "pipe", "sleep",
                                           "child", "preemption", "other",  NULL};

enum {
    MOST_UNNAMED_SKIPPED = 3, /* for the sake of a caller that has a name */
    HINTING_FRAMES = 5        /* the program's own that may say what a poll is for */
};

/* What a function's name is a sign of. */
typedef enum {
    CHILD = 1 << 0,
    IO = 1 << 1,
    PIPE = 1 << 2,
    SOCKET = 1 << 3,
    ACCEPT = 1 << 4,
    CONDITION = 1 << 5,
    BARRIER = 1 << 6,
    MUTEX = 1 << 7,
    FUTEX = 1 << 8,
    SLEEP = 1 << 9,
    POLL = 1 << 10,
    RUNTIME = 1 << 11, /* it is not the program's own, even if linked into it */
    HINTS_LOCK = 1 << 12,
    HINTS_SOCKET = 1 << 13,
    HINTS_SLEEP = 1 << 14,
    KNOWN = 1 << 15,
    HINTS = HINTS_LOCK | HINTS_SOCKET | HINTS_SLEEP,
} sign;

/* The kernel's, the C library's and language runtimes' names; then the program's own. */
static const struct {
    sign meaning;
    const char *pattern;
} signs[] = {
    {CHILD, "^do_wait$|wait4|waitpid|waitid|wait_for_vfork|sys_vfork|pthread_\\w*join|thread::join|"
            "JoinInner"},
    {IO, "^io_schedule|fsync|fdatasync|^folio_wait|^jbd2|^ext4_|^xfs_|^btrfs_|^nfs|^blk|^submit_"
         "bio|^filemap_|io_getevents|^io_cqring_wait|^balance_dirty_pages"},
    {PIPE, "^(anon_|fifo_)?pipe_(read|write|wait)|^fifo_open"},
    {SOCKET, "^(sock|sk|tcp|udp|inet|unix_stream|unix_dgram)_|^(__libc_)?(recv|send)(from|to|m?msg)"
             "?$|^(__libc_)?connect$"},
    {ACCEPT | SOCKET, "(^|_)accept4?$"},
    {CONDITION, "pthread_cond_|^_*cnd_|condition_variable|[Cc]ondvar|^g_cond_|[Tt]hread::park|"
                "Parker|^runtime\\.notet?sleep"},
    {BARRIER, "pthread_barrier|gomp_\\w*barrier|__kmp\\w*barrier"},
    {MUTEX, "(?i)mutex|rwlock|lll_lock_wait|^rwsem_down|lock_inode_wait|^fcntl_setlk|^flock$"},
    {FUTEX, "futex|sem_(timed|clock)?wait|semtimedop"},
    {SLEEP, "nanosleep|^_*u?sleep$|pause$|sigsuspend|sigtimedwait"},
    {POLL, "epoll_p?wait|^ep_poll|(^|_)p?poll$|(^|_)p?select6?$"},
    {RUNTIME, "^(pthread_|sem_|epoll_|futex|start_thread$|clone3?$|(runtime|sync|syscall|time|os|"
              "net)\\.|internal/|"
              "((clock_)?nanosleep|u?sleep|p?poll|p?select|p?read|p?write|accept4?|connect|recv("
              "from|msg)?|send(to|msg)?|waitpid|wait4?|f(data)?sync|syscall)$)"},
    {HINTS_LOCK, "(?<![BbCc])lock|Lock|LOCK|[Mm]utex"},
    {HINTS_SOCKET, "(?i)sock|recv|send|(?<!th)read|accept|conn|net"},
    {HINTS_SLEEP, "(?i)sleep"},
};

struct ebs_wait_stacks {
    const ebs_result *result;
    ebs_frames *filtered;
    ebs_frames *whole; /* the kind must not depend on what is hidden */
    bool has_filter;
    GRegex *patterns[G_N_ELEMENTS(signs)];
    GHashTable *known_signs; /* by the address of a name */
    GStringChunk *markers;
};

ebs_wait_stacks *ebs_wait_stacks_new(const ebs_result *result, ebs_locator *locator,
                                     ebs_stack_filter *filter)
{
    ebs_naming naming = {.locator = locator, .inlined = true};
    ebs_wait_stacks *stacks = g_new(ebs_wait_stacks, 1);
    *stacks = (ebs_wait_stacks){.result = result,
                                .whole = ebs_frames_new(result, &naming),
                                .has_filter = filter != NULL,
                                .known_signs = g_hash_table_new(NULL, NULL),
                                .markers = g_string_chunk_new(256)};
    naming.filter = filter;
    stacks->filtered = ebs_frames_new(result, &naming);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        stacks->patterns[i] = g_regex_new(signs[i].pattern, G_REGEX_RAW, 0, NULL);
    return stacks;
}

void ebs_wait_stacks_free(ebs_wait_stacks *stacks)
{
    ebs_frames_free(stacks->filtered);
    ebs_frames_free(stacks->whole);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        g_regex_unref(stacks->patterns[i]);
    g_hash_table_unref(stacks->known_signs);
    g_string_chunk_free(stacks->markers);
    g_free(stacks);
}

static unsigned signs_of(const ebs_wait_stacks *self, const char *name)
{
    unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(self->known_signs, name));
    if (found)
        return found;
    found = KNOWN | (ebs_function_is_standard(name) ? RUNTIME : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        found |= g_regex_match(self->patterns[i], name, 0, NULL) ? signs[i].meaning : 0;
    g_hash_table_insert(self->known_signs, (void *)name, GUINT_TO_POINTER(found));
    return found;
}

static bool is_runtime_library(const ebs_module *module)
{
    static const char *const starts[] = {"libc.so", "libc-",    "libc.musl", "libpthread",
                                         "librt.",  "librt-",   "ld-",       "libstdc++",
                                         "libc++",  "libgcc_s", "libgomp",   "libomp",
                                         "libiomp", "libstd-",  "libglib-",  NULL};
    const char *const *start = starts;
    while (*start && !g_str_has_prefix(module->name, *start))
        start++;
    return *start != NULL;
}

static bool is_own(const ebs_wait_stacks *self, const ebs_named_frame *frame)
{
    const ebs_module *module = frame->module;
    return module && module->kind != EBS_MODULE_KERNEL && module->kind != EBS_MODULE_VDSO &&
           !(signs_of(self, frame->place.function) & RUNTIME) && !is_runtime_library(module);
}

static const ebs_named_frame *frame_at(const ebs_named_stack *stack, size_t index)
{
    return &stack->frames[stack->ids[index]];
}

/* The frames below the program's own are the evidence, and the next few of its own give hints. */
static unsigned gather_signs(const ebs_wait_stacks *self, const ebs_named_stack *stack)
{
    unsigned found = 0;
    for (size_t i = 0, own = 0; i < stack->depth && own < HINTING_FRAMES; i++) {
        const ebs_named_frame *frame = frame_at(stack, i);
        if (!frame->module || !frame->named)
            continue;
        unsigned its = signs_of(self, frame->place.function);
        if (is_own(self, frame)) {
            own++;
            found |= its & HINTS;
        } else if (!own) {
            found |= its & ~HINTS;
        }
    }
    return found;
}

static ebs_wait_kind kind_of(unsigned found, const ebs_span *span)
{
    static const struct {
        unsigned all_of;
        ebs_wait_kind kind;
    } rules[] = {
        {CHILD, EBS_WAIT_CHILD},
        {IO, EBS_WAIT_IO},
        {PIPE, EBS_WAIT_PIPE},
        {SOCKET, EBS_WAIT_SOCKET},
        {MUTEX, EBS_WAIT_LOCK},
        {CONDITION, EBS_WAIT_OTHER},
        {BARRIER, EBS_WAIT_OTHER},
        {FUTEX, EBS_WAIT_LOCK},
        {SLEEP, EBS_WAIT_SLEEP},
        {POLL | HINTS_LOCK, EBS_WAIT_LOCK},
        {POLL | HINTS_SLEEP, EBS_WAIT_SLEEP},
        {POLL | HINTS_SOCKET, EBS_WAIT_SOCKET},
    };
    if (span->kind == EBS_SPAN_PREEMPTED)
        return EBS_WAIT_PREEMPTION;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if ((found & rules[i].all_of) == rules[i].all_of)
            return rules[i].kind;
    return span->uninterruptible ? EBS_WAIT_IO : EBS_WAIT_OTHER;
}

static void add_frame(ebs_wait_stack *wait, const ebs_named_frame *frame)
{
    wait->frames[wait->count].function = frame->place.function;
    wait->frames[wait->count++].module = frame->module ? frame->module->name : NULL;
}

/* Of the functions at one address, the outermost own one is taken, as reports fold inlined ones. */
static void list_own_frames(const ebs_wait_stacks *self, const ebs_named_stack *stack,
                            ebs_wait_stack *wait)
{
    const ebs_named_frame *own = NULL;
    size_t unnamed = 0;
    wait->count = 0;
    for (size_t i = 0; i < stack->depth && wait->count < EBS_MOST_OWN_FRAMES; i++) {
        const ebs_named_frame *frame = frame_at(stack, i);
        own = is_own(self, frame) ? frame : own;
        if (frame->inlined || !own)
            continue;
        if (own->named && unnamed <= MOST_UNNAMED_SKIPPED)
            wait->count -= unnamed;
        unnamed = own->named ? 0 : unnamed + 1;
        add_frame(wait, own);
        own = NULL;
    }
    wait->has_own = wait->count > 0;
    /* A kernel thread, or a stack that was cut short. */
    if (!wait->count && stack->depth)
        add_frame(wait, frame_at(stack, stack->depth - 1));
}

bool ebs_wait_stacks_read(ebs_wait_stacks *stacks, const ebs_span *span, ebs_wait_stack *wait)
{
    ebs_named_stack named;
    ebs_frames_unfold(stacks->whole, span->stack, span->kind, EBS_MARK_EMPTY, &named);
    unsigned found = gather_signs(stacks, &named);
    /* Only a pthread mutex tells its holder, and such a stack may have no kernel frames. */
    found |= ebs_is_thread_id(span->holder) && span->address ? MUTEX : 0;
    ebs_wait_kind kind = kind_of(found, span);
    *wait = (ebs_wait_stack){
        .kind = kind,
        .on_futex = (kind == EBS_WAIT_LOCK || kind == EBS_WAIT_OTHER) && !(found & POLL) &&
                    !span->uninterruptible && found & (FUTEX | MUTEX | CONDITION | BARRIER),
        .may_be_idle = kind != EBS_WAIT_IO && kind != EBS_WAIT_PREEMPTION &&
                       !(kind == EBS_WAIT_LOCK && found & (MUTEX | HINTS_LOCK)),
        .for_work = found & (CONDITION | POLL | ACCEPT)};
    if (stacks->has_filter &&
        !ebs_frames_unfold(stacks->filtered, span->stack, span->kind, EBS_MARK_EMPTY, &named))
        return false;
    list_own_frames(stacks, &named, wait);
    return true;
}

bool ebs_wait_stacks_read_waker(ebs_wait_stacks *stacks, const ebs_span *span,
                                ebs_wait_stack *waker)
{
    if (span->kind != EBS_SPAN_WAITING || span->waker == EBS_NONE)
        return false;
    *waker = (ebs_wait_stack){0};
    ebs_named_stack named;
    ebs_frames_unfold(stacks->whole, span->waker_stack, span->kind, EBS_MARK_NOTHING, &named);
    if (span->waker != EBS_WOKEN_BY_INTERRUPT)
        list_own_frames(stacks, &named, waker);
    if (waker->has_own)
        return true;
    const char *name =
        ebs_is_thread_id(span->waker) ? ebs_result_thread(stacks->result, span->waker)->name : "";
    g_autofree char *marker = g_strdup_printf("[thread%s%s]", *name ? " " : "", name);
    waker->count = 1;
    waker->frames[0].module = NULL;
    waker->frames[0].function = span->waker == EBS_WOKEN_BY_INTERRUPT
                                    ? "[interrupt]"
                                    : g_string_chunk_insert_const(stacks->markers, marker);
    return true;
}

char *ebs_wait_stacks_spell(ebs_wait_stacks *stacks, const ebs_span *span, const char *separator,
                            bool with_kernel)
{
    ebs_named_stack named;
    ebs_frames_unfold(stacks->has_filter ? stacks->filtered : stacks->whole, span->stack,
                      span->kind, EBS_MARK_TRUNCATED, &named);
    GString *text = g_string_new(NULL);
    for (size_t i = named.depth; i--;) {
        const ebs_named_frame *frame = frame_at(&named, i);
        if (with_kernel || !frame->module || frame->module->kind != EBS_MODULE_KERNEL)
            g_string_append_printf(text, "%s%s", text->len ? separator : "", frame->place.function);
    }
    return g_string_free(text, FALSE);
}

bool ebs_is_like_wait_wrapper(const char *function)
{
    return g_regex_match_simple("wait|wake|latch|sema|park|futex|poll", function,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}
