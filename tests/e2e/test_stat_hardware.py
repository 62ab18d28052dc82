"""ebs stat on the guest's emulated PMU, which under --icount counts instructions exactly."""

import guest
import pytest

pytestmark = [pytest.mark.unsanitized, pytest.mark.guest]

CROWD = ",".join(f"cpu/cycles,name=c{i}/" for i in range(12))
PINNED = ",".join(f"cpu/cycles,name=p{i}/D" for i in range(7))


def stat(options, command, runner=""):
    return f"{runner} ebs stat --format json --print-to - {options} -- {command}"


def repeated(command, times=3):
    return f"for i in $(seq {times}); do {command} || exit; done"


COMMANDS = {
    "default": stat("", "retire 200"),
    "user": repeated(stat("", "retire 200", "as-user")),
    "no loop": stat("", "retire 0.001", "as-user"),
    "precise": repeated(stat("--events instructions:up", "retire 200")),
    "cpus": repeated(stat("--events instructions:u --by cpu", "retire 200 2")),
    "threads": repeated(
        stat("--events instructions:u --by thread", "sh -c 'retire 50; retire 100; true'"), 9
    ),
    "crowd": stat(f"--events cycles:D,{CROWD}", "retire 1500 4"),
    "starved": stat(f"--events {PINNED},instructions", "retire 50"),
    "table": f"ebs stat --events {CROWD} -- retire 300",
}


@pytest.fixture(scope="module")
def ran():
    return guest.boot(COMMANDS, "--icount")


def rows_of(outcome):
    return {row["name"]: row for row in outcome.json()[-1]}


def instructions_by_run(outcome):
    runs = [rows for rows in outcome.json() if isinstance(rows, list)]
    return [[r["value"] for r in rows if r["name"].startswith("instructions")] for rows in runs]


def instructions(outcome):
    """Those of the run with the fewest: QEMU also counts what its other CPU does meanwhile."""
    return min(instructions_by_run(outcome), key=sum)


def test_instructions_are_those_of_a_known_loop(ran):
    (start_and_end,) = instructions(ran["no loop"])
    for name in ("user", "precise"):
        (count,) = instructions(ran[name])
        assert count - start_and_end == pytest.approx(200e6, rel=0.001)
    assert sum(instructions(ran["cpus"])) - start_and_end == pytest.approx(200e6, rel=0.001)
    assert min(instructions(ran["cpus"])) == pytest.approx(100e6, rel=0.001)


def test_threads_have_their_own_counts_where_the_kernel_reports_no_exits(ran):
    """An instruction takes a nanosecond here, so two milliseconds are two million. QEMU runs its
    CPUs in turns, which now and then holds ebs up for longer, so this takes the median run."""
    (start_and_end,) = instructions(ran["no loop"])
    runs = sorted(instructions_by_run(ran["threads"]), key=sum)
    shell, *loops = runs[len(runs) // 2]
    late = 2e6 if "first millisecond or two" in ran["threads"].stderr else 0
    for count, due in zip(loops, (50e6, 100e6), strict=True):
        assert 0.999 * due - late <= count - start_and_end <= 1.001 * due
    assert shell + sum(loops) - 3 * start_and_end == pytest.approx(150e6, rel=0.002)


def test_the_default_has_cycles_instructions_and_their_ratio(ran):
    rows = rows_of(ran["default"])
    assert rows["instructions"]["value"] == pytest.approx(200e6, rel=0.05)
    assert rows["ipc"]["value"] == pytest.approx(
        rows["instructions"]["value"] / rows["cycles"]["value"], rel=1e-4
    )


def test_multiplexed_counts_are_scaled_and_marked(ran):
    whole, *shared = [row for row in rows_of(ran["crowd"]).values() if row["unit"] is None]
    assert whole["running_pct"] == 100 and len(shared) == 12
    for row in shared:
        assert 30 < row["running_pct"] < 70
        assert row["value"] == pytest.approx(whole["value"], rel=0.02)
    assert "running" in ran["table"].stderr and "scaled up" in ran["table"].stderr


def test_an_event_that_never_had_a_counter_is_no_zero(ran):
    row = rows_of(ran["starved"])["instructions"]
    assert (row["value"], row["running_pct"]) == (None, 0)
    assert "instructions never had a counter" in ran["starved"].stderr
