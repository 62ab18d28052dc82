#include "cli/launching.h"

#include "cli/command.h"

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NO_COMMAND = 127
};

ebs_error *ebs_launching_parse(GOptionContext *context, const ebs_activity_options *options,
                               char **argv, ebs_activity **activity)
{
    g_auto(ebs_arguments) arguments = {0};
    g_option_context_set_strict_posix(context, TRUE);
    EBS_TRY(ebs_command_parse_with_application(context, argv, &arguments));
    const char *stray = arguments.operands[0];
    if (stray && g_str_has_suffix(stray, ".xml"))
        return ebs_error_usage("unexpected '%s'; did you mean --config %s?", stray, stray);
    if (stray && arguments.application)
        return ebs_error_usage("unexpected '%s'; options go before '--', and the command after it",
                               stray);
    return ebs_activity_load(options, NULL, stray ? arguments.operands : arguments.application,
                             activity);
}

ebs_ending ebs_launching_fail(ebs_error *error)
{
    static const int statuses[] = {
        [EBS_ERROR_FAILED] = EBS_EXIT_RUN_FAILED,
        [EBS_ERROR_USAGE] = EBS_EXIT_USAGE,
        [EBS_ERROR_CANNOT_EXECUTE] = EXIT_CANNOT_EXECUTE,
        [EBS_ERROR_NO_COMMAND] = EXIT_NO_COMMAND,
    };
    int status = statuses[error->kind];
    ebs_command_finish(error);
    return (ebs_ending){status, 0};
}

ebs_ending ebs_launching_wait(const ebs_activity *activity, ebs_loop *loop)
{
    pid_t running = ebs_loop_running_application(loop);
    if (running && activity->detach) {
        ebs_say("the activity has ended; process %d runs on", running);
    } else if (running) {
        ebs_say("the activity has ended; waiting for process %d to exit (--terminate would end it, "
                "and --detach would not wait)",
                running);
        ebs_loop_wait(loop);
    }
    const ebs_application *application = ebs_loop_application(loop);
    return application ? (ebs_ending){ebs_application_status(application),
                                      ebs_application_fatal_signal(application)}
                       : (ebs_ending){0};
}

int ebs_launching_end(ebs_ending ending)
{
    if (ending.signal)
        ebs_signals_die_of(ending.signal);
    return ending.status;
}
