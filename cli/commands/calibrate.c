/* ebs calibrate: counts each activity's events, and writes it back with fixed values. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "activity/event_file.h"
#include "activity/load.h"
#include "activity/rewrite.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/new_file.h"
#include "base/strangers.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/print/table.h"
#include "engine/run/batch.h"
#include "result/counts.h"

#define DEFAULT_FOLDER "calibrated"
#define SUFFIX ".xml"

typedef struct {
    const ebs_activity_options *options;
    char *const *command;
    unsigned repeat;
    const char *folder;
    const char *held_folder; /* the same one, whatever becomes of its path */
    ebs_batch_runs runs;
    ebs_table *table;
} batch;

static const char *const status_names[] = {
    [EBS_COUNTED_OK] = "ok",
    [EBS_COUNTED_FIXED] = "fixed",
    [EBS_COUNTED_TOO_RARE] = "too-rare",
    [EBS_COUNTED_LEFT_OUT] = "left-out",
};

static ebs_table *start_table(ebs_format format)
{
    ebs_table *table = ebs_table_new(stdout, format);
    ebs_table_column(table, "activity", EBS_ALIGN_LEFT);
    ebs_table_column(table, "event", EBS_ALIGN_LEFT);
    ebs_table_column(table, "count", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "cpu_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "spread_pct", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "sample_after", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "status", EBS_ALIGN_LEFT);
    ebs_table_column(table, "pass", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "output", EBS_ALIGN_LEFT);
    return table;
}

static void add_if_counted(ebs_table *table, const ebs_counted *counted, int64_t value)
{
    if (counted->pass)
        ebs_table_integer(table, value);
    else
        ebs_table_empty(table);
}

static void add_row(ebs_table *table, const char *activity, const ebs_counted *counted,
                    const char *status, const char *output)
{
    ebs_table_text(table, activity);
    ebs_table_text(table, counted->event);
    add_if_counted(table, counted, llround(counted->count));
    ebs_table_real(table, counted->pass ? counted->cpu_s : NAN, 6);
    ebs_table_real(table, counted->pass ? counted->spread_pct : NAN, 2);
    add_if_counted(table, counted, (int64_t)counted->sample_after);
    ebs_table_text(table, status);
    add_if_counted(table, counted, counted->pass);
    ebs_table_text(table, output);
}

/* Activities of one name from different folders become a.xml, a-2.xml and so on. */
static GPtrArray *name_outputs(const GPtrArray *files, const char *folder)
{
    GPtrArray *outputs = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < files->len; i++) {
        g_autofree char *stem = g_path_get_basename(files->pdata[i] ? files->pdata[i] : "activity");
        if (g_str_has_suffix(stem, SUFFIX))
            stem[strlen(stem) - strlen(SUFFIX)] = '\0';
        g_autofree char *start = g_build_filename(folder, stem, NULL);
        char *output = g_strconcat(start, SUFFIX, NULL);
        for (int n = 2; g_ptr_array_find_with_equal_func(outputs, output, g_str_equal, NULL); n++) {
            g_free(output);
            output = g_strdup_printf("%s-%d" SUFFIX, start, n);
        }
        g_ptr_array_add(outputs, output);
    }
    return outputs;
}

static bool is_input(const char *output, const GPtrArray *files)
{
    struct stat existing, input;
    if (stat(output, &existing) != 0)
        return false;
    for (guint i = 0; i < files->len; i++)
        if (files->pdata[i] && stat(files->pdata[i], &input) == 0 &&
            input.st_dev == existing.st_dev && input.st_ino == existing.st_ino)
            return true;
    if (!S_ISREG(existing.st_mode))
        return false;
    g_autoptr(GPtrArray) groups = NULL;
    g_autoptr(ebs_error) not_an_event_file = ebs_event_file_load(output, false, &groups);
    return !not_an_event_file;
}

/* Before anything runs, since the runs may take hours. */
static ebs_error *prepare_folder(const char *folder, const GPtrArray *files,
                                 const GPtrArray *outputs, int *located)
{
    *located = ebs_locate_or_make_folder(folder);
    if (*located < 0 || faccessat(*located, ".", W_OK, 0) != 0)
        return ebs_error_usage("cannot write to '%s': %s; name another folder with --output-dir",
                               folder, ebs_locate_strerror(errno));
    for (guint i = 0; i < outputs->len; i++)
        if (is_input(outputs->pdata[i], files))
            return ebs_error_usage("%s is an input, and inputs are never overwritten; name another "
                                   "folder with --output-dir",
                                   (const char *)outputs->pdata[i]);
    return NULL;
}

/* Nothing tells whether the user has edited an earlier copy, so any that differs is kept. */
static bool is_worth_keeping(int folder, const char *name, GBytes *bytes)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    size_t size = g_bytes_get_size(bytes);
    g_autofree char *earlier = g_malloc(size + 1);
    ebs_autoclose int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || read(fd, earlier, size + 1) != (ssize_t)size ||
           memcmp(earlier, g_bytes_get_data(bytes, NULL), size) != 0;
}

