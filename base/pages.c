#include "base/pages.h"

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/units.h"

#define HUGE_PAGE (2 * EBS_MIB)

/* One huge page is quicker to get than half its size in small ones. It also spares each look-up in
 * a table a walk of the page tables, which in a virtual machine costs more than the look-up. */
static size_t mapped_size(size_t size)
{
    return size < HUGE_PAGE / 2 ? size : (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

static char *map(size_t size, int flags)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (pages == MAP_FAILED)
        g_error("cannot allocate %zu bytes", size);
    return pages;
}

void *ebs_pages_new(size_t size)
{
    size_t whole = mapped_size(size);
    if (whole < HUGE_PAGE)
        return map(whole, MAP_POPULATE);
    char *area = map(whole + HUGE_PAGE, 0);
    size_t before = -(uintptr_t)area % HUGE_PAGE;
    char *pages = area + before;
    if (before)
        munmap(area, before);
    munmap(pages + whole, HUGE_PAGE - before);
    madvise(pages, whole, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += 4 * EBS_KIB)
        ((volatile char *)pages)[at] = 0;
    return pages;
}

void ebs_pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, mapped_size(size));
}
