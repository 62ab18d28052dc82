/* Another process's memory, which is only ever read. Nothing in it is trusted: the process goes on
 * running, and may hold anything. Pages are kept until ebs_memory_refresh, so that a walk over many
 * small objects takes few system calls. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* process_vm_readv, or a test's image with the same contract. */
typedef ssize_t (*ebs_memory_reader)(pid_t pid, const struct iovec *local,
                                     unsigned long local_count, const struct iovec *remote,
                                     unsigned long remote_count, unsigned long flags);

typedef struct ebs_memory ebs_memory;

ebs_memory *ebs_memory_new(ebs_memory_reader reader);
void ebs_memory_free(ebs_memory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_memory, ebs_memory_free)

/* Forgets every page. What follows reads the process of the thread `tid`. */
void ebs_memory_refresh(ebs_memory *memory, pid_t tid);

/* The same, unless the pages are that thread's and were all read after `time_ns`. Samples are taken
 * in batches, so one reading serves many. */
void ebs_memory_refresh_for(ebs_memory *memory, pid_t tid, int64_t time_ns);

enum {
    EBS_MOST_NOTED_PAGES = 24
};

typedef struct {
    size_t count;
    uint64_t addresses[EBS_MOST_NOTED_PAGES];
} ebs_page_list;

/* The first pages that were needed since the refresh. */
void ebs_memory_note_pages(const ebs_memory *memory, ebs_page_list *pages);

/* Just after a refresh, gets these pages in one system call, and so at nearly one moment. */
void ebs_memory_prefetch(ebs_memory *memory, const ebs_page_list *pages);

/* All of `size` bytes, or false. */
bool ebs_memory_read(ebs_memory *memory, uint64_t address, void *buffer, size_t size);

/* A little-endian number of up to 8 bytes; 0 if it cannot be read. */
uint64_t ebs_memory_number(ebs_memory *memory, uint64_t address, size_t size);

static inline uint64_t ebs_memory_word(ebs_memory *memory, uint64_t address)
{
    return ebs_memory_number(memory, address, sizeof(uint64_t));
}

/* NULL if the bytes cannot be read, or are more than `limit`. */
GBytes *ebs_memory_bytes(ebs_memory *memory, uint64_t address, uint64_t size, size_t limit);

/* A text that ends with a NUL, cut to fit `buffer`. Empty if it cannot be read. */
void ebs_memory_text(ebs_memory *memory, uint64_t address, char *buffer, size_t size);

/* Whether a read since the refresh failed for want of permission. */
bool ebs_memory_was_denied(const ebs_memory *memory);
