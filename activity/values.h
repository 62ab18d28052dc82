/* The types that a setting can have: each reads a value from text and writes it back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ebs_setting ebs_setting;

typedef struct {
    ebs_error *(*parse)(const ebs_setting *setting, const char *text, void *field);
    char *(*format)(const ebs_setting *setting, const void *field); /* NULL for no value */
} ebs_value_type;

struct ebs_setting {
    const char *element; /* NULL unless `attribute` of this element holds it */
    const char *attribute;
    const ebs_value_type *type;
    size_t offset;       /* of its field */
    const char *initial; /* its default, if it has one */
    bool required;
    uint64_t min, max;           /* for numbers */
    const char *const *keywords; /* for an enumeration, in its order */
    const char *option;          /* a flag's opposite adds or drops "no-" */
    const char *placeholder;     /* NULL for a flag */
    const char *help;
};

extern const ebs_value_type ebs_type_text;        /* char * */
extern const ebs_value_type ebs_type_name;        /* char *, not empty */
extern const ebs_value_type ebs_type_path;        /* char *, made absolute */
extern const ebs_value_type ebs_type_mask;        /* char * */
extern const ebs_value_type ebs_type_boolean;     /* bool */
extern const ebs_value_type ebs_type_choice;      /* ebs_choice */
extern const ebs_value_type ebs_type_keyword;     /* an enumeration */
extern const ebs_value_type ebs_type_precise;     /* int */
extern const ebs_value_type ebs_type_count;       /* uint64_t */
extern const ebs_value_type ebs_type_count_limit; /* uint64_t, 0 for "none" */
extern const ebs_value_type ebs_type_size_limit;  /* uint64_t, 0 for "none" */
extern const ebs_value_type ebs_type_time;        /* int64_t */
extern const ebs_value_type ebs_type_time_limit;  /* int64_t, or EBS_DURATION_* */
extern const ebs_value_type ebs_type_period;      /* int64_t, from `min`; 0 for "none" */
extern const ebs_value_type ebs_type_triggers;    /* GArray of ebs_trigger */
extern const ebs_value_type ebs_type_pids;        /* GArray of pid_t */

/* `object` is what the setting's offset counts from. A relative path is taken from `folder`, or
 * from the current one if that is NULL. */
ebs_error *ebs_setting_parse(const ebs_setting *setting, const char *text, const char *folder,
                             void *object);
char *ebs_setting_format(const ebs_setting *setting, const void *object);

/* The position of `text` among `keywords`, in any letter case. */
ebs_error *ebs_parse_keyword(const char *text, const char *const *keywords, int *index);
ebs_error *ebs_parse_boolean(const char *text, bool *value);

/* `path` made absolute, from `folder` or from the current one. */
char *ebs_path_from(const char *folder, const char *path);