static ebs_error *write_back(const ebs_draft *draft, const char *folder, const char *output)
{
    g_autofree char *real_folder = realpath(folder, NULL);
    if (!real_folder)
        return ebs_error_errno(errno, "cannot write %s", output);
    g_autoptr(GBytes) bytes = NULL;
    EBS_TRY(ebs_draft_rewrite(draft, real_folder, &bytes));
    g_auto(ebs_new_file) file = EBS_NO_NEW_FILE;
    errno = ebs_new_file_open(&file, folder, EBS_FILE_SHARED);
    g_autoptr(FILE) out = errno ? NULL : fdopen(dup(file.fd), "w");
    if (!out)
        return ebs_error_errno(errno, "cannot write %s", output);
    fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), out);
    EBS_TRY(ebs_stream_check(out, output));
    g_autofree char *name = g_path_get_basename(output);
    bool keep = is_worth_keeping(file.folder, name, bytes);
    int errnum =
        ebs_new_file_publish(&file, name, keep ? EBS_IF_TAKEN_KEEP_OLD : EBS_IF_TAKEN_REPLACE);
    if (errnum)
        return ebs_error_errno(errnum, "cannot write %s", output);
    if (keep)
        ebs_say("notice: the earlier %s is kept as %s" EBS_OLD_SUFFIX, output, output);
    return NULL;
}

static ebs_error *calibrate(batch *work, const char *file, const char *name, const char *output)
{
    g_auto(ebs_draft) draft = {0};
    EBS_TRY(ebs_draft_load(&draft, work->options, file, work->command));
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(GArray) results = NULL;
    ebs_error *error = ebs_count_and_fix(&work->runs, &draft, work->repeat, &results, notices);
    for (guint i = 0; i < notices->len; i++)
        ebs_say("notice: %s: %s", name, (const char *)notices->pdata[i]);
    EBS_TRY(error);
    EBS_TRY(write_back(&draft, work->held_folder, output));
    EBS_EACH(ebs_counted, counted, results)
        add_row(work->table, name, counted, status_names[counted->status], output);
    return NULL;
}

/* Returns the exit status that this activity calls for. */
static int calibrate_or_explain(batch *work, const char *file, const char *output)
{
    const char *name = file ? file : "activity";
    if (work->runs.interrupted) {
        add_row(work->table, name, &(ebs_counted){0}, "interrupted", NULL);
        return EBS_EXIT_FAILURE;
    }
    ebs_error *error = calibrate(work, file, name, output);
    if (!error)
        return 0;
    const char *status = error->kind == EBS_ERROR_USAGE ? "invalid" : "failed";
    add_row(work->table, name, &(ebs_counted){0}, work->runs.interrupted ? "interrupted" : status,
            NULL);
    if (!file)
        return ebs_command_finish(error);
    ebs_command_finish(error->position ? error : ebs_error_prefix(error, "%s: ", file));
    return EBS_EXIT_FAILURE;
}

static void say(const char *text)
{
    ebs_say("%s", text);
}

static ebs_error *run_batch(batch *work, const GPtrArray *files, ebs_format format, int *status)
{
    g_autoptr(GPtrArray) outputs = name_outputs(files, work->folder);
    ebs_autoclose int located = -1;
    EBS_TRY(prepare_folder(work->folder, files, outputs, &located));
    g_autofree char *held_folder = ebs_descriptor_path(located);
    work->held_folder = held_folder;
    g_autoptr(ebs_signals) signals = NULL;
    EBS_TRY(ebs_signals_new(&signals));
    /* Standard output is for the rows alone. */
    work->runs = (ebs_batch_runs){.signals = signals, .output_fd = STDERR_FILENO, .say = say};
    g_autoptr(ebs_table) table = start_table(format);
    work->table = table;
    for (guint i = 0; i < files->len; i++) {
        int own = calibrate_or_explain(work, files->pdata[i], outputs->pdata[i]);
        *status = MAX(*status, own);
    }
    return NULL;
}

static ebs_error *calibrate_all(GOptionContext *context, char **argv, int *status)
{
    g_autofree char *repeat_text = NULL;
    g_autofree char *folder = NULL;
    ebs_format format = EBS_FORMAT_TABLE;
    const GOptionEntry entries[] = {
        {"repeat", 0, 0, G_OPTION_ARG_FILENAME, &repeat_text,
         "Count each event in this many runs (default: 1)", "N"},
        {"output-dir", 0, 0, G_OPTION_ARG_FILENAME, &folder,
         "Write the activities into this folder (default: " DEFAULT_FOLDER ")", "DIR"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    ebs_format_add_option(context, &format);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_auto(ebs_arguments) arguments = {0};
    EBS_TRY(ebs_command_parse_with_application(context, argv, &arguments));
    if (!argv[1])
        return ebs_error_usage("there is nothing to calibrate; name an activity, or a command "
                               "after --");
    EBS_TRY(ebs_activity_options_check(options));
    uint64_t repeat = 1;
    if (repeat_text)
        EBS_TRY(ebs_error_prefix(ebs_parse_count(repeat_text, 1, EBS_MOST_REPEATS, &repeat),
                                 "--repeat: "));
    g_autoptr(GPtrArray) files = ebs_activity_options_files(options, arguments.operands);
    if (!files->pdata[0] && !arguments.application &&
        g_str_equal(argv[g_strv_length(argv) - 1], "--"))
        ebs_say("notice: no command follows '--', so ebs counts what is running already");
    batch work = {options, arguments.application, repeat,
                  .folder = folder ? folder : DEFAULT_FOLDER};
    return run_batch(&work, files, format, status);
}

static int calibrate_main(GOptionContext *context, char **argv)
{
    int status = 0;
    ebs_error *error = calibrate_all(context, argv, &status);
    return error ? ebs_command_finish(error) : status;
}

const ebs_command ebs_calibrate_command = {
    .name = "calibrate",
    .operands = "[ACTIVITY.xml...] [-- COMMAND ARG...]",
    .summary = "count events, and write activities with fixed sample-after values",
    .examples = "ebs calibrate a.xml b.xml --repeat 3 --output-dir fixed\n"
                "ebs calibrate memory --rate 500 -- ./app\n"
                "ebs run --config calibrated/memory.xml\n",
    .main = calibrate_main,
};
