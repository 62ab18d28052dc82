/* Joins the run loop to the display, which has a thread of its own so that a slow analysis or a
 * blocked terminal cannot keep the rings from being drained. They share nothing but messages. */
#pragma once

#include "engine/run/run.h"

typedef struct ebs_top_link ebs_top_link;

/* For the loop's thread. */

/* Adds itself to the run's loop. A snapshot is taken at each multiple of `interval_ns` at which the
 * display wants one, and at the end. */
ebs_error *ebs_top_link_new(ebs_run *run, int64_t interval_ns, bool has_screen, ebs_top_link **out);
void ebs_top_link_free(ebs_top_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_top_link, ebs_top_link_free)

/* After the run: tells the display, and serves signals until it has closed. If the
 * target has ended, a screen stays until the user quits. False if a signal asked ebs to stop and
 * the display is stuck in a write. */
bool ebs_top_link_finish(ebs_top_link *link, bool has_result);

/* Why a snapshot failed, or NULL. */
ebs_error *ebs_top_link_take_error(ebs_top_link *link);

/* For the display's thread. */

typedef enum {
    EBS_TOP_SNAPSHOT,
    EBS_TOP_RESIZED,
    EBS_TOP_SUSPENDING, /* ebs stops after ebs_top_link_allow_suspension */
    EBS_TOP_CONTINUED,
    EBS_TOP_TARGET_ENDED, /* no more snapshots will come */
    EBS_TOP_QUIT,
} ebs_top_news_kind;

typedef struct {
    ebs_top_news_kind kind;
    int snapshot;  /* a complete result, which the receiver closes */
    uint64_t lost; /* records, since the start */
} ebs_top_news;

int ebs_top_link_fd(const ebs_top_link *link); /* readable when there is news */
ebs_top_news ebs_top_link_receive(ebs_top_link *link);

/* Asks for one snapshot, no sooner than `rest_ns` from now. */
void ebs_top_link_ask(ebs_top_link *link, int64_t rest_ns);
void ebs_top_link_allow_suspension(ebs_top_link *link);

/* Stops the run, if it still goes on. */
void ebs_top_link_close(ebs_top_link *link);
