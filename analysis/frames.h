/* The one way from a recorded stack to its names, for reports, exports and the page. The filters
 * that look at stacks act here. */
#pragma once

#include "analysis/source/locator.h"
#include "analysis/stack_filter.h"
#include "result/spans.h"

typedef struct {
    ebs_locator *locator; /* or NULL, for the recorded names alone */
    ebs_locate_detail detail;
    ebs_stack_filter *filter; /* or NULL */
    bool as_recorded; /* the locator adds inlined functions and lines, but changes no name */
    bool inlined;     /* inlined functions are frames of their own */
    bool leaf_only;   /* callers are not looked at, which is quicker */
} ebs_naming;

/* One function at one address. A marker, such as "[truncated]", stands for what is not known. */
typedef struct {
    ebs_source_place place;
    const ebs_module *module; /* NULL for a marker */
    uint64_t address;
    bool is_around;    /* it is the filter's `around` function */
    uint32_t frame;    /* the result's ID; EBS_NONE for a marker */
    uint32_t function; /* the result's ID, if `place` has that function's name; else EBS_NONE */
    bool inlined;      /* into the named frame with the next ID */
    bool named;        /* by a symbol, not by its address */
} ebs_named_frame;

/* Valid until the next stack is unfolded. */
typedef struct {
    const ebs_named_frame *frames; /* all that are known so far, by ID */
    uint32_t known;                /* their number, for callers that keep something by ID */
    uint32_t epoch;                /* changes when IDs start again, with a new segment; never 0 */
    const uint32_t *ids;           /* of this stack's frames, the leaf first */
    size_t depth;
    uint32_t root;    /* one of EBS_ROOT_* */
    bool has_inlined; /* if not, none of its frames is inlined */
} ebs_named_stack;

/* Where a stack gets a marker as its outermost frame. Each includes the ones before it. */
typedef enum {
    EBS_MARK_NOTHING,
    EBS_MARK_EMPTY,     /* it has no frame at all */
    EBS_MARK_TRUNCATED, /* it was cut short */
    EBS_MARK_LEAF_ONLY, /* only its leaf was taken */
} ebs_markers;

/* The named frames of one result. Each is looked up when a stack first needs it, and is
 * forgotten when its segment ends: after the watches that were made later have been called. */
typedef struct ebs_frames ebs_frames;

ebs_frames *ebs_frames_new(const ebs_result *result, const ebs_naming *naming);
void ebs_frames_free(ebs_frames *frames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_frames, ebs_frames_free)

/* `stack` may be EBS_NONE, whose marker says what `state` the thread was in. A state that
 * names what a wait was for is also the leaf of its stack. Returns false,
 * and gives no frames, for a stack that the filter leaves out or whose frames are all hidden. */
bool ebs_frames_unfold(ebs_frames *frames, uint32_t stack, ebs_span_kind state, ebs_markers markers,
                       ebs_named_stack *named);

/* What ebs_frames_unfold would return, but quick enough to ask for each sample. */
bool ebs_frames_keeps(ebs_frames *frames, uint32_t stack, ebs_span_kind state);

/* The name of that marker. */
const char *ebs_stackless_name(ebs_span_kind state);
