#include "engine/live/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define EBS_ARENA_LAYOUT_ONLY
#include "base/cleanup.h"
#include "base/strangers.h"
#include "base/units.h"
#include "include/ebs.h"

#define LEASE_NS (2 * EBS_SECOND)
#define FAR_FUTURE_NS (60 * EBS_SECOND) /* no drain takes this long, so the time is false */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

enum {
    MOST_SLOTS = 16384,
    /* Per slot and drain. It bounds what a program can claim, and far exceeds what one can drop. */
    MOST_DROPPED = 1 << 30
};

/* What ebs knows of a slot, in its own memory. */
typedef struct {
    uint64_t owner;
    uint64_t tail;
    uint64_t dropped;
    uint64_t open_levels; /* a bit for each region whose begin was passed on */
    uint32_t thread;      /* whose those are */
    int64_t time_ns;      /* of the last mark */
} slot_state;

struct ebs_arena_reader {
    int fd;
    struct ebs_arena *shared;
    size_t slot_count;
    uint64_t without_slot;
    slot_state slots[];
};

/* Memory that could shrink, or that is of huge pages, could raise SIGBUS in ebs. */
static size_t count_slots(int fd)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || fstat(fd, &status) != 0)
        return 0;
    size_t slots = (size_t)status.st_size / (ebs_arena_size(1) - ebs_arena_size(0));
    return slots <= MOST_SLOTS && (size_t)status.st_size == ebs_arena_size(slots) ? slots : 0;
}

/* An ebs that records the whole machine may find a new arena before the program's launcher does. */
static bool awaits_another(const struct ebs_arena *header)
{
    return header->promised_to && header->promised_to != getpid() &&
           header->recording_until > ebs_clock_ns(CLOCK_MONOTONIC);
}

