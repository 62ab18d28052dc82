#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/table.h"
#include "engine/selftest/self_test.h"
#include "pmu/checkup.h"
#include "pmu/cpu.h"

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

/* CSV and JSON name the machine in every row, so that any part of a report tells where it is from.
 */
static void print_self_tests(const GArray *tests, ebs_format format)
{
    static const char *const statuses[] = {[EBS_SELF_TEST_PASS] = "pass",
                                           [EBS_SELF_TEST_FAIL] = "FAIL",
                                           [EBS_SELF_TEST_UNAVAILABLE] = "unavailable"};
    static const char *const columns[] = {"test", "pmu", "status", "expected", "found"};
    static const char *const about_machine[] = {"cpu_id", "kernel", "ebs_version"};
    g_autofree char *kernel = ebs_system_text("/proc/sys/kernel/osrelease");
    g_autofree char *cpu = ebs_cpu_id(NULL);
    const char *machine[] = {cpu, kernel ? kernel : "", EBS_VERSION};
    size_t extra = format == EBS_FORMAT_TABLE ? 0 : G_N_ELEMENTS(machine);
    if (!extra)
        ebs_print_line(stdout, "ebs %s on %s, Linux %s", machine[2], machine[0], machine[1]);
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        ebs_table_column(table, columns[i], EBS_ALIGN_LEFT);
    for (size_t i = 0; i < extra; i++)
        ebs_table_column(table, about_machine[i], EBS_ALIGN_LEFT);
    EBS_EACH(const ebs_self_test, test, tests) {
        const char *cells[] = {test->name, test->pmu, statuses[test->status], test->expected,
                               test->found};
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
            ebs_table_text(table, cells[i]);
        for (size_t i = 0; i < extra; i++)
            ebs_table_text(table, machine[i]);
    }
}

static ebs_error *self_test(ebs_format format)
{
    g_autoptr(GArray) tests = NULL;
    EBS_TRY(ebs_run_self_tests(&tests));
    print_self_tests(tests, format);
    unsigned failed = 0;
    EBS_EACH(const ebs_self_test, test, tests)
        failed += test->status == EBS_SELF_TEST_FAIL;
    fflush(stdout);
    if (failed)
        return ebs_error_failed("%u of the tests failed, so distrust those figures here; please "
                                "send this report to ebs's maintainers",
                                failed);
    if (format == EBS_FORMAT_TABLE)
        puts("\nNo test failed. This report names no host or user; sent to ebs's maintainers, it "
             "shows what works on this processor.");
    return NULL;
}

static int doctor_main(GOptionContext *context, char **argv)
{
    ebs_format format = EBS_FORMAT_TABLE;
    ebs_format_add_option(context, &format);
    gboolean tests_pmu = FALSE;
    const GOptionEntry entries[] = {
        {"self-test", 0, 0, G_OPTION_ARG_NONE, &tests_pmu,
         "Run short workloads with known answers on this machine's PMU", NULL},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) operands = NULL;
    ebs_error *error = ebs_command_parse(context, argv, &operands);
    if (!error && operands[0])
        error = ebs_error_usage("doctor takes no operands");
    if (error || tests_pmu)
        return ebs_command_finish(error ? error : self_test(format));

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
                "ebs doctor --self-test\n"
                "ebs doctor --format json",
    .main = doctor_main,
};
