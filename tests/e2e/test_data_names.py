"""The names of data. The first touch of a page is a fault, whose sample has the very address."""

import json
import re

import pytest
from harness import finish
from profiles import build, needs, shell

TOUCH = """#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#define PAGES (2 * 65536)
/* Prints where it writes, and what that should be called. */
#define TOUCH(place, ...) ({ volatile char *at = (char *)(place); *at = 1; \\
    printf("%lu ", (uintptr_t)at); printf(__VA_ARGS__); puts(""); fflush(stdout); })
"""
VARIABLES = """
static struct {
    char before[PAGES];
    long hits;
    struct { char gap[PAGES]; int key; } slots[3];
    char between[PAGES];
    pthread_mutex_t lock;
    char after[PAGES];
    struct { int inner; };
} counters;
long grid[40][PAGES / 8];
int main(void) {
    static int local[PAGES];
    TOUCH((char *)&counters.hits + 4, "counters.hits|counters.hits+4");
    TOUCH(&counters.slots[1].key, "counters.slots[].key|counters.slots[1].key");
    TOUCH(&counters.lock, "counters.lock|counters.lock");
    TOUCH(&counters.inner, "counters.inner|counters.inner");
    TOUCH(&grid[7][5], "grid|grid[7][5]");
    TOUCH(&local[50000], "local.0|local.0[50000]");
    return 0;
}
"""
CLASSES = """#include <array>
#include <atomic>
namespace stats {
struct Base { char gap[PAGES]; std::atomic<long> hits; };
struct Cell : Base { char rest[PAGES]; };
std::array<Cell, 4> cells;
}
int main() { TOUCH(&stats::cells[2].hits, "stats::cells[].hits|stats::cells[2].hits"); }
"""
MAPPINGS = """#include <dlfcn.h>
#include <sys/wait.h>
static DISTINCT void *on_stack(void *unused) {
    char room[4 * PAGES];
    TOUCH(room + PAGES, "[stack of %d.1]", gettid());
    return unused;
}
static void *in_thread(void *unused) {
    TOUCH((char *)malloc(8 * PAGES) + 4 * PAGES, "[heap]");
    return on_stack(unused);
}
int main(void) {
    on_stack(NULL);
    TOUCH((char *)sbrk(2 * PAGES) + PAGES, "[heap]");
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    int fd = open("index.db", O_RDWR | O_CREAT, 0600);
    ftruncate(fd, 4 * PAGES);
    char *file = mmap(NULL, PAGES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGES);
    TOUCH(file + 16, "index.db|index.db+0x20010");
    mmap(file, PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    TOUCH(file + 32, "[heap]");
    char *shared = mmap(NULL, PAGES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *table = dlsym(dlopen("./library.so", RTLD_NOW), "table");
    if (fork() == 0) {
        TOUCH(shared, "[shared memory]");
        TOUCH(table + PAGES, "table|table+%d", PAGES);
    }
    wait(NULL);
    return 0;
}
"""


def read_truth(output):
    return {int(line.split()[0]): line.split(" ", 1)[1].split("|") for line in output.splitlines()}


def record_faults(ebs):
    options = ["--events", "page-faults", "--sample-after", 1, "--addresses", "--stacks", "fp"]
    return read_truth(ebs("run", "-o", "r.ebs", *options, "--", "./program").stdout)


def assert_names(ebs, truth, *symbol_paths):
    lines = finish(ebs.spawn(ebs.tool("list_data"), "r.ebs", *symbol_paths)).stdout.splitlines()
    names = {address: found for address, *found in map(json.loads, lines)}
    assert truth and {at: names[at][: len(truth[at])] for at in truth} == truth
    assert sum(found[0] == "[unknown]" for found in names.values()) <= len(names) / 50


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -no-pie", "-g -gsplit-dwarf"])
def test_variables_have_members_and_elements(any_ebs, flags):
    build(any_ebs.folder, "program", TOUCH + VARIABLES, flags)
    assert_names(any_ebs, record_faults(any_ebs))


@needs("g++")
def test_members_of_classes(ebs):
    build(ebs.folder, "program", TOUCH + CLASSES, "-g", compiler="g++", suffix=".cc")
    assert_names(ebs, record_faults(ebs))


def test_variables_of_a_stripped_program_come_from_its_debug_file(ebs):
    build(ebs.folder, "program", TOUCH + VARIABLES, "-g")
    shell(ebs.folder, "mkdir kept && cp program kept && strip program")
    truth = record_faults(ebs)
    assert_names(ebs, {address: ["program"] for address in truth})
    assert_names(ebs, truth, "kept")


def test_variables_outlive_the_program(ebs):
    program = build(ebs.folder, "program", TOUCH + VARIABLES, "-g")
    truth = record_faults(ebs)
    program.unlink()
    assert_names(
        ebs, {address: [re.sub(r"\.[a-z].*", "", names[0])] for address, names in truth.items()}
    )


def test_stacks_the_heap_and_files(any_ebs):
    build(any_ebs.folder, "library.so", "char table[1 << 20];", "-shared")
    build(any_ebs.folder, "program", TOUCH + MAPPINGS, "-w")
    assert_names(any_ebs, record_faults(any_ebs))


@needs("perf")
def test_data_in_perfs_recording(ebs):
    build(ebs.folder, "library.so", "char table[1 << 20];", "-shared")
    build(ebs.folder, "program", TOUCH + MAPPINGS, "-w")
    options = ["-N", "--no-bpf-event", "-e", "page-faults:u", "-c", 1, "-d", "--user-regs=sp"]
    output = finish(ebs.spawn("perf", "record", "-o", "perf.data", *options, "./program")).stdout
    ebs("import", "perf.data", "-o", "r.ebs")
    assert_names(ebs, read_truth(output))
