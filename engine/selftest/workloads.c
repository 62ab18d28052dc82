#include "engine/selftest/workloads.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"

/* In assembly, so that no compiler or sanitizer changes the number of instructions. */
#if defined(__aarch64__)
#define ROUND "subs x0, x0, #1\nb.ne 1b\n"
#else
#define ROUND "dec %rdi\njnz 1b\n"
#endif
#define LOOP(name)                                                                                 \
    __asm__(".pushsection .text\n.p2align 6\n.globl " #name "\n.hidden " #name "\n.type " #name    \
            ", %function\n" #name ":\n1:\n" ROUND "ret\n.size " #name ", . - " #name               \
            "\n.popsection")

LOOP(ebs_count_down);
LOOP(ebs_copy_of_count_down);
void ebs_copy_of_count_down(uint64_t rounds);

enum {
    LOOP_BYTES = 12,
    TURNS = 10,
    LINE = 64,
    FAR_LINES = 1 << 21, /* 128 MiB */
    NEAR_LINES = 1 << 6,
};

void ebs_count_down_split(uint64_t rounds)
{
    uint64_t quarter = rounds / TURNS / 4 + 1;
    for (int turn = 0; turn < TURNS; turn++) {
        ebs_count_down(3 * quarter);
        ebs_copy_of_count_down(quarter);
    }
}

bool ebs_is_in_count_down(uint64_t address)
{
    return address - (uintptr_t)ebs_count_down < LOOP_BYTES;
}

bool ebs_is_in_copy_of_count_down(uint64_t address)
{
    return address - (uintptr_t)ebs_copy_of_count_down < LOOP_BYTES;
}

static void branch_on(uint64_t rounds, volatile uint64_t mask)
{
    for (uint64_t bits = 88172645463325252ULL; rounds; rounds--) {
        bits ^= bits << 13;
        bits ^= bits >> 7;
        bits ^= bits << 17;
        if (bits & mask)
            __asm__ volatile("nop"); /* cannot become a conditional move */
    }
}

void ebs_branch_at_random(uint64_t rounds)
{
    branch_on(rounds, 1 << 20);
}

void ebs_branch_predictably(uint64_t rounds)
{
    branch_on(rounds, 0);
}

typedef struct link {
    struct link *next;
    char rest_of_line[LINE - sizeof(void *)];
} link_line;

typedef struct {
    size_t length; /* a power of two */
    link_line *links;
    link_line *at;
} chain;

static chain far_chain = {.length = FAR_LINES}, near_chain = {.length = NEAR_LINES};

/* This congruential sequence visits every link, in an order that no prefetcher follows. */
static void chase(chain *self, uint64_t rounds)
{
    if (!self->links) {
        self->at = self->links = g_new0(link_line, self->length);
        for (size_t i = 0; i < self->length; i++)
            self->links[i].next = &self->links[(i * 1664525 + 1013904223) & (self->length - 1)];
    }
    link_line *at = self->at;
    for (; rounds; rounds--)
        at = at->next; /* NOLINT(clang-analyzer-core.NullDereference): every link has a next */
    self->at = at;
}

void ebs_chase_far(uint64_t rounds)
{
    chase(&far_chain, rounds);
}

void ebs_chase_near(uint64_t rounds)
{
    chase(&near_chain, rounds);
}

bool ebs_is_in_far_chain(uint64_t address)
{
    return address - (uintptr_t)far_chain.links < far_chain.length * sizeof(link_line);
}

/* Unchecked, since a sanitizer's shadow memory would take page faults of its own. */
__attribute__((no_sanitize("address"))) void ebs_touch_pages(uint64_t rounds)
{
    size_t page = (size_t)getpagesize(), size = rounds * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return;
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        ((volatile char *)pages)[offset] = 1;
    munmap(pages, size);
}

uint64_t ebs_rounds_for(ebs_workload *work, int64_t ns)
{
    work(1);
    for (uint64_t rounds = 1024;; rounds *= 4) {
        int64_t start_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        work(rounds);
        int64_t spent_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        if (spent_ns > ns / 32)
            return (uint64_t)((double)rounds * (double)ns / (double)spent_ns);
    }
}
