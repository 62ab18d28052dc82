"""Names, lines and callers, in each form in which programs are shipped."""

import platform
import subprocess

import pytest
from profiles import assert_whole, build, count, needs, record, share, shell, through

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

CHAIN = """INLINED void inner(void) { SPIN(100000); }
static DISTINCT void leaf(void) { inner(); }
static DISTINCT void middle(void) { while (thread_cpu_seconds() < 0.15) leaf(); }
DISTINCT int main(void) { middle(); return 0; }
"""
GO = """package main
var sum uint64
func inner(i uint64) { sum += i * i / (i | 1) }
//go:noinline
func leaf() { for i := uint64(0); i < 100000; i++ { inner(i) } }
//go:noinline
func middle() { for i := 0; i < 600; i++ { leaf() } }
func main() { middle() }
"""
UNSIZED = r"""
void count_down(long), hidden_loop(long);
__asm__(".text\n.globl count_down\n.type count_down, @function\n"
        "count_down: nop\n again: dec %rdi\n jnz again\n ret\n"
        "hidden_loop: dec %rdi\n jnz hidden_loop\n ret\n");
DISTINCT int main(void) {
    while (thread_cpu_seconds() < 0.2) { count_down(1000000); hidden_loop(1000000); }
    return 0;
}
"""
IN_LIBC = """#include <pthread.h>
#include <string.h>
static char text[1 << 16], copy[1 << 16];
static int compare(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
DISTINCT void *work(void *unused) {
    for (int i = 0; thread_cpu_seconds() < 0.2; i++) {
        memcpy(copy, text, sizeof text - i % 2);
        for (int j = 0; j < 4; j++) snprintf(text, 200, "%d %20s", i + j, "x");
        qsort(copy, 20, 1, compare);
    }
    return unused;
}
DISTINCT int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    return pthread_join(thread, NULL);
}
"""
IN_SIGNAL = """#include <signal.h>
static DISTINCT void leaf(void) { SPIN(100000); }
static DISTINCT void handler(int number) { while (thread_cpu_seconds() < 0.15) leaf(); }
DISTINCT int main(void) { signal(SIGUSR1, handler); raise(SIGUSR1); return 0; }
"""
LAMBDAS = """namespace solver { DISTINCT void solve(int) {
    auto first = []() __attribute__((always_inline)) { BURN(0.05); };
    auto second = []() __attribute__((always_inline)) { BURN(0.05); };
    first(); second(); } }
namespace { DISTINCT void local() {
    []() __attribute__((always_inline)) { BURN(0.05); }(); } }
int main() { solver::solve(1); local(); }
"""
LONG_NAME = """#include <utility>
template <int N> struct quantity {};
template <class... T> struct list {};
template <class T> DISTINCT void evaluate(T *) { BURN(0.05); }
template <int... I> void go(std::integer_sequence<int, I...>) {
    evaluate((list<quantity<I>...> *)0);
}
int main() {
    go(std::make_integer_sequence<int, 600>());
    go(std::make_integer_sequence<int, 3000>());
    go(std::make_integer_sequence<int, 3001>());
}
"""
NAMED = """DISTINCT void work(void) __asm__("{}");
void work(void) {{ BURN(0.05); }}
int main(void) {{ work(); return 0; }}
"""


def hottest_line(ebs):
    row = ebs.json("report", "r.ebs", "--by", "line")[0]
    return row["function"], row["line"].rsplit("/", 1)[1]


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-cache")


@needs("go")
@pytest.mark.parametrize("mode", ["exe", pytest.param("pie", marks=pytest.mark.slow)])
def test_stripped_go(ebs, go_cache, mode):
    (ebs.folder / "main.go").write_text(GO)
    command = f"go build -buildmode={mode} -ldflags='-s -w' -o main main.go"
    shell(ebs.folder, f"GOCACHE={go_cache} GOPROXY=off GOFLAGS= {command}")
    stacks, _ = record(ebs, "./main")
    assert_whole(through(stacks, "main.leaf"), "main.main", "main.middle", "main.leaf")
    assert hottest_line(ebs) == ("main.inner", "main.go:3")
    rows = ebs.json("report", "r.ebs", "--by", "line")
    totals = {(row["function"], row["line_number"]): row["total_pct"] for row in rows}
    assert totals["main.leaf", 5] > 80 and totals["main.middle", 7] > 80


