#include "base/pages.h"

#include <glib.h>
#include <sys/mman.h>

void *ebs_pages_new(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        g_error("cannot allocate %zu bytes", size);
    return pages;
}

void ebs_pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}
