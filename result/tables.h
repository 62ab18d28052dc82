/* Within result/: the chunks that hold tables. Their columns fall into three parts, and each part
 * has one file that both writes and reads it:
 *   history.c    what holds for the whole run, and is read on opening
 *   code.c       a segment's functions, frames and stacks
 *   addresses.c  a segment's mappings and variables */
#pragma once

#include "result/file.h"
#include "result/writer.h"

enum {
    EBS_COLUMN_TOTALS,
    EBS_COLUMN_MODULES,
    EBS_COLUMN_FUNCTIONS,
    EBS_COLUMN_FUNCTION_NAMES,
    EBS_COLUMN_FRAME_FUNCTIONS,
    EBS_COLUMN_FRAME_OFFSETS,
    EBS_COLUMN_LATE_NAMES,
    EBS_COLUMN_STACK_PARENTS,
    EBS_COLUMN_STACK_FRAMES,
    EBS_COLUMN_THREADS,
    EBS_COLUMN_WINDOWS,
    EBS_COLUMN_GAPS,
    EBS_COLUMN_PERIODS,
    EBS_COLUMN_NOTICES,
    EBS_COLUMN_THREAD_TEXTS,
    EBS_COLUMN_MAPPINGS,
    EBS_COLUMN_MAPPING_PATHS,
    EBS_COLUMN_FRAME_LINES,
    EBS_COLUMN_FRAME_FILES,
    EBS_COLUMN_VARIABLES,
    EBS_COLUMN_RENAMINGS,
    EBS_COLUMN_SEGMENT, /* an opening's thread IDs, or a summary's number of stacks */
    EBS_COLUMN_FUNCTION_STARTS,
    EBS_COLUMN_MAPPING_TIMES,
    EBS_COLUMN_MAPPING_PROCESSES,
    EBS_COLUMN_MAPPING_STARTS,
    EBS_COLUMN_FRAME_HAS_INLINED,
    EBS_COLUMN_FRAME_INLINED,
    EBS_COLUMN_THREAD_STEPS,
};

/* A segment opens with the stacks that it carries over, so a batch's IDs move up by these. */
typedef struct {
    uint32_t modules;
    uint32_t functions;
    uint32_t frames;
    uint32_t stacks;
    GArray *held; /* of uint32_t: the file's IDs for the batch's `held_stacks` */
} ebs_id_shift;

static inline uint32_t ebs_shift_stack(const ebs_id_shift *shift, uint32_t stack)
{
    if (stack < EBS_ROOT_COUNT || stack == EBS_NONE)
        return stack;
    uint32_t place = stack - EBS_ROOT_COUNT, held = shift->held ? shift->held->len : 0;
    return place < held ? g_array_index(shift->held, uint32_t, place)
                        : stack - held + shift->stacks;
}

/* One segment's code as it is written, by the file's IDs. */
typedef struct {
    bool keeps_stacks; /* without this, `frames` and `stacks` stay empty */
    GStringChunk *strings;
    GArray *modules;     /* of ebs_module */
    GArray *functions;   /* of ebs_function; an ELF file's have names only with `keeps_stacks` */
    GArray *frames;      /* of ebs_frame */
    GArray *stacks;      /* of ebs_stack_node, from EBS_ROOT_COUNT on */
    GArray *last_starts; /* of uint64_t, by module: that of its last function */
    GByteArray *whole;   /* one bit for each stack */
    uint32_t frame_count;
    uint32_t stack_count;
    uint32_t functions_used;
    uint32_t frames_used;
} ebs_code_encoder;

ebs_code_encoder *ebs_code_encoder_new(bool keeps_stacks);
void ebs_code_encoder_free(ebs_code_encoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_code_encoder, ebs_code_encoder_free)

static inline bool ebs_code_is_whole(const ebs_code_encoder *encoder, uint32_t stack)
{
    return encoder->whole->data[stack / 8] >> stack % 8 & 1;
}

/* Leaves out the late names that take a renaming. */
void ebs_code_encode(ebs_code_encoder *encoder, const ebs_batch *batch, const ebs_id_shift *shift,
                     ebs_column *columns);
bool ebs_code_decode(ebs_result *result, ebs_cursor *columns);
void ebs_code_rename(ebs_result *result, const ebs_renaming *renaming);
void ebs_code_forget(ebs_result *result);

static inline bool ebs_takes_renaming(const ebs_late_name *late)
{
    return late->segments_back || late->file;
}

void ebs_put_module(ebs_column *column, const ebs_module *module);
void ebs_put_renaming(ebs_column *column, uint32_t segments_back, const ebs_renaming *renaming);
void ebs_put_totals(ebs_column *column, bool switches_follow, const ebs_totals *totals,
                    size_t event_count);

/* `before` is the entry that the reader is sure to have, or NULL. `last_born` starts as zeros for
 * each chunk, or is NULL for all of its threads. */
void ebs_put_thread(ebs_column *columns, const ebs_thread *thread, const ebs_thread *before,
                    ebs_thread *last_born);

/* The batch's windows, gaps, periods and notices. */
void ebs_history_encode(const ebs_batch *batch, ebs_column *columns);

/* Adds to the last segment that the result has so far. Leaves the modules' column as it was. */
bool ebs_history_decode(ebs_result *result, ebs_cursor *columns);

/* The result's ID for the next module in the column; EBS_NONE, with the cursor failed, if the
 * history has not given it. */
uint32_t ebs_get_known_module(const ebs_result *result, ebs_cursor *cursor);

/* `paths` numbers those that the segment has used so far. */
void ebs_addresses_encode(GHashTable *paths, const ebs_batch *batch, const ebs_id_shift *shift,
                          ebs_column *columns);
bool ebs_addresses_decode(ebs_result *result, ebs_cursor *columns);
void ebs_addresses_sort(ebs_result *result);
void ebs_addresses_forget(ebs_result *result);
