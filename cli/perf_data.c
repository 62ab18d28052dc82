#include "cli/perf_data.h"

#include <signal.h>
#include <sys/resource.h>

#include "analysis/select/result_files.h"
#include "base/cleanup.h"
#include "base/new_file.h"
#include "base/strangers.h"
#include "cli/command.h"
#include "engine/perfdata/import.h"
#include "result/reader.h"
#include "result/stand_ins.h"

static void do_nothing(int signal G_GNUC_UNUSED)
{
}

ebs_error *ebs_import_perf_data(const char *path, const char *const *symbol_paths, int fd)
{
    /* Every binary that is mapped at one time is held open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* In `perf record -o - | ebs import -`, the first Ctrl-C is meant for perf alone. */
    struct sigaction usual;
    sigaction(SIGINT, NULL, &usual);
    if (g_str_equal(path, "-") && usual.sa_handler == SIG_DFL)
        sigaction(
            SIGINT,
            &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART},
            NULL);
    ebs_error *error = ebs_perf_import(path, symbol_paths, fd);
    sigaction(SIGINT, &usual, NULL);
    return error;
}

ebs_error *ebs_say_import_notices(const char *path)
{
    g_autoptr(ebs_result) result = NULL;
    EBS_TRY(ebs_result_open(path, &result));
    ebs_say_notices(result->notices);
    return NULL;
}

void ebs_default_to_perf_data(GStrv *paths)
{
    g_autofree char *newest = NULL;
    g_autoptr(ebs_error) no_result =
        ebs_is_perf_data("perf.data") ? ebs_newest_result(&newest) : NULL;
    if (no_result) {
        g_strfreev(*paths);
        *paths = g_strdupv((char *[]){"perf.data", NULL});
    }
}

static ebs_error *import_as_stand_in(const char *path, const char *const *symbol_paths)
{
    ebs_autoclose int earlier = ebs_stand_in_open(path);
    if (earlier >= 0)
        return NULL;
    g_auto(ebs_new_file) file = EBS_NO_NEW_FILE;
    int errnum = ebs_new_file_open(&file, g_get_tmp_dir(), 0);
    if (errnum)
        return ebs_error_failed("cannot import %s into %s: %s; set TMPDIR to another folder", path,
                                g_get_tmp_dir(), ebs_locate_strerror(errnum));
    EBS_TRY(ebs_import_perf_data(path, symbol_paths, file.fd));
    ebs_stand_in_add(path, ebs_steal_fd(&file.fd));
    return ebs_say_import_notices(path);
}

ebs_error *ebs_import_perf_data_among(const char *const *paths, const char *const *symbol_paths)
{
    for (; paths && *paths; paths++)
        if (g_str_equal(*paths, "-") || ebs_is_perf_data(*paths))
            EBS_TRY(import_as_stand_in(*paths, symbol_paths));
    return NULL;
}
