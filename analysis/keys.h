/* The keys that `--by` takes, in one table for every command and for the page.
 *
 * A key either names a place, which is a function, module or source line in a stack; or it puts a
 * weight in a group, such as its thread's. A new key is a bit and its label fields here, and a row
 * in keys.c. */
#pragma once

#include "analysis/source/locator.h"
#include "analysis/weights.h"

typedef enum {
    EBS_BY_FUNCTION = 1 << 0,
    EBS_BY_MODULE = 1 << 1,
    EBS_BY_LINE = 1 << 2,
    EBS_BY_THREAD = 1 << 3,
    EBS_BY_PROCESS = 1 << 4,
    EBS_BY_CPU = 1 << 5,
    EBS_BY_HOST = 1 << 6,
    EBS_BY_RANK = 1 << 7,
    EBS_BY_FILE = 1 << 8,
    EBS_BY_REASON = 1 << 9,
    EBS_BY_CGROUP = 1 << 10,
    EBS_BY_DATA = 1 << 16,
    EBS_BY_CACHE_LINE = 1 << 17,
    EBS_BY_NODE = 1 << 18,
    EBS_BY_WAKER = 1 << 20,
    EBS_BY_REGION = 1 << 24,
    EBS_BY_LEVEL = 1 << 26,
    EBS_BY_BRANCH = 1 << 27, /* its rows are not weights; see analysis/branches/ */

    EBS_BY_PLACE = EBS_BY_FUNCTION | EBS_BY_MODULE | EBS_BY_LINE,
    /* The keys that all of a result agrees in. */
    EBS_BY_RESULT = EBS_BY_HOST | EBS_BY_RANK | EBS_BY_FILE,
} ebs_key_bit;

typedef unsigned ebs_key_set; /* of ebs_key_bit */

typedef enum {
    EBS_LABEL_FUNCTION,
    EBS_LABEL_MODULE,
    EBS_LABEL_SOURCE,
    EBS_LABEL_HOST,
    EBS_LABEL_FILE,
    EBS_LABEL_THREAD,
    EBS_LABEL_THREAD_NAME,
    EBS_LABEL_WAKER,
    EBS_LABEL_WAKER_NAME,
    EBS_LABEL_PROCESS,
    EBS_LABEL_PROCESS_NAME,
    EBS_LABEL_COMMAND, /* only where it tells processes of one name apart */
    EBS_LABEL_CGROUP,
    EBS_LABEL_DATA,
    EBS_LABEL_DATA_KIND,
    EBS_LABEL_DATA_MODULE,
    EBS_LABEL_ADDRESS_SOURCE,
    EBS_LABEL_CACHE_LINE,
    EBS_LABEL_REGION,
    EBS_LABEL_REASON,
    EBS_LABEL_LEVEL,
    EBS_LABEL_RELATION, /* to the function of `--around` */
    EBS_LABEL_TEXTS
} ebs_label_text;

typedef enum {
    EBS_LABEL_RANK,
    EBS_LABEL_PID,
    EBS_LABEL_TID,
    EBS_LABEL_CPU,
    EBS_LABEL_NODE,
    EBS_LABEL_LINE,
    EBS_LABEL_NUMBERS
} ebs_label_number;

/* What a row is about, by name, so that rows of different results can be matched. */
typedef struct {
    const char *text[EBS_LABEL_TEXTS]; /* NULL where it does not apply or is not known */
    int32_t number[EBS_LABEL_NUMBERS]; /* -1 likewise */
} ebs_label;

#define EBS_BLANK_LABEL ((ebs_label){.number = {[0 ... EBS_LABEL_NUMBERS - 1] = -1}})

typedef enum {
    EBS_COLUMN_TEXT,
    EBS_COLUMN_NUMBER,
    EBS_COLUMN_SOURCE_LINE, /* "path:line" */
} ebs_column_kind;

typedef struct {
    const char *name;
    ebs_column_kind kind;
    int field;     /* an ebs_label_text or ebs_label_number, as `kind` says */
    bool in_table; /* a table for people starts with it; CSV and JSON have every column */
} ebs_key_column;

/* What a key may look at besides the weight. */
typedef struct {
    const ebs_view *view;
    ebs_locator *locator; /* may be NULL */
    void *state;          /* from the key's `open` */
} ebs_key_context;

enum {
    EBS_MOST_KEYS = 32,
    EBS_MOST_COLUMNS_OF_KEY = 5
};

typedef struct {
    const char *name;
    ebs_key_bit bit;
    ebs_key_set brings; /* the coarser keys that it settles: a thread has one process, and so on */
    ebs_key_column columns[EBS_MOST_COLUMNS_OF_KEY + 1]; /* up to one with no name */
    bool of_thread; /* all of a thread's weights have one label */
    bool on_page;   /* for a key of a thread or a result, this is all that the page needs */

    /* The rest is for a key that makes groups, and only `label` must be there. */

    /* Fills in the key's own fields. The texts must last until its next call. */
    void (*label)(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label);
    /* Weights of one segment that have the same value have the same label, so `label` is called
     * for the first alone. Without it, all of a result has one label. */
    uint64_t (*value)(const ebs_key_context *context, const ebs_weight *weight);
    /* State for one result, such as a cache. */
    void *(*open)(const ebs_key_context *context);
    void (*close)(void *state);
    /* An error that says how to record what the result at `path` lacks for this key, or NULL. */
    ebs_error *(*check)(const ebs_setup *setup, const char *path);
} ebs_key;

static inline const char *ebs_cgroup_label(const ebs_thread *thread)
{
    return thread->cgroup ?: "[unknown]";
}

/* Ends with one that has no name. */
extern const ebs_key ebs_keys[];

#define EBS_EACH_KEY(key, set)                                                                     \
    for (const ebs_key *key = ebs_keys; key->name; key++)                                          \
        if (key->bit & (set))

/* Keys in the order that they were typed, each once. */
typedef struct {
    ebs_key_set set;
    size_t count;
    const ebs_key *keys[EBS_MOST_KEYS];
} ebs_key_list;

/* Adds the keys in a text such as "thread,function". `allowed` are those that the command has. */
ebs_error *ebs_key_list_parse(ebs_key_list *list, const char *text, ebs_key_set allowed);
void ebs_key_list_add(ebs_key_list *list, ebs_key_set keys);

/* `keys`, and the coarser ones that they bring. */
ebs_key_set ebs_keys_implied(ebs_key_set keys);

/* "function, module, line", for help and errors. */
char *ebs_key_names(ebs_key_set keys);

/* NULL if every result has what the keys need. */
ebs_error *ebs_keys_check(ebs_key_set keys, const ebs_selection *selection);