@needs("xz")
def test_symbols_in_gnu_debugdata(ebs):
    build(ebs.folder, "program", CHAIN, "-g")
    shell(
        ebs.folder,
        "objcopy --only-keep-debug program full && objcopy -S -K main -K middle -K leaf full mini"
        " && xz mini && strip program && objcopy --add-section .gnu_debugdata=mini.xz program",
    )
    assert_whole(through(record(ebs, "./program")[0], "leaf"), "main", "middle", "leaf")
    assert ebs.json("annotate", "r.ebs", "--function", "leaf")[0]["offset"] == 0


@pytest.mark.parametrize("method", ["zstd", "zlib", "zlib-gnu"])
def test_compressed_debug_sections(ebs, method):
    build(ebs.folder, "program", CHAIN, f"-g -Wl,--compress-debug-sections={method}")
    record(ebs, "./program")
    assert hottest_line(ebs) == ("inner", "program.c:1")


def test_a_program_without_section_headers(ebs):
    program = build(ebs.folder, "program", CHAIN.replace("static DIS", "DIS"), "-rdynamic")
    with program.open("r+b") as file:
        for offset, size in ((40, 8), (60, 4)):  # e_shoff; e_shnum and e_shstrndx
            file.seek(offset)
            file.write(bytes(size))
    assert_whole(through(record(ebs, program)[0], "leaf"), "main", "middle", "leaf")


