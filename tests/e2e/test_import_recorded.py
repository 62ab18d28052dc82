"""Files that perf records here and now."""

import os
import shutil
import signal
import subprocess

import pytest
from harness import needs_root, wait_until
from perf_files import KERNEL, Event, perf, perf_data, perf_sums
from profiles import assert_whole, build, build_id, count, needs, read_stacks, share, through

pytestmark = needs("perf", "gcc")
RECORD = "record -q --no-bpf-event -o perf.data -e cpu-clock -F 2000".split()
SPINNER = """
#include <time.h>
__attribute__((noinline)) void NAME(void)
{
    while (clock() < 150000)
        for (volatile int i = 0; i < 100000; i++) {}
}
int main(void) { NAME(); return 0; }
"""
SQL = (
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000) "
    "select count(distinct i % 9973) from n"
)


def spinner(ebs, name="spin_as_recorded", flags=""):
    return build(ebs.folder, "app", SPINNER.replace("NAME", name), flags)


def imported(ebs, *options, home=None):
    """The stacks, and what ebs said."""
    done = ebs("import", "-o", "r.ebs", *options, env={"HOME": str(home or ebs.folder / "none")})
    return read_stacks(ebs), done.stderr


def names(stacks):
    return {name for stack in stacks for name in stack.names}


@pytest.mark.parametrize("form", ["", "-z", "--threads", "--buildid-mmap", "-B", "-k mono -T -s"])
def test_each_way_of_recording_gives_perfs_sums_and_whole_stacks(ebs, form):
    perf(ebs.folder, *RECORD, "--call-graph", "dwarf", *form.split(), spinner(ebs))
    stacks, _ = imported(ebs)
    assert_whole(through(stacks, "spin_as_recorded"), "main", "spin_as_recorded")
    rows = ebs.json("report", "r.ebs", "--by", "module")
    samples, periods = perf_sums(ebs.folder, "perf.data")
    assert {(r["event"], r["module"]): r["samples"] for r in rows if r["samples"]} == samples
    assert {(r["event"], r["module"]): r["self"] for r in rows if r["samples"]} == periods


def test_perf_can_pipe_into_import_and_be_interrupted(ebs):
    spinner(ebs)
    recording = f"perf {' '.join(RECORD)} -o - sh -c './app; touch ran; sleep 60'"
    script = f"{recording} | {ebs.path} import - -o r.ebs"
    pipeline = ebs.spawn("sh", "-c", f"trap : INT; {script}", start_new_session=True)
    wait_until((ebs.folder / "ran").exists)
    os.killpg(pipeline.pid, signal.SIGINT)
    pipeline.communicate(timeout=60)
    through(read_stacks(ebs), "spin_as_recorded")


def test_a_killed_perf_leaves_samples_with_names(ebs):
    script = f"{spinner(ebs)}; kill -KILL $PPID"
    with pytest.raises(subprocess.CalledProcessError):
        perf(ebs.folder, *RECORD, "--call-graph", "dwarf", "sh", "-c", script)
    stacks, said = imported(ebs)
    assert "killed" in said
    assert_whole(through(stacks, "spin_as_recorded"), "main", "spin_as_recorded")


@pytest.mark.parametrize("form", ["", "-B"])
def test_a_rebuilt_program_lends_no_names(ebs, form):
    perf(ebs.folder, *RECORD, *form.split(), spinner(ebs))
    spinner(ebs, "spin_as_rebuilt")
    stacks, said = imported(ebs)
    assert not any(name.startswith("spin") for name in names(stacks)) and "/app" in said


def test_the_recorded_program_is_found_in_perfs_cache_or_a_symbol_path(ebs):
    perf(ebs.folder, *RECORD, spinner(ebs))
    (ebs.folder / "kept").mkdir()
    shutil.copy(ebs.folder / "app", ebs.folder / "kept" / "under-another-name")
    spinner(ebs, "spin_as_rebuilt")
    through(imported(ebs, home=ebs.folder)[0], "spin_as_recorded")
    through(imported(ebs, "--symbol-path", "kept")[0], "spin_as_recorded")