ebs_arena_outcome ebs_arena_open(int fd, ebs_arena_reader **out)
{
    /* Opening a device or a FIFO could have effects, or wait. A memfd has no links. */
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink ||
        fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC)
        return EBS_ARENA_INVALID;
    ebs_autoclose int own = ebs_reopen(fd, O_RDWR | O_NONBLOCK);
    if (own < 0)
        return EBS_ARENA_FAILED;
    size_t slots = count_slots(own);
    struct ebs_arena header;
    if (!slots || pread(own, &header, sizeof header, 0) != sizeof header ||
        header.magic != EBS_ARENA_MAGIC)
        return EBS_ARENA_INVALID;
    if (awaits_another(&header) || fcntl(own, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return EBS_ARENA_TAKEN;
    void *shared = mmap(NULL, ebs_arena_size(slots), PROT_READ | PROT_WRITE, MAP_SHARED, own, 0);
    if (shared == MAP_FAILED)
        return EBS_ARENA_FAILED;
    ebs_arena_reader *arena = *out = g_malloc0(sizeof *arena + slots * sizeof(slot_state));
    arena->fd = ebs_steal_fd(&own);
    arena->shared = shared;
    arena->slot_count = slots;
    STORE(arena->shared->promised_to, 0);
    return EBS_ARENA_OPENED;
}

void ebs_arena_close(ebs_arena_reader *arena)
{
    STORE(arena->shared->recording_until, 0);
    munmap(arena->shared, ebs_arena_size(arena->slot_count));
    close(arena->fd);
    g_free(arena);
}

bool ebs_arena_is_in_use(const ebs_arena_reader *arena)
{
    return flock(arena->fd, LOCK_EX | LOCK_NB) != 0;
}

static size_t slots_in_use(const ebs_arena_reader *arena)
{
    uint64_t taken = LOAD(arena->shared->slots_taken);
    return MIN(taken, arena->slot_count);
}

static void give(slot_state *state, ebs_mark_kind kind, const char *name, bool unseen,
                 const ebs_arena_sink *sink)
{
    sink->mark(sink->context, &(ebs_mark){.time_ns = state->time_ns,
                                          .thread = state->thread,
                                          .kind = kind,
                                          .name = name,
                                          .unseen = unseen});
}

/* Ends the regions from `level` inwards, whose own ends were missed. */
static void leave_levels(slot_state *state, unsigned level, const ebs_arena_sink *sink)
{
    for (uint64_t left = state->open_levels >> level; left; left &= left - 1)
        give(state, EBS_MARK_END, NULL, true, sink);
    state->open_levels &= (UINT64_C(1) << level) - 1;
}

static void begin(slot_state *state, unsigned level, char name[EBS_ARENA_NAME_SIZE], size_t length,
                  bool unseen, const ebs_arena_sink *sink)
{
    name[length] = '\0';
    /* The program cuts a long name at a byte, which may be in the middle of a character. */
    const char *valid_end;
    if (strlen(name) == EBS_ARENA_NAME_SIZE - 1 && !g_utf8_validate(name, -1, &valid_end) &&
        strlen(valid_end) < 4)
        name[valid_end - name] = '\0';
    leave_levels(state, level, sink);
    state->open_levels |= UINT64_C(1) << level;
    give(state, EBS_MARK_BEGIN, name, unseen, sink);
}

/* A slot passes to another thread when its own has ended, maybe with regions that never did. */
static void identify(slot_state *state, uint64_t owner, const ebs_arena_sink *sink)
{
    uint32_t thread = sink->identify(sink->context, (pid_t)(owner >> 32), (pid_t)owner);
    if (owner == state->owner && thread == EBS_NONE)
        return;
    if (owner != state->owner || thread != state->thread)
        state->open_levels = 0;
    state->owner = owner;
    state->thread = thread;
}

static void give_open_regions(slot_state *state, struct ebs_arena_slot *slot,
                              const ebs_arena_sink *sink)
{
    uint64_t depth = LOAD(slot->depth), dropped_levels = LOAD(slot->dropped_levels);
    state->owner = 0;
    state->thread = EBS_NONE;
    if (depth)
        identify(state, LOAD(slot->owner), sink);
    for (unsigned level = 0; state->thread != EBS_NONE && level < MIN(depth, EBS_ARENA_DEPTH);
         level++) {
        char name[EBS_ARENA_NAME_SIZE];
        memcpy(name, slot->names[level], sizeof name);
        if (!(dropped_levels >> level & 1))
            begin(state, level, name, sizeof name - 1, true, sink);
    }
}

void ebs_arena_start(ebs_arena_reader *arena, bool as_is, int64_t now_ns,
                     const ebs_arena_sink *sink)
{
    for (size_t i = 0; i < arena->slot_count; i++)
        arena->slots[i].thread = EBS_NONE;
    for (size_t i = 0, count = as_is ? 0 : slots_in_use(arena); i < count; i++) {
        struct ebs_arena_slot *slot = ebs_arena_slot_at(arena->shared, i);
        arena->slots[i] = (slot_state){.tail = LOAD(slot->head),
                                       .dropped = LOAD(slot->dropped),
                                       .thread = EBS_NONE,
                                       .time_ns = now_ns};
        STORE(slot->tail, arena->slots[i].tail);
    }
    arena->without_slot = as_is ? 0 : LOAD(arena->shared->without_slot);
    STORE(arena->shared->recording_until, now_ns + LEASE_NS);
    for (size_t i = 0, count = as_is ? 0 : slots_in_use(arena); i < count; i++)
        give_open_regions(&arena->slots[i], ebs_arena_slot_at(arena->shared, i), sink);
}

static uint64_t take_increase(uint64_t *known, uint64_t now)
{
    uint64_t increase = now - *known;
    *known = now;
    return increase <= MOST_DROPPED ? increase : 1;
}

typedef struct {
    int64_t time_ns;
    unsigned level, kind, length;
    union {
        uint64_t words[EBS_ARENA_NAME_SIZE / sizeof(uint64_t)];
        char name[EBS_ARENA_NAME_SIZE];
    };
} ring_mark;

/* Returns the words that the mark at `at` takes, or 0 if it is malformed. */
static uint64_t copy_mark(const uint64_t *ring, uint64_t at, ring_mark *mark)
{
    uint64_t fields = LOAD(ring[(at + 1) % EBS_ARENA_RING_WORDS]);
    mark->time_ns = (int64_t)LOAD(ring[at % EBS_ARENA_RING_WORDS]);
    mark->level = (uint32_t)(fields >> 16);
    mark->kind = (uint8_t)(fields >> 8);
    mark->length = (uint8_t)fields;
    if (mark->level >= EBS_ARENA_DEPTH || mark->length >= EBS_ARENA_NAME_SIZE ||
        mark->kind < EBS_ARENA_BEGIN || mark->kind > EBS_ARENA_STRAY_END)
        return 0;
    uint64_t name_words = (mark->length + 7) / 8;
    for (uint64_t i = 0; i < name_words; i++)
        mark->words[i] = LOAD(ring[(at + EBS_ARENA_MARK_WORDS + i) % EBS_ARENA_RING_WORDS]);
    return EBS_ARENA_MARK_WORDS + name_words;
}

static void take_mark(slot_state *state, ring_mark *mark, const ebs_arena_sink *sink)
{
    if (mark->kind == EBS_ARENA_BEGIN) {
        begin(state, mark->level, mark->name, mark->length, false, sink);
    } else if (mark->kind == EBS_ARENA_STRAY_END) {
        leave_levels(state, 0, sink);
        give(state, EBS_MARK_END, NULL, false, sink);
    } else {
        leave_levels(state, mark->level + 1, sink);
        if (state->open_levels >> mark->level)
            give(state, EBS_MARK_END, NULL, false, sink);
        state->open_levels &= (UINT64_C(1) << mark->level) - 1;
    }
}

static uint64_t drain_slot(ebs_arena_reader *arena, size_t index, int64_t until_ns,
                           const ebs_arena_sink *sink)
{
    slot_state *state = &arena->slots[index];
    struct ebs_arena_slot *slot = ebs_arena_slot_at(arena->shared, index);
    const uint64_t *ring = ebs_arena_ring_at(arena->shared, arena->slot_count, index);
    uint64_t lost = take_increase(&state->dropped, LOAD(slot->dropped)), head = LOAD(slot->head);
    if (head == state->tail)
        return lost;
    identify(state, LOAD(slot->owner), sink);
    while (state->tail != head) {
        ring_mark mark;
        uint64_t waiting = head - state->tail, words = copy_mark(ring, state->tail, &mark);
        if (!words || words > waiting || waiting > EBS_ARENA_RING_WORDS ||
            mark.time_ns > until_ns + FAR_FUTURE_NS) {
            state->tail = head;
            lost++;
        } else if (mark.time_ns > until_ns) {
            break;
        } else {
            state->tail += words;
            state->time_ns = MAX(state->time_ns, mark.time_ns);
            if (state->thread != EBS_NONE)
                take_mark(state, &mark, sink);
            else
                lost += mark.kind == EBS_ARENA_BEGIN;
        }
    }
    STORE(slot->tail, state->tail);
    return lost;
}

uint64_t ebs_arena_drain(ebs_arena_reader *arena, int64_t until_ns, const ebs_arena_sink *sink)
{
    uint64_t lost = take_increase(&arena->without_slot, LOAD(arena->shared->without_slot));
    /* The program has turned it off if ebs stood still for longer than its lease. */
    bool lapsed = !__atomic_exchange_n(&arena->shared->recording_until, until_ns + LEASE_NS,
                                       __ATOMIC_SEQ_CST);
    for (size_t i = 0, count = slots_in_use(arena); i < count; i++)
        lost += drain_slot(arena, i, until_ns, sink);
    if (lapsed) {
        ebs_arena_stop(arena, 0, sink);
        ebs_arena_start(arena, false, until_ns, sink);
    }
    return lost;
}

void ebs_arena_stop(ebs_arena_reader *arena, int64_t now_ns, const ebs_arena_sink *sink)
{
    STORE(arena->shared->recording_until, 0);
    for (size_t i = 0; sink && i < arena->slot_count; i++) {
        slot_state *state = &arena->slots[i];
        state->time_ns = MAX(state->time_ns, now_ns);
        leave_levels(state, 0, sink);
    }
}
