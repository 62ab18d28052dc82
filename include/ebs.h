/* Marks regions of a program for the ebs profiler. For C and C++; there is no library to link.
 *
 *     ebs_region_begin("parse");
 *     ...
 *     ebs_region_end();
 *
 * Regions nest, and belong to the thread that begins them. The name is copied, up to 63 bytes.
 * Neither call ever waits or changes errno, but a signal handler must not make them. In C++,
 * `ebs::region scope("parse");` ends the region with the scope.
 *
 * With EBS_NO_REGIONS defined, and on systems that ebs does not run on, the calls do nothing.
 * EBS_REGION_THREADS is the number of threads that can have regions at one time, those of forked
 * children included. Each takes 132 KiB of address space, and 4 KiB of memory until ebs records.
 *
 * This file is under the MIT licence, and may be copied into any program. */
#ifndef EBS_H
#define EBS_H

#if defined(EBS_NO_REGIONS) || !defined(__linux__) || !defined(__GNUC__) || !defined(__LP64__) ||  \
    !(defined(__x86_64__) || defined(__aarch64__))

static inline void ebs_region_begin(const char *name)
{
    (void)name;
}

static inline void ebs_region_end(void)
{
}

#else

/* The rest is not for programs to use. It is C, which a C++ program's warnings would object to. */
#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#ifndef EBS_REGION_THREADS
#define EBS_REGION_THREADS 512
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The memory that a program shares with ebs is a sealed memfd, the arena: a header, a slot for each
 * thread, and then a ring for each slot. A forked child takes slots in its parent's arena.
 *
 * 1. A slot always lists its thread's open regions, so that ebs can see them when it attaches.
 * 2. Only while `recording_until` is set does a thread also write its marks to its ring.
 * 3. A begin is written only if the ring keeps room for the end of every open region. Otherwise the
 *    whole region is dropped, and counted. So the marks that ebs reads always nest.
 * 4. ebs renews `recording_until`. A thread that finds its ring full after that time clears it, so
 *    the cost goes away even if ebs is killed.
 * 5. The program holds a shared flock on the arena, by which ebs sees that its last user has gone.
 *
 * ebs finds an arena in one of two ways. A program that it launched passes it the descriptor, so
 * that even the shortest loses nothing. Any other maps a page beyond the arena's end as executable,
 * which shows in the kernel's records and in /proc, and ebs then opens the program's descriptor. */

#define EBS_ARENA_NAME "ebs-regions"
#define EBS_ARENA_MAGIC UINT64_C(0x3173626567657201) /* changes with the layout */

enum {
    EBS_ARENA_PAGE = 4096,
    EBS_ARENA_RING_WORDS = 16384,
    EBS_ARENA_DEPTH = 48, /* regions that are nested deeper are dropped */
    EBS_ARENA_NAME_SIZE = 64,
    EBS_ARENA_MARK_WORDS = 2 /* the time; then the level << 16 | the kind << 8 | the name's length.
                                A begin's name follows, in whole words. */
};

enum {
    EBS_ARENA_BEGIN = 1,
    EBS_ARENA_END,
    EBS_ARENA_STRAY_END /* with no region open */
};

struct ebs_arena {
    uint64_t magic;
    int64_t recording_until; /* on CLOCK_MONOTONIC, in nanoseconds; or 0 */
    int64_t promised_to;     /* the PID of a launcher that has not opened it yet; or 0 */
    uint64_t padding[5];
    uint64_t slots_taken;  /* the next slot to try is this modulo their number */
    uint64_t without_slot; /* regions that were dropped, since their thread found no slot */
};

struct ebs_arena_slot {
    uint64_t owner;          /* PID << 32 | TID, as the program sees them; 0 if it never had one */
    uint64_t depth;          /* the number of open regions */
    uint64_t dropped_levels; /* a bit for each open region whose begin was dropped */
    uint64_t dropped;        /* the number of regions, so far */
    uint64_t head;           /* the words written to the ring, so far */
    uint64_t padding[3];
    uint64_t tail; /* the words that ebs has read */
    uint64_t more_padding[7];
    char names[EBS_ARENA_DEPTH][EBS_ARENA_NAME_SIZE];
};