@x86_only
def test_symbols_without_a_size(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", UNSIZED, "-rdynamic"))
    for name in ("count_down", "hidden_loop"):
        assert_whole(through(stacks, name), "main", name)
    shell(ebs.folder, "strip program")
    stacks, _ = record(ebs, "./program")
    assert 0.25 < share(stacks, lambda stack: stack.names[-1] == "count_down") < 0.75


def test_a_caller_is_read_from_code_that_has_no_rules(ebs):
    stacks, _ = record(ebs, ebs.workload("stacks"), "plain_code")
    assert_whole(through(stacks, "leaf"), "main", "plain_code", "by_code", "leaf")


@x86_only
@needs("musl-gcc")
@pytest.mark.parametrize("flags", ["", "-static"])
def test_musl(ebs, flags):
    build(ebs.folder, "program", IN_LIBC, f"-fno-builtin {flags}", compiler="musl-gcc")
    stacks, _ = record(ebs, "./program")
    assert share(stacks, lambda stack: stack.whole and "work" in stack.names) >= 0.95, stacks
    assert_whole(through(stacks, "vsnprintf", at_least=5), "work", "snprintf", "vsnprintf")
    assert count([stack for stack in stacks if stack.has("work", "memcpy")]) >= 20


def has_32_bit_compiler():
    command = ["gcc", "-m32", "-print-file-name=crt1.o"]
    return b"lib32" in subprocess.run(command, capture_output=True).stdout


needs_32_bit = pytest.mark.skipif(not has_32_bit_compiler(), reason="needs gcc -m32")


@needs_32_bit
@pytest.mark.parametrize("flags", ["", "-static", "-fno-asynchronous-unwind-tables -no-pie"])
def test_a_32_bit_program(any_ebs, flags):
    stacks, _ = record(any_ebs, build(any_ebs.folder, "program", CHAIN, f"-m32 -g {flags}"))
    assert_whole(through(stacks, "leaf"), "main", "middle", "leaf")
    assert hottest_line(any_ebs) == ("inner", "program.c:1")


@needs("ld.lld")
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_dropped_function_has_no_lines(ebs, linker, version):
    dropped = "void never_called(volatile int *p) {\n" + "*p = 1;\n" * 3000 + "}\n"
    flags = f"-gdwarf-{version} -pie -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}"
    record(ebs, build(ebs.folder, "program", CHAIN + dropped, flags))
    rows = ebs.json("annotate", "r.ebs", "--function", "leaf")
    assert {row["line"] for row in rows} == {1, 2}


def test_static_functions_of_one_name_stay_apart(ebs):
    parts = {"first.c": 0.04, "a/util.c": 0.08, "b/util.c": 0.16}
    main = "DISTINCT void helper(void) { BURN(0.04); }\nint main(void) { helper(); return 0; }"
    for path, seconds in parts.items():
        (ebs.folder / path).parent.mkdir(exist_ok=True)
        (ebs.folder / path).write_text(
            f"static DISTINCT void helper(void) {{ BURN({seconds}); }}\n"
            "static __attribute__((constructor)) void start(void) { helper(); }"
        )
    record(ebs, build(ebs.folder, "program", main, " ".join(parts)))
    shares = ebs.shares("r.ebs", column="total_pct")
    assert shares["helper [util.c #2]"] > shares["helper [util.c #1]"] > shares["helper [first.c]"]
    assert shares["helper"] > 5


@needs("g++")
def test_an_inlined_lambda_keeps_its_scope(ebs):
    record(ebs, build(ebs.folder, "program", LAMBDAS, "-g", compiler="g++", suffix=".cc"))
    shares = ebs.shares("r.ebs")
    for scope, line in [("solver::solve(int)", 2), ("solver::solve(int)", 3)]:
        assert shares[f"{scope}::{{lambda at line {line}}}::operator()"] > 15
    assert shares["(anonymous namespace)::local::{lambda at line 6}::operator()"] > 15


@needs("g++")
def test_long_names_are_demangled(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", LONG_NAME, compiler="g++", suffix=".cc"))
    names = {name for stack in stacks for name in stack.names if "evaluate" in name}
    assert len(names) == 3
    assert all(name.startswith("void evaluate<list<quantity<0>, quantity<1>,") for name in names)
    assert any(name.endswith("quantity<599> >*)") for name in names)


@pytest.mark.parametrize(
    "symbol, runtime, name",
    [
        ("_D3app6solver4stepFiZv", "", "app.solver.step(int)"),
        ("_D3app__T4pickTiZQiFNaNbiZv", "", "app.pick!(int).pick(int)"),
        ("app__solver__step", "int __gnat_runtime;", "app.solver.step"),
        ("app__solver__step", "", "app__solver__step"),
    ],
)
def test_d_and_ada_names(ebs, symbol, runtime, name):
    stacks, _ = record(ebs, build(ebs.folder, "program", NAMED.format(symbol) + runtime))
    assert count(through(stacks, name)) >= 20


@needs_32_bit
def test_a_32_bit_program_in_its_library_and_threads(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", IN_LIBC, "-m32 -fno-builtin"))
    assert share(stacks, lambda stack: stack.whole and "work" in stack.names) >= 0.95, stacks


@needs_32_bit
def test_a_32_bit_program_in_a_signal_handler(ebs):
    stacks, _ = record(ebs, build(ebs.folder, "program", IN_SIGNAL, "-m32"))
    assert_whole(through(stacks, "leaf"), "main", "raise")


def test_one_notice_says_what_would_name_a_hot_module(ebs):
    build(ebs.folder, "program", CHAIN)
    shell(ebs.folder, "mkdir kept && cp program kept && strip program")
    advice = "functions of program with no names; install its debug package"
    summary = ebs("run", "-o", "r.ebs", "--", "./program").stderr
    for output in (summary, ebs("report", "r.ebs").stdout):
        assert " ".join(output.split()).count(advice) == 1
    shapes = [(), ("--tree", "top-down"), ("--tree", "bottom-up")]
    said = [ebs("report", "r.ebs", "--format", "csv", *shape).stderr for shape in shapes]
    assert advice in said[0] and said == [said[0]] * 3
    assert "no names" not in ebs("report", "r.ebs", "--symbol-path", "kept").stdout


@needs("node")
def test_the_notice_gives_a_runtimes_flag(ebs):
    script = "let s = 0; for (let i = 0; i < 5e7; i++) s = (s * 31 + i) % 1000003"
    summary = ebs("run", "--", "node", "-e", script).stderr
    assert "no names; run node with --perf-basic-prof" in " ".join(summary.split())
