/* The filters that look at stacks. This judges names; analysis/frames.h applies the verdicts. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "result/model.h"

/* As the user typed them; NULL or 0 where not given. */
typedef struct {
    GStrv focus;   /* a stack must have a function that matches each of these */
    GStrv ignore;  /* and none that matches one of these */
    GStrv hide;    /* such functions' frames are left out */
    GStrv modules; /* all other modules' frames are left out */
    gboolean no_kernel;
    uint32_t depth;       /* only this many of the outermost frames stay */
    const char *around;   /* a stack must have the function of this name */
    bool around_in_short; /* that name may lack its scope and parameters */
} ebs_stack_options;

/* Safe to use from several threads at once. */
typedef struct ebs_stack_filter ebs_stack_filter;

/* `*out` is NULL if the options ask for nothing. A bad pattern is a usage error. */
ebs_error *ebs_stack_filter_new(const ebs_stack_options *options, ebs_stack_filter **out);
void ebs_stack_filter_free(ebs_stack_filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_stack_filter, ebs_stack_filter_free)

/* A pattern for names, as the value of `option`. */
ebs_error *ebs_compile_pattern(const char *option, const char *text, GRegex **regex);

typedef uint64_t ebs_matches; /* a bit for each pattern */

/* What a stack's matches mean. */
typedef struct {
    ebs_matches needed;
    ebs_matches banned;
    ebs_matches hidden;
    ebs_matches around;
    uint32_t depth;
} ebs_stack_rules;

/* All zeros for NULL. */
ebs_stack_rules ebs_stack_filter_rules(const ebs_stack_filter *filter);

ebs_matches ebs_stack_filter_match(ebs_stack_filter *filter, const char *function);

/* `module` is NULL for a marker. */
bool ebs_stack_filter_hides_module(ebs_stack_filter *filter, const ebs_module *module);

/* For when all stacks have been read. An option that chooses, and matched nothing, is a usage
 * error; one that leaves out gets a notice. Both give the nearest names. `filter` may be NULL. */
ebs_error *ebs_stack_filter_check(ebs_stack_filter *filter, ebs_notices *notices);

bool ebs_stack_filter_found_around(const ebs_stack_filter *filter);

/* "--focus parse --no-kernel" */
const char *ebs_stack_filter_describe(const ebs_stack_filter *filter);