static inline size_t ebs_arena_size(size_t slots)
{
    return EBS_ARENA_PAGE + slots * (EBS_ARENA_PAGE + EBS_ARENA_RING_WORDS * sizeof(uint64_t));
}

static inline struct ebs_arena_slot *ebs_arena_slot_at(struct ebs_arena *arena, size_t index)
{
    return (struct ebs_arena_slot *)((char *)arena + (index + 1) * EBS_ARENA_PAGE);
}

static inline uint64_t *ebs_arena_ring_at(struct ebs_arena *arena, size_t slots, size_t index)
{
    return (uint64_t *)ebs_arena_slot_at(arena, slots) + index * EBS_ARENA_RING_WORDS;
}

#ifndef EBS_ARENA_LAYOUT_ONLY

/* Declared under names of their own, since strict C hides them and a program may have others. */
extern long ebs_syscall_(long number, ...) __asm__("syscall");
extern int ebs_clock_gettime_(int clock, int64_t *seconds_and_ns) __asm__("clock_gettime");

struct ebs_thread_ {
    /* The thread has a slot in this process if and only if `*current_pid` equals `pid`. */
    const uint32_t *current_pid;
    uint32_t pid;
    uint32_t tried_in; /* the PID of the process in which it last looked for a slot */
    struct ebs_arena *arena;
    struct ebs_arena_slot *slot;
    uint64_t *ring;
    int is_forked; /* so it may well end regions that its parent began */
};

struct ebs_shared_ {
    struct ebs_arena *arena;
    size_t slots;
    uint32_t *current_pid; /* on a page that is wiped in a forked child */
};

/* Weak, so that all of a program's files and libraries share one of each. */
#define EBS_ONE_ __attribute__((weak, visibility("default")))
extern EBS_ONE_ struct ebs_shared_ *ebs_shared_1_;
extern EBS_ONE_ __thread struct ebs_thread_ ebs_thread_1_;
EBS_ONE_ struct ebs_shared_ *ebs_shared_1_;
static const uint32_t ebs_no_pid_ = 0;
EBS_ONE_ __thread struct ebs_thread_ ebs_thread_1_ = {&ebs_no_pid_, UINT32_MAX, 0, 0, 0, 0, 0};

#define EBS_RARE_ static __attribute__((noinline, unused))
#define EBS_LOAD_(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define EBS_STORE_(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

/* The kernel's numbers, which are the same on both processors. */
enum {
    EBS_CLOCK_MONOTONIC_ = 1,
    EBS_AT_FDCWD_ = -100,
    EBS_O_CLOEXEC_ = 02000000,
    EBS_O_NONBLOCK_ = 04000,
    EBS_PROT_READ_WRITE_ = 3,
    EBS_PROT_READ_EXEC_ = 5,
    EBS_MAP_SHARED_ = 1,
    EBS_MAP_PRIVATE_ = 2,
    EBS_MAP_ANONYMOUS_ = 0x20,
    EBS_MADV_DONTDUMP_ = 16,
    EBS_MADV_WIPEONFORK_ = 18,
    EBS_MFD_CLOEXEC_AND_SEALING_ = 3,
    EBS_F_DUPFD_CLOEXEC_ = 1030,
    EBS_F_ADD_SEALS_ = 1033,
    EBS_SEAL_SEALS_AND_SIZE_ = 7,
    EBS_LOCK_SH_ = 1,
    EBS_RLIMIT_FSIZE_ = 1,
    EBS_AF_UNIX_ = 1,
    EBS_SOCK_STREAM_ = 1,
    EBS_SOL_SOCKET_ = 1,
    EBS_SO_PEERCRED_ = 17,
    EBS_SCM_RIGHTS_ = 1,
    EBS_MSG_NOSIGNAL_ = 0x4000
};

