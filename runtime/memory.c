#include "runtime/memory.h"

#include <errno.h>
#include <string.h>

#include "base/units.h"

enum {
    PAGE = 4096, /* no processor's pages are smaller, so each is readable whole or not at all */
    KEPT_PAGES = 64
};

struct ebs_memory {
    ebs_memory_reader reader;
    pid_t tid;
    int64_t refreshed_ns;
    bool denied;
    size_t last_slot;
    size_t fetched; /* since the refresh; the slots are used in turn */
    uint64_t addresses[KEPT_PAGES];
    bool needed[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE];
};

ebs_memory *ebs_memory_new(ebs_memory_reader reader)
{
    ebs_memory *memory = g_new0(ebs_memory, 1);
    memory->reader = reader;
    return memory;
}

void ebs_memory_free(ebs_memory *memory)
{
    g_free(memory);
}

void ebs_memory_refresh(ebs_memory *memory, pid_t tid)
{
    memory->tid = tid;
    memory->refreshed_ns = ebs_clock_ns(CLOCK_MONOTONIC);
    memory->denied = false;
    memory->fetched = 0;
}

void ebs_memory_refresh_for(ebs_memory *memory, pid_t tid, int64_t time_ns)
{
    if (memory->tid != tid || memory->refreshed_ns < time_ns)
        ebs_memory_refresh(memory, tid);
}

/* Fills the next slots, and returns how many: the kernel stops at the first page that fails. */
static size_t fetch(ebs_memory *memory, const uint64_t *addresses, size_t count)
{
    size_t first = memory->fetched % KEPT_PAGES;
    struct iovec remote[EBS_MOST_NOTED_PAGES], local = {memory->pages[first], count * PAGE};
    for (size_t i = 0; i < count; i++)
        remote[i] = (struct iovec){(void *)(uintptr_t)addresses[i], PAGE};
    ssize_t size = memory->reader(memory->tid, &local, 1, remote, count, 0);
    memory->denied |= size < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS);
    count = size < 0 ? 0 : (size_t)size / PAGE;
    for (size_t i = 0; i < count; i++) {
        memory->addresses[first + i] = addresses[i];
        memory->needed[first + i] = false;
    }
    memory->fetched += count;
    return count;
}

void ebs_memory_note_pages(const ebs_memory *memory, ebs_page_list *pages)
{
    pages->count = 0;
    for (size_t i = 0; i < MIN(memory->fetched, KEPT_PAGES); i++)
        if (memory->needed[i] && pages->count < EBS_MOST_NOTED_PAGES)
            pages->addresses[pages->count++] = memory->addresses[i];
}

void ebs_memory_prefetch(ebs_memory *memory, const ebs_page_list *pages)
{
    if (pages->count && !memory->fetched)
        fetch(memory, pages->addresses, pages->count);
}

static const uint8_t *page_at(ebs_memory *memory, uint64_t address)
{
    size_t kept = MIN(memory->fetched, KEPT_PAGES), slot = memory->last_slot;
    if (slot >= kept || memory->addresses[slot] != address)
        for (slot = 0; slot < kept && memory->addresses[slot] != address;)
            slot++;
    if (slot == kept) {
        slot = memory->fetched % KEPT_PAGES;
        if (!address || !fetch(memory, &address, 1))
            return NULL;
    }
    memory->needed[slot] = true;
    memory->last_slot = slot;
    return memory->pages[slot];
}

bool ebs_memory_read(ebs_memory *memory, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % PAGE;
        const uint8_t *page = page_at(memory, address + done - offset);
        if (!page)
            return false;
        part = MIN(size - done, PAGE - offset);
        memcpy((uint8_t *)buffer + done, page + offset, part);
    }
    return true;
}

uint64_t ebs_memory_number(ebs_memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return ebs_memory_read(memory, address, &value, MIN(size, sizeof value)) ? value : 0;
}

GBytes *ebs_memory_bytes(ebs_memory *memory, uint64_t address, uint64_t size, size_t limit)
{
    g_autofree void *bytes = size <= limit ? g_malloc(size + 1) : NULL;
    return bytes && ebs_memory_read(memory, address, bytes, size)
               ? g_bytes_new_take(g_steal_pointer(&bytes), size)
               : NULL;
}

void ebs_memory_text(ebs_memory *memory, uint64_t address, char *buffer, size_t size)
{
    size_t length = 0;
    while (length + 1 < size &&
           (buffer[length] = (char)ebs_memory_number(memory, address + length, 1)))
        length++;
    buffer[length] = '\0';
}

bool ebs_memory_was_denied(const ebs_memory *memory)
{
    return memory->denied;
}
