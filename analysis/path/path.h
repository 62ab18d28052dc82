/* A path through a run: for each thread, the stretches of time in which the path is on it. A path
 * may change threads at every switch, so a stretch takes only a few bytes. */
#pragma once

#include "result/model.h"

typedef struct {
    GByteArray *bytes; /* the stretches after the first, the latest first; NULL if there are none */
    ebs_window first;  /* empty if the path never is on this thread */
    ebs_window at_hand; /* in reading; starts at INT64_MAX once there are no more */
    guint unread;       /* bytes */
} ebs_thread_path;

typedef struct {
    uint32_t thread_count;
    ebs_thread_path *threads;
} ebs_path;

ebs_path *ebs_path_new(uint32_t thread_count);
void ebs_path_free(ebs_path *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_path, ebs_path_free)

/* Each stretch must end no later than the one added before it starts. */
void ebs_path_prepend(ebs_path *path, uint32_t thread, int64_t start_ns, int64_t end_ns);

/* Reading goes forward in time for each thread, from here. */
void ebs_path_rewind(ebs_path *path);
void ebs_thread_path_advance(ebs_thread_path *own);

/* The thread's first stretch that ends after `time_ns`, which may not fall from call to call. */
static inline ebs_window ebs_path_after(ebs_path *path, uint32_t thread, int64_t time_ns)
{
    ebs_thread_path *own = &path->threads[thread];
    while (own->at_hand.end_ns <= time_ns && own->at_hand.start_ns != INT64_MAX)
        ebs_thread_path_advance(own);
    return own->at_hand;
}