static inline int64_t ebs_now_(void)
{
    int64_t now[2];
    ebs_clock_gettime_(EBS_CLOCK_MONOTONIC_, now);
    return now[0] * 1000000000 + now[1];
}

static inline void *ebs_map_(size_t size, long protection, long flags, long fd, size_t offset)
{
    long address = ebs_syscall_(SYS_mmap, 0L, size, protection, flags, fd, offset);
    return address == -1 ? NULL : (void *)address;
}

/* Returns the end of what it wrote: `prefix`, and then `number` in decimal. */
static inline char *ebs_put_numbered_(char *out, const char *prefix, long number)
{
    long power = 1;
    while (*prefix)
        *out++ = *prefix++;
    while (number / power >= 10)
        power *= 10;
    for (; power; power /= 10)
        *out++ = (char)('0' + number / power % 10);
    return out;
}

/* The PID of the nearest ancestor whose name begins with "ebs", or 0. */
static inline long ebs_find_launcher_(void)
{
    long pid = ebs_syscall_(SYS_getppid), fd, size, at;
    int generation;
    for (generation = 0; pid > 0 && generation < 64; generation++) {
        char path[40], status[96] = {0};
        __builtin_memcpy(ebs_put_numbered_(path, "/proc/", pid), "/stat", sizeof "/stat");
        fd = ebs_syscall_(SYS_openat, (long)EBS_AT_FDCWD_, path, (long)EBS_O_CLOEXEC_);
        if (fd < 0)
            return 0;
        size = ebs_syscall_(SYS_read, fd, status, sizeof status - 8);
        ebs_syscall_(SYS_close, fd);
        /* "PID (NAME) STATE PARENT ..." */
        for (at = 0; at < size && status[at] != '('; at++) {
        }
        if (__builtin_memcmp(status + at, "(ebs", 4) == 0)
            return pid;
        for (at = size; at > 0 && status[at] != ')'; at--) {
        }
        for (pid = 0, at += 4; at < size && status[at] >= '0' && status[at] <= '9'; at++)
            pid = 10 * pid + (status[at] - '0');
    }
    return 0;
}

/* Sends `fd` to the launcher's socket. Anyone could have taken that name, so the peer is checked.
 */
static inline int ebs_hand_over_(long launcher, long fd)
{
    struct {
        uint16_t family;
        char path[40];
    } address = {EBS_AF_UNIX_, {0}};
    struct {
        size_t length;
        int level, type, fd;
    } rights = {20, EBS_SOL_SOCKET_, EBS_SCM_RIGHTS_, (int)fd};
    size_t one_byte[2] = {(size_t) "", 1};
    size_t message[7] = {0, 0, (size_t)one_byte, 1, (size_t)&rights, sizeof rights, 0};
    uint32_t peer[3] = {0, 0, 0}, peer_size = sizeof peer;
    char *end = ebs_put_numbered_(address.path + 1, EBS_ARENA_NAME "-", launcher);
    long link = ebs_syscall_(SYS_socket, (long)EBS_AF_UNIX_,
                             (long)(EBS_SOCK_STREAM_ | EBS_O_CLOEXEC_ | EBS_O_NONBLOCK_), 0L);
    int sent = link >= 0 &&
               ebs_syscall_(SYS_connect, link, &address, end - (char *)&address) == 0 &&
               ebs_syscall_(SYS_getsockopt, link, (long)EBS_SOL_SOCKET_, (long)EBS_SO_PEERCRED_,
                            peer, &peer_size) == 0 &&
               (long)peer[0] == launcher &&
               ebs_syscall_(SYS_sendmsg, link, message, (long)EBS_MSG_NOSIGNAL_) == 1;
    if (link >= 0)
        ebs_syscall_(SYS_close, link);
    return sent;
}