def test_a_file_from_another_machine_is_named_by_build_id_alone(ebs):
    app = spinner(ebs, flags="-no-pie")
    symbols = subprocess.check_output(["nm", app], text=True).split()
    event, address = Event(), int(symbols[symbols.index("spin_as_recorded") - 2], 16)
    records = [event.mmap(str(app), 0x400000, 0x10000), event.sample(1000, address)]
    for build_ids, name in [
        ({str(app): build_id(app)}, "spin_as_recorded"),
        ({str(app): "ab" * 20}, "[app]"),
        ({}, "[app]"),
    ]:
        (ebs.folder / "perf.data").write_bytes(perf_data([event], records, build_ids))
        assert names(imported(ebs)[0]) == {name}


def test_another_kernel_is_named_from_perfs_cache_wherever_it_was_loaded(ebs):
    event, text, identity = Event(), 0xFFFFFFFF9A000000, "12" * 20
    records = [
        event.mmap("[kernel.kallsyms]_text", text, 0x1000000, text, pid=-1),
        event.sample(1000, text + 0x1010, mode=KERNEL),
    ]
    (ebs.folder / "perf.data").write_bytes(
        perf_data([event], records, {"[kernel.kallsyms]": identity})
    )
    stacks, said = imported(ebs)
    assert names(stacks) == {"[kernel]"} and identity in said
    cache = ebs.folder / ".debug" / ".build-id" / identity[:2] / identity[2:]
    cache.mkdir(parents=True)
    (cache / "kallsyms").write_text(
        "ffffffff81000000 T _text\nffffffff81001000 T their_function\nffffffff81002000 T _etext\n"
    )
    assert names(imported(ebs, home=ebs.folder)[0]) == {"their_function"}


@needs_root
@pytest.mark.parametrize("form", ["", "-B"])
def test_the_running_kernel_names_its_own_samples(ebs, form):
    copy = "dd if=/dev/zero of=/dev/null bs=1 count=300000 status=none".split()
    perf(ebs.folder, *RECORD, *form.split(), *copy)
    assert "do_syscall_64" in names(imported(ebs)[0]) or os.uname().machine != "x86_64"
    in_kernel = [stack for stack in read_stacks(ebs) if stack.frames[-1].module == "[kernel]"]
    assert share(in_kernel, lambda stack: stack.names[-1] != "[kernel]") > 0.95


@needs_root
def test_switches_with_stacks_give_the_time_off_the_cpu(ebs):
    source = "#include <unistd.h>\nint main(void) { usleep(200000); return 0; }"
    options = "--switch-events --call-graph dwarf -e context-switches -c 1".split()
    perf(ebs.folder, *RECORD[:5], *options, build(ebs.folder, "app", source))
    rows = ebs.json("report", "perf.data", "--event", "off-cpu")
    assert next(row["total"] for row in rows if row["function"] == "usleep") >= 199e6


@pytest.mark.slow
@needs("sqlite3", "g++")
@pytest.mark.parametrize("program", ["sqlite3", "g++"])
def test_real_programs_have_perfs_whole_stacks_in_a_500th_of_the_size(ebs, program):
    (ebs.folder / "a.cc").write_text('#include <regex>\nstd::regex r("a");\n')
    arguments = [":memory:", SQL] if program == "sqlite3" else ["-O1", "-c", "a.cc"]
    perf(ebs.folder, *RECORD[:-1], 1000, "--call-graph", "dwarf,32768", program, *arguments)
    stacks, _ = imported(ebs)
    chains = perf(ebs.folder, "script", "--no-inline", "-F", "ip,sym").split("\n\n")
    entries = ("__libc_start_main", "_dl_start", "_start")
    perfs_whole = sum(any(entry in chain for entry in entries) for chain in chains)
    assert perfs_whole > count(stacks) / 2
    assert count(stack for stack in stacks if stack.whole) >= max(perfs_whole, 0.9 * count(stacks))
    assert (ebs.folder / "r.ebs").stat().st_size * 500 <= (ebs.folder / "perf.data").stat().st_size
