"""Code that is deleted, moved or generated while a program runs."""

import os
import platform
import resource
import shutil

import pytest
from profiles import assert_whole, build, count, needs, read_stacks, record, share, shell, through

LIBRARY = """
DISTINCT void leaf(void) { SPIN(100000); }
static DISTINCT void hidden(double end) { while (thread_cpu_seconds() < end) leaf(); }
DISTINCT void enter(double seconds) { hidden(thread_cpu_seconds() + seconds); }
"""
LOADER = """#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
typedef void (*entry)(double);
DISTINCT int main(int argc, char **argv) {
    static char copy[4096];
    if (!strcmp(argv[1], "open"))
        open("library.so", O_RDONLY);
    void *library = dlopen("./library.so", RTLD_NOW);
    entry enter = dlsym(library, "enter");
    char *page = (char *)((uintptr_t)enter & -4096);
    if (!strcmp(argv[1], "move") || !strcmp(argv[1], "unload")) {
        memcpy(copy, page, 4096);
        if (!strcmp(argv[1], "unload")) {
            dlclose(library);
            enter = (entry)page;
            memcpy(copy, "\\xb9\\0\\0\\0\\x10\\xff\\xc9\\x75\\xfc\\xc3", 10);
        }
        mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(page, copy, 4096);
        mprotect(page, 4096, PROT_READ | PROT_EXEC);
    } else {
        unlink("library.so");
    }
    puts("ready");
    fflush(stdout);
    enter(atof(argv[2]));
    sleep_seconds(0.2);
    return 0;
}
"""
MANY_LIBRARIES = """#include <dlfcn.h>
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void (*enter)(double) = dlsym(dlopen(argv[i], RTLD_NOW), "enter");
        if (i == argc - 1 || getenv("ALL"))
            enter(getenv("ALL") ? 0.003 : 0.1);
    }
    return 0;
}
"""
JIT = r"""#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
static char *area;
static char *emit(int slot) {
    return memcpy(area + 64 * slot, "\x55\x48\x89\xe5\xb9\0\0\1\0\xff\xc9\x75\xfc\x5d\xc3", 15);
}
static DISTINCT void run(char *code) {
    for (double end = thread_cpu_seconds() + 0.1; thread_cpu_seconds() < end;)
        ((void (*)(void))code)();
}
static FILE *open_map(void) {
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    printf("{\"%s\": \"map\"}\n", path);
    fflush(stdout);
    return fopen(path, "a");
}
static void name(char *code, const char *text) {
    FILE *map = open_map();
    fprintf(map, "%p 40 %s\n", code, text);
    fclose(map);
}
static __attribute__((constructor)) void start(void) {
    area = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
"""
FORKING = """int main(void) {
    name(emit(0), "before_fork");
    int child = !fork();
    name(emit(1), child ? "in_child" : "never_called");
    if (child) { run(area); run(area + 64); } else wait(NULL);
    return 0;
}
"""
CROWDED = """int main(void) {
    name(emit(0), "forgotten");
    FILE *map = open_map();
    for (long i = 0; i < 1100000; i++) fprintf(map, "%lx 1 f\\n", 4096 + i);
    fclose(map);
    run(area);
    return 0;
}
"""
DUMPING = r"""
#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)
int main(void) {
    FILE *dump = fopen("jit-1.dump", "w+");
    uint64_t first = (uintptr_t)emit(0), moved = (uintptr_t)emit(1);
    PUT(uint32_t, 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0);
    fflush(dump);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    PUT(uint32_t, 2, 32 + 16 + 8 + 16 + 2); PUT(uint64_t, 0, first, 2);
    PUT(uint64_t, first, 10); fwrite("/s/a.js", 8, 1, dump);
    PUT(uint64_t, first + 9, 12); fwrite("\xff", 2, 1, dump);
    PUT(uint32_t, 0, 56 + 5); PUT(uint64_t, 0, 0, first, first, 15, 1); fwrite("loop", 5, 1, dump);
    PUT(uint32_t, 1, 64); PUT(uint64_t, 0, 0, moved, first, moved, 15, 1);
    fflush(dump);
    run((char *)first);
    run((char *)moved);
    return 0;
}
"""
JAVASCRIPT = """function busyLoop(n) {
  let s = 0;
  while (n--) s = (s * 31 + n) % 1000003;
  return s;
}
while (process.cpuUsage().user < 5e5) busyLoop(1e5);
"""

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def build_loader(folder, linker="bfd"):
    build(folder, "library.so", LIBRARY, f"-g -shared -fPIC -fuse-ld={linker}")
    return build(folder, "loader", LOADER)