static inline void ebs_announce_(struct ebs_arena *arena, long fd)
{
    const int64_t first_lease_ns = 2000000000;
    const size_t beyond_any_arena = (size_t)1 << 40;
    long launcher = ebs_find_launcher_();
    if (launcher) {
        EBS_STORE_(&arena->recording_until, ebs_now_() + first_lease_ns);
        EBS_STORE_(&arena->promised_to, launcher);
        if (!ebs_hand_over_(launcher, fd))
            EBS_STORE_(&arena->recording_until, 0);
    }
    ebs_map_(EBS_ARENA_PAGE, EBS_PROT_READ_EXEC_, EBS_MAP_PRIVATE_, fd, beyond_any_arena);
}

/* Leaves `shared->arena` NULL if any step fails. Returns the arena's descriptor, or -1. */
static inline long ebs_make_arena_(struct ebs_shared_ *shared)
{
    size_t size = ebs_arena_size(EBS_REGION_THREADS);
    uint64_t limit[2] = {0, 0};
    long fd = ebs_syscall_(SYS_memfd_create, EBS_ARENA_NAME, (long)EBS_MFD_CLOEXEC_AND_SEALING_);
    if (fd >= 0 && fd < 3) { /* a closed standard stream must stay closed */
        long low = fd;
        fd = ebs_syscall_(SYS_fcntl, low, (long)EBS_F_DUPFD_CLOEXEC_, 3L);
        ebs_syscall_(SYS_close, low);
    }
    /* Past the limit on a file's size, ftruncate would kill the program. */
    ebs_syscall_(SYS_prlimit64, 0L, (long)EBS_RLIMIT_FSIZE_, 0L, limit);
    if (fd >= 0 && limit[0] >= size && ebs_syscall_(SYS_ftruncate, fd, size) == 0 &&
        ebs_syscall_(SYS_fcntl, fd, (long)EBS_F_ADD_SEALS_, (long)EBS_SEAL_SEALS_AND_SIZE_) == 0 &&
        ebs_syscall_(SYS_flock, fd, (long)EBS_LOCK_SH_) == 0)
        shared->arena =
            (struct ebs_arena *)ebs_map_(size, EBS_PROT_READ_WRITE_, EBS_MAP_SHARED_, fd, 0);
    if (shared->arena) {
        ebs_syscall_(SYS_madvise, shared->arena, size, (long)EBS_MADV_DONTDUMP_);
        shared->slots = EBS_REGION_THREADS;
        shared->arena->magic = EBS_ARENA_MAGIC;
        return fd;
    }
    if (fd >= 0)
        ebs_syscall_(SYS_close, fd);
    return -1;
}

