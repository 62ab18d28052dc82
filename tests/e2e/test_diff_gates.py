"""`ebs diff` as a gate: --fail-on, the elapsed time, time off the CPU, totals and stack filters."""

import pytest
from profiles import build
from scripted import FAULTS, MS, Script, columns


def commit(ebs, name, function="work", cpu_ms=800, sleep_ms=0, stacks=True):
    """A run that computes, and then perhaps sleeps."""
    end = cpu_ms + sleep_ms
    script = Script(end=end * MS, switches=True, switch_stacks=stacks)
    script.switch(0, "in").sample(f"main {function}", cpu_ms, ms=1)
    if sleep_ms:
        script.switch(cpu_ms, "blocked", "main nap [kernel]!schedule" if stacks else None)
    return script.write(ebs, name)


def regressions(ebs, *arguments):
    ran = ebs("diff", "--fail-above", 5, *arguments, status=None)
    found = [line.split(": ")[2] for line in ran.stderr.splitlines() if "regression" in line]
    assert ran.returncode == (3 if found else 0), ran.stderr
    return found


def test_the_recipe_passes_a_faster_renamed_function_and_fails_a_sleep(ebs):
    base = commit(ebs, "base.ebs")
    renamed = commit(ebs, "renamed.ebs", "work2", cpu_ms=200)
    sleepy = commit(ebs, "sleepy.ebs", sleep_ms=2000)
    for default in ((), ("--fail-on", "any")):
        assert regressions(ebs, base, renamed, *default) == ["cpu-clock of work2"]
        assert regressions(ebs, base, sleepy, *default) == []
    assert regressions(ebs, base, renamed, "--fail-on", "total") == []
    assert regressions(ebs, base, sleepy, "--fail-on", "total") == ["elapsed of [total]"]
    assert "Elapsed time: 800 ms before, 2.80 s after." in ebs("diff", base, sleepy).stdout
    assert {row["event"] for row in ebs.json("diff", base, sleepy)} == {"cpu-clock"}


def test_time_off_the_cpu_is_compared_by_total(ebs):
    a, b = commit(ebs, "a.ebs", sleep_ms=100), commit(ebs, "b.ebs", sleep_ms=2000)
    rows = ebs.json("diff", a, b, "--event", "wall,elapsed", "--event", "OFF-CPU", "--no-kernel")
    changes = {(r["event"], r["function"]): (r["after"] - r["before"]) / MS for r in rows}
    assert changes == {
        **{("wall", name): 1900 for name in ("[total]", "main", "nap")},
        ("wall", "work"): 0,
        ("elapsed", "[total]"): 1900,
        **{("off-cpu", name): 1900 for name in ("[total]", "main", "nap")},
    }
    assert all(row["significant"] == (row["function"] != "work") for row in rows)
    assert regressions(ebs, a, b, "--event", "wall", "--fail-on", "^nap$") == ["wall of nap"]
    assert regressions(ebs, a, b, "--event", "wall", "--fail-on", "^work$") == []


def test_without_stacks_at_switches_the_totals_are_compared(ebs):
    a = commit(ebs, "a.ebs", stacks=False)
    b = commit(ebs, "b.ebs", sleep_ms=2000, stacks=False)
    assert regressions(ebs, a, b, "--event", "off-cpu") == ["off-cpu of [total]"]
    assert "--switch-stacks" in ebs("diff", a, b, "--event", "wall").stderr


def test_a_few_microseconds_of_waiting_mark_nothing(ebs):
    a, b = commit(ebs, "a.ebs", sleep_ms=1), commit(ebs, "b.ebs", sleep_ms=3)
    assert regressions(ebs, a, b, "--event", "off-cpu,elapsed") == []


def test_several_runs_judge_the_elapsed_time_by_their_spread(ebs):
    def side(name, *lengths):
        for run, length in enumerate(lengths):
            commit(ebs, f"{name}/{run}.ebs", cpu_ms=50, sleep_ms=length - 50)
        return name

    steady, slower = side("steady", 100, 101, 99, 100), side("slower", 110, 111, 110, 109)
    noisy = side("noisy", 80, 150, 100, 130)
    assert regressions(ebs, steady, slower, "--fail-on", "total") == ["elapsed of [total]"]
    assert regressions(ebs, steady, noisy, "--fail-on", "total") == []


def test_totals_count_recursion_and_merged_clones_once(ebs):
    a = Script([FAULTS]).sample("main walk walk.part.0 walk leaf", 100).write(ebs, "a.ebs")
    b = Script([FAULTS]).sample("main walk leaf", 300, root="truncated").write(ebs, "b.ebs")
    rows = ebs.json("diff", a, b, "--compare", "total")
    assert sorted(columns(rows, "function", "before", "after")) == [
        (name, 10000, 30000) for name in ("[total]", "leaf", "main", "walk")
    ]


def test_stack_filters_apply_to_both_sides(ebs):
    a = Script([FAULTS]).sample("main parse lex", 100).sample("main solve", 300)
    b = Script([FAULTS]).sample("main parse lex", 300).sample("main new", 300)
    results = a.write(ebs, "a.ebs"), b.write(ebs, "b.ebs")
    options = ("--focus", "parse", "--hide", "lex")
    assert columns(ebs.json("diff", *results, *options), "function", "change_pct") == [
        ("[total]", 200),
        ("parse", 200),
    ]
    shown = ebs("diff", *results, *options).stdout
    assert "leaves 25.0% of the whole page-faults before, and 50.0% after" in shown
    assert ebs.json("diff", *results, "--focus", "^new$")[0]["before"] == 0


@pytest.mark.parametrize(
    "options, words",
    [
        (["--fail-on", "total"], "needs a limit"),
        (["--fail-above", "5", "--fail-on", "a(b"], "char 3"),
        (["--fail-above", "5", "--fail-on", "wrok"], "the nearest are work"),
        (["--focus", "wrok"], "the nearest are work"),
        (["--compare", "totl"], "did you mean total"),
        (["-o", "rows.csv"], "--format svg"),
        (["--format", "svg", "-o", "a.ebs"], "is a result"),
    ],
)
def test_bad_options(ebs, options, words):
    failed = ebs("diff", commit(ebs, "a.ebs"), commit(ebs, "b.ebs"), *options, status=2)
    assert words in failed.stderr and not failed.stdout


def test_a_real_sleep_fails_the_recipe(ebs):
    source = "int main(int c, char **v) { for (volatile long i = 0; i < 2e7; i++); usleep(%d); }"
    for name, sleep_us in (("old", 0), ("new", 2_000_000)):
        program = build(ebs.folder, name, source % sleep_us)
        ebs("run", "-o", f"{name}.ebs", "--", program)
    assert "elapsed of [total]" in regressions(ebs, "old.ebs", "new.ebs", "--fail-on", "total")