def record_jit(ebs, main):
    stacks, maps = record(ebs, build(ebs.folder, "program", JIT + main))
    for path in maps:
        os.unlink(path)
    return stacks


@needs("ld.lld")
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_library_that_is_deleted_once_loaded(any_ebs, linker):
    loader = build_loader(any_ebs.folder, linker)
    shutil.copy(any_ebs.folder / "library.so", any_ebs.folder / "kept.so")
    with any_ebs.spawn(loader, "delete", 60) as program:
        try:
            program.stdout.readline()
            any_ebs("run", "-o", "r.ebs", "--pid", program.pid, "--max-samples", 100)
        finally:
            program.kill()
    assert_whole(through(read_stacks(any_ebs), "leaf"), "main", "enter")
    assert any_ebs.shares("r.ebs", "--symbol-path", ".", column="total_pct")["hidden"] > 90


def test_a_deleted_library_that_is_still_open_has_all_its_names(user_ebs):
    stacks, _ = record(user_ebs, build_loader(user_ebs.folder), "open", 0.3)
    assert_whole(through(stacks, "leaf"), "main", "enter", "hidden", "leaf")


def test_code_that_is_moved_to_other_pages(any_ebs):
    stacks, _ = record(any_ebs, build_loader(any_ebs.folder), "move", 0.2)
    assert_whole(through(stacks, "leaf"), "main", "enter", "hidden", "leaf")


def test_attaching_after_code_was_moved(any_ebs):
    with any_ebs.spawn(build_loader(any_ebs.folder), "move", 60) as program:
        try:
            program.stdout.readline()
            any_ebs("run", "-o", "r.ebs", "--pid", program.pid, "--max-samples", 100)
        finally:
            program.kill()
    assert_whole(through(read_stacks(any_ebs), "leaf"), "main", "enter", "hidden", "leaf")


@x86_only
def test_new_code_where_a_library_was_does_not_take_its_names(ebs):
    stacks, _ = record(ebs, build_loader(ebs.folder), "unload", 0)
    assert share(stacks, lambda stack: stack.frames[-1].module == "[jit]") > 0.8


def record_many_libraries(ebs, **settings):
    build(ebs.folder, "0.so", LIBRARY, "-shared -fPIC -Wl,-Bsymbolic")
    limit = 100 + 20 * os.cpu_count()
    shell(ebs.folder, f"for i in $(seq {limit + 50}); do cp 0.so $i.so; done")
    return record(
        ebs,
        build(ebs.folder, "program", MANY_LIBRARIES),
        *(f"./{i}.so" for i in range(limit + 51)),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        **settings,
    )[0]


def test_more_libraries_than_descriptors(ebs):
    assert_whole(through(record_many_libraries(ebs), "leaf"), "main", "enter", "hidden", "leaf")


def test_running_out_of_descriptors_is_said(ebs):
    record_many_libraries(ebs, env={"ALL": "1"})
    notices = ebs.info("r.ebs")["notices"]
    assert sum("ran out of file descriptors" in notice for notice in notices) == 1
    assert not any("unreadable" in notice for notice in notices)


@x86_only
def test_a_forked_child_names_its_own_code(any_ebs):
    stacks = record_jit(any_ebs, FORKING)
    for name in ("before_fork", "in_child"):
        assert_whole(through(stacks, name), "main", "run", name)
    assert not any("never_called" in stack.names for stack in stacks)


@x86_only
def test_a_maps_limit_is_said(ebs):
    record_jit(ebs, CROWDED)
    assert any("1,048,576 entries" in notice for notice in ebs.info("r.ebs")["notices"])


@x86_only
def test_a_jitdump_gives_names_and_lines_of_code_that_moves(any_ebs):
    stacks = record_jit(any_ebs, DUMPING)
    assert count(through(stacks, "loop")) > 0.8 * count(stacks)
    assert any_ebs.shares("r.ebs", "--by", "line", key="line")["/s/a.js:12"] > 80


@needs("node")
def test_the_jitdump_of_node(ebs):
    (ebs.folder / "a.js").write_text(JAVASCRIPT)
    record(ebs, "node", "--perf-prof", "--no-turbo-inlining", "a.js")
    rows = [row for row in ebs.json("report", "r.ebs", "--by", "line") if row["module"] == "[jit]"]
    assert "busyLoop" in rows[0]["function"] and rows[0]["line"].endswith("/a.js:3")