/* Threads that come at once each make an arena, so that none has to wait, and the first wins. */
static inline struct ebs_shared_ *ebs_set_up_(void)
{
    const long flags = EBS_MAP_PRIVATE_ | EBS_MAP_ANONYMOUS_;
    struct ebs_shared_ *winner = NULL;
    struct ebs_shared_ *own =
        (struct ebs_shared_ *)ebs_map_(sizeof *own, EBS_PROT_READ_WRITE_, flags, -1, 0);
    long fd = -1;
    if (!own)
        return NULL;
    own->current_pid = (uint32_t *)ebs_map_(sizeof(uint32_t), EBS_PROT_READ_WRITE_, flags, -1, 0);
    if (own->current_pid && ebs_syscall_(SYS_madvise, own->current_pid, sizeof(uint32_t),
                                         (long)EBS_MADV_WIPEONFORK_) == 0)
        fd = ebs_make_arena_(own);
    if (fd >= 0)
        ebs_announce_(own->arena, fd);
    if (__atomic_compare_exchange_n(&ebs_shared_1_, &winner, own, 0, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return own;
    if (fd >= 0) {
        ebs_syscall_(SYS_munmap, own->arena, ebs_arena_size(own->slots));
        ebs_syscall_(SYS_close, fd);
    }
    return winner;
}

/* A slot is free if its thread has gone, and ebs is not still to read its marks. */
static inline int ebs_take_slot_(struct ebs_arena *arena, struct ebs_arena_slot *slot, uint64_t me)
{
    uint64_t owner = EBS_LOAD_(&slot->owner);
    if (owner && EBS_LOAD_(&arena->recording_until) && EBS_LOAD_(&slot->tail) != slot->head)
        return 0;
    if (owner && (ebs_syscall_(SYS_tgkill, (long)(owner >> 32), (long)(uint32_t)owner, 0L) == 0 ||
                  errno != ESRCH))
        return 0;
    if (!__atomic_compare_exchange_n(&slot->owner, &owner, me, 0, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return 0;
    slot->depth = slot->dropped_levels = 0;
    return 1;
}

/* For a thread's first region, and its first after a fork. */
static inline void ebs_find_slot_(struct ebs_thread_ *thread, struct ebs_shared_ *shared)
{
    uint32_t pid = (uint32_t)ebs_syscall_(SYS_getpid);
    uint64_t me = (uint64_t)pid << 32 | (uint32_t)ebs_syscall_(SYS_gettid);
    size_t tries, index;
    EBS_STORE_(shared->current_pid, pid);
    thread->current_pid = shared->current_pid;
    thread->pid = UINT32_MAX;
    thread->tried_in = pid;
    thread->arena = shared->arena;
    thread->is_forked = thread->slot != NULL;
    for (tries = 0; tries < shared->slots && thread->pid != pid; tries++) {
        index =
            __atomic_fetch_add(&shared->arena->slots_taken, 1, __ATOMIC_RELAXED) % shared->slots;
        thread->slot = ebs_arena_slot_at(shared->arena, index);
        thread->ring = ebs_arena_ring_at(shared->arena, shared->slots, index);
        if (ebs_take_slot_(shared->arena, thread->slot, me))
            thread->pid = pid;
    }
}

/* Returns whether the thread has a slot now. If not, a region that it `begins` is lost. */
EBS_RARE_ int ebs_join_(struct ebs_thread_ *thread, int begins)
{
    int saved_errno = errno;
    struct ebs_shared_ *shared = EBS_LOAD_(&ebs_shared_1_);
    if (!shared)
        shared = ebs_set_up_();
    if (shared && shared->arena &&
        (!thread->tried_in || thread->tried_in != EBS_LOAD_(shared->current_pid)))
        ebs_find_slot_(thread, shared);
    errno = saved_errno;
    if (EBS_LOAD_(thread->current_pid) == thread->pid)
        return 1;
    if (begins && thread->arena && EBS_LOAD_(&thread->arena->recording_until))
        __atomic_fetch_add(&thread->arena->without_slot, 1, __ATOMIC_RELAXED);
    return 0;
}

/* Returns whether there was room. `name` is a slot's, so whole words of it can be read. */
static inline int ebs_write_mark_(struct ebs_thread_ *thread, uint64_t kind, uint64_t level,
                                  const char *name, size_t length)
{
    struct ebs_arena_slot *slot = thread->slot;
    uint64_t head = slot->head, words = EBS_ARENA_MARK_WORDS + (length + 7) / 8;
    uint64_t kept = kind == EBS_ARENA_END ? 0 : EBS_ARENA_DEPTH * EBS_ARENA_MARK_WORDS;
    int64_t now = ebs_now_();
    size_t at;
    if (head - EBS_LOAD_(&slot->tail) + words + kept > EBS_ARENA_RING_WORDS) {
        int64_t until = EBS_LOAD_(&thread->arena->recording_until);
        if (now > until)
            __atomic_compare_exchange_n(&thread->arena->recording_until, &until, 0, 0,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        return 0;
    }
    thread->ring[head++ % EBS_ARENA_RING_WORDS] = (uint64_t)now;
    thread->ring[head++ % EBS_ARENA_RING_WORDS] = level << 16 | kind << 8 | length;
    for (at = 0; at < length; at += 8)
        __builtin_memcpy(&thread->ring[head++ % EBS_ARENA_RING_WORDS], name + at, 8);
    EBS_STORE_(&slot->head, head);
    return 1;
}

EBS_RARE_ void ebs_record_begin_(struct ebs_thread_ *thread, uint64_t level, size_t length)
{
    struct ebs_arena_slot *slot = thread->slot;
    uint64_t bit = level < EBS_ARENA_DEPTH ? UINT64_C(1) << level : 0;
    slot->dropped_levels &= ~bit;
    if (bit && ebs_write_mark_(thread, EBS_ARENA_BEGIN, level, slot->names[level], length))
        return;
    slot->dropped_levels |= bit;
    EBS_STORE_(&slot->dropped, slot->dropped + 1);
}

EBS_RARE_ void ebs_record_end_(struct ebs_thread_ *thread, uint64_t depth_before)
{
    uint64_t level = depth_before - 1;
    if (!depth_before && !thread->is_forked)
        ebs_write_mark_(thread, EBS_ARENA_STRAY_END, 0, "", 0);
    if (level >= EBS_ARENA_DEPTH)
        return;
    if (!(thread->slot->dropped_levels >> level & 1))
        ebs_write_mark_(thread, EBS_ARENA_END, level, "", 0);
    thread->slot->dropped_levels &= ~(UINT64_C(1) << level);
}

static inline __attribute__((always_inline)) int ebs_has_slot_(struct ebs_thread_ *thread,
                                                               int begins)
{
    return __builtin_expect(__atomic_load_n(thread->current_pid, __ATOMIC_RELAXED) == thread->pid,
                            1) ||
           ebs_join_(thread, begins);
}

/* Always inlined, so that a literal name is copied by a few stores. */
static inline __attribute__((always_inline)) void ebs_region_begin(const char *name)
{
    struct ebs_thread_ *thread = &ebs_thread_1_;
    struct ebs_arena_slot *slot;
    size_t length = name ? __builtin_strlen(name) : 0;
    uint64_t level;
    if (!ebs_has_slot_(thread, 1))
        return;
    slot = thread->slot;
    level = slot->depth;
    length = length < EBS_ARENA_NAME_SIZE ? length : EBS_ARENA_NAME_SIZE - 1;
    if (__builtin_expect(level < EBS_ARENA_DEPTH, 1)) {
        __builtin_memcpy(slot->names[level], name ? name : "", length);
        slot->names[level][length] = '\0';
    }
    /* In this order, an ebs that is attaching sees the region in the slot or gets its mark. */
    EBS_STORE_(&slot->depth, level + 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(EBS_LOAD_(&thread->arena->recording_until) != 0, 0))
        ebs_record_begin_(thread, level, length);
}

static inline __attribute__((always_inline)) void ebs_region_end(void)
{
    struct ebs_thread_ *thread = &ebs_thread_1_;
    uint64_t depth;
    if (!ebs_has_slot_(thread, 0))
        return;
    depth = thread->slot->depth;
    if (__builtin_expect(depth > 0, 1))
        EBS_STORE_(&thread->slot->depth, depth - 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(EBS_LOAD_(&thread->arena->recording_until) != 0, 0))
        ebs_record_end_(thread, depth);
}

#endif /* EBS_ARENA_LAYOUT_ONLY */

#ifdef __cplusplus
}
#endif

#endif

#ifdef __cplusplus
namespace ebs
{
class region
{
  public:
    explicit region(const char *name)
    {
        ebs_region_begin(name);
    }
    ~region()
    {
        ebs_region_end();
    }
    region(const region &) = delete;
    region &operator=(const region &) = delete;
};
} // namespace ebs
#endif

#endif
