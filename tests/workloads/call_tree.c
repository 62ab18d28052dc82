/* call_tree [UNIT] [PACE] [RIGHT_PERCENT]: takes an exact number of page faults at each place in a
 * small call tree, with PACE turns of a loop after each. In units:
 *
 *   left_side > shared 6          descend (five deep, 1 at each level)
 *   right_side 4 > shared 2       outer 1 > inner (inlined) 2
 *
 * RIGHT_PERCENT scales the 4. */
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static volatile char *next_page;
static long page_size;
static uint64_t unit, pace;
static int inner_line;

/* The pages are in a row, and each is written once. */
#define FAULT(count)                                                                               \
    for (uint64_t pages = (count); pages; pages--, next_page += page_size) {                       \
        *next_page = 1;                                                                            \
        SPIN(pace);                                                                                \
    }

static DISTINCT void shared(uint64_t units)
{
    FAULT(units * unit);
}

static DISTINCT void left_side(void)
{
    shared(6);
}

static DISTINCT void right_side(uint64_t percent)
{
    FAULT(4 * unit * percent / 100);
    shared(2);
}

static DISTINCT void descend(int levels)
{
    FAULT(unit);
    if (levels > 1)
        descend(levels - 1);
}

INLINED void inner(void)
{
    FAULT(2 * unit);
    inner_line = __LINE__ - 1;
}

static DISTINCT void outer(void)
{
    FAULT(unit);
    inner();
}

static DISTINCT void everything(uint64_t percent)
{
    left_side();
    right_side(percent);
    descend(5);
    outer();
}

int main(int argc, char **argv)
{
    uint64_t units = (uint64_t)number_argument(argc, argv, 1, 20);
    uint64_t percent = (uint64_t)number_argument(argc, argv, 3, 100);
    pace = (uint64_t)number_argument(argc, argv, 2, 0);
    page_size = sysconf(_SC_PAGESIZE);
    size_t size = (17 + 4 * percent / 100) * units * (size_t)page_size;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 1;
    madvise(pages, size, MADV_NOHUGEPAGE);
    next_page = pages;
    sleep_seconds(pace ? 0.1 : 0); /* lets the burst of faults at the start drain */
    unit = units;
    everything(percent);
    printf("{\"inner_line\": %d}\n", inner_line);
    return 0;
}
