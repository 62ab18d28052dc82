"""The summary, `report`, `annotate` and `diff` open with the same function, one that exists in the
binary, and show what is inlined into it."""

import re

import pytest
from profiles import build
from scripted import CLOCK, Script

SOURCE = """
#include <algorithm>
#include <vector>
#define INLINED static inline __attribute__((always_inline))
volatile long sink;
template <int N> INLINED void spin() { for (long i = 0; i < N * 30000000L; i++) sink += i; }
INLINED void wrapper() { spin<3>(); }
__attribute__((noinline)) void holder(std::vector<long> &numbers) {
    wrapper();
    spin<1>();
    for (long i = 0; i < 400; i++) sink += std::count(numbers.begin(), numbers.end(), sink);
}
__attribute__((noinline)) void other() { spin<1>(); }
int main() { std::vector<long> numbers(100000, 1); holder(numbers); other(); }
"""


def names(table):
    """The last column of a table's rows."""
    lines = table.split("\n\n")[0].splitlines()
    header = next(i for i, line in enumerate(lines) if line.endswith(" function"))
    return [line[lines[header].index("function") :] for line in lines[header + 1 :]]


@pytest.fixture
def summary(ebs):
    program = build(ebs.folder, "app", SOURCE, "-g", compiler="g++", suffix=".cpp")
    return ebs("run", "-o", "r.ebs", "--events", "cpu-clock", "--", program).stderr


def test_all_four_agree(ebs, summary):
    table = names(ebs("report").stdout)
    assert table[0].startswith("holder(")
    parts = [re.search(r"^  inlined: .*?(spin<.>|std::count<)", name)[1] for name in table[1:4]]
    assert [part for part in parts if part != "std::count<"] == ["spin<3>", "spin<1>"], table
    assert names(summary)[:4] == table[:4]
    assert ebs("annotate").stdout.startswith("holder(")
    compared = names(ebs("diff", "r.ebs", "r.ebs").stdout)
    at = compared.index(table[0])
    assert sorted(compared[at + 1 : at + 4]) == sorted(table[1:4])
    assert names(ebs("report", "--limit", 1).stdout)[:-1] == table[:4]


def test_records_and_options_keep_inlined_functions_as_rows(ebs, summary):
    assert "spin<" in ebs.json("report")[0]["function"]
    assert "spin<" in names(ebs("report", "--inline").stdout)[0]
    assert "spin<" not in ebs("report", "--no-inline").stdout
    assert not any("spin<" in row["function"] for row in ebs.json("diff", "r.ebs", "r.ebs"))

    focused = names(ebs("report", "--focus", "wrapper", "--no-kernel").stdout)
    assert focused[0].startswith("holder(") and "spin<3>" in focused[1]
    assert not any("spin<1>" in name for name in focused)
    hidden = names(ebs("report", "--hide", "spin").stdout)
    assert "  inlined: wrapper" in [name.split("(")[0] for name in hidden]


def test_parts_are_not_compared_with_a_build_that_has_gone(ebs, summary):
    program = build(ebs.folder, "app", SOURCE + "int more;", "-g", compiler="g++", suffix=".cpp")
    ebs("run", "-o", "new.ebs", "--events", "cpu-clock", "--", program)
    ran = ebs("diff", "r.ebs", "new.ebs")
    assert "inlined" not in ran.stdout and "changed since" not in ran.stderr
    assert "changed since" in ebs("diff", "r.ebs", "new.ebs", "--focus", "spin").stderr


def test_a_default_run_leaves_readers_no_routine_notice_to_repeat(ebs):
    ebs("run", "--", "true")
    serious = [text for text in ebs.info()["notices"] if "no hardware PMU" not in text]
    assert ("see 'ebs info'" in ebs("report").stdout) == bool(serious)


def test_exports_have_the_doubts_of_a_report(ebs):
    Script([{**CLOCK, "running_pct": 50}]).sample("main", 5).write(ebs)
    doubt = "cpu-clock had a counter for 50.0% of the time"
    assert doubt in ebs("report").stdout
    for name in ("out.pprof", "out.html", "out.svg"):
        assert doubt in ebs("export", "-o", name).stderr
    assert doubt in (ebs.folder / "out.html").read_text()
    assert doubt in (ebs.folder / "out.svg").read_text()


def test_threads_and_timeline_take_the_keys_of_a_report(ebs):
    for name in ("a.ebs", "b.ebs"):
        Script(switches=True).switch(0, "in").sample("main").write(ebs, name)
    for command in ("report", "threads", "timeline"):
        rows = ebs.json(command, "--by", "file", "a.ebs", "b.ebs")
        assert {row["file"] for row in rows} == {"a.ebs", "b.ebs"}
    assert "ebs report --by module" in ebs("threads", "--by", "module", status=2).stderr
