#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/table.h"
#include "pmu/checkup.h"

static const char *const status_names[] = {
    [EBS_CHECK_OK] = "ok",
    [EBS_CHECK_LIMITED] = "limited",
    [EBS_CHECK_BLOCKED] = "blocked",
    [EBS_CHECK_UNKNOWN] = "unknown",
};

static void print_findings(const GArray *checks, ebs_format format)
{
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    ebs_table_column(table, "check", EBS_ALIGN_LEFT);
    ebs_table_column(table, "status", EBS_ALIGN_LEFT);
    ebs_table_column(table, "finding", EBS_ALIGN_LEFT);
    if (format != EBS_FORMAT_TABLE)
        ebs_table_column(table, "remedy", EBS_ALIGN_LEFT);
    EBS_EACH(const ebs_check, check, checks) {
        ebs_table_text(table, check->name);
        ebs_table_text(table, status_names[check->status]);
        ebs_table_text(table, check->finding);
        if (format != EBS_FORMAT_TABLE)
            ebs_table_text(table, check->remedy);
    }
}

/* Remedies are too long for a column, and their commands should be easy to copy. */
static void print_remedies(const GArray *checks)
{
    const char *heading = "\nRemedies:\n";
    EBS_EACH(const ebs_check, check, checks) {
        if (!check->remedy)
            continue;
        printf("%s  %s: %s\n", heading, check->name, check->remedy);
        heading = "";
    }
}

static int doctor_main(GOptionContext *context, char **argv)
{
    ebs_format format = EBS_FORMAT_TABLE;
    ebs_format_add_option(context, &format);
    g_auto(GStrv) operands = NULL;
    ebs_error *error = ebs_command_parse(context, argv, &operands);
    if (!error && operands[0])
        error = ebs_error_usage("doctor takes no operands");
    if (error)
        return ebs_command_finish(error);

    g_autoptr(GArray) checks = ebs_checkup();
    print_findings(checks, format);
    if (format == EBS_FORMAT_TABLE)
        print_remedies(checks);
    for (guint i = 0; i < checks->len; i++)
        if (g_array_index(checks, ebs_check, i).status == EBS_CHECK_BLOCKED)
            return EBS_EXIT_FAILURE;
    return 0;
}

const ebs_command ebs_doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "say what can and cannot be sampled here, and how to close each gap",
    .examples = "ebs doctor\n"
                "ebs doctor --format json",
    .main = doctor_main,
};
