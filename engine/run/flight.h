/* The part of a run that --keep and --rotate add: its folder, when a new part begins, and who may
 * ask for a snapshot. */
#pragma once

#include "engine/flight/snapshots.h"
#include "engine/live/collector.h"
#include "engine/run/loop.h"

typedef struct ebs_flight ebs_flight;

/* Borrows `plan`. `output` is the pattern of -o, or NULL. Call it after the application is forked,
 * which must not hold its socket. */
ebs_error *ebs_flight_new(const ebs_plan *plan, const char *output, ebs_flight **out);

/* After the collector. A run that never started leaves no files. */
void ebs_flight_free(ebs_flight *flight);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_flight, ebs_flight_free)

/* Makes the collector write here. Call it before that starts. */
void ebs_flight_connect(ebs_flight *flight, ebs_collector *collector);

/* Call it just before each step of the collector. */
void ebs_flight_step(ebs_flight *flight, ebs_loop *loop);

void ebs_flight_snapshot(ebs_flight *flight, ebs_loop *loop, int fd, ebs_snapshot_done done,
                         void *context);

/* After the collector has finished. Fails if nothing at all could be kept. */
ebs_error *ebs_flight_finish(ebs_flight *flight);

const char *ebs_flight_folder(const ebs_flight *flight); /* NULL if it is kept in memory */
ebs_store_status ebs_flight_status(const ebs_flight *flight);

/* Of char *: what triggers have done since the caller last emptied it. */
GPtrArray *ebs_flight_news(const ebs_flight *flight);
