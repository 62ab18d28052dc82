/* Runs the unit tests; CK_RUN_SUITE=name picks one suite. */
#include <stdio.h>
#include <sys/mman.h>

#include "tests/unit/suite.h"

enum {
    TIMEOUT_S = 120
};

static SRunner *runner;
static int *skipped; /* shared, since each test is a process of its own */

void note_skip(const char *reason)
{
    fprintf(stderr, "skipped %s: %s\n", tcase_name(), reason);
    ++*skipped;
}

void register_suite(const char *name, const TTest *const *tests)
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TIMEOUT_S);
    for (; *tests; tests++)
        tcase_add_test(cases, *tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

int main(void)
{
    skipped =
        mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skipped == MAP_FAILED) {
        perror("mmap");
        return 1;
    }
    srunner_run_all(runner, CK_ENV);
    if (*skipped)
        printf("Skipped: %d of those checks\n", *skipped);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
