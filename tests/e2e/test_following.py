"""What the kernel stops telling, or tells too much of: nothing may go missing in silence."""

import os
import shutil
from pathlib import Path

import pytest
from harness import NOBODY, finish, needs_root, wait_until

CLOCK = ("--events", "cpu-clock")


def set_user_id_copy(ebs, owner):
    """A copy of `split` that runs as `owner`."""
    if os.statvfs(ebs.folder).f_flag & os.ST_NOSUID:
        pytest.skip("this machine ignores set-user-ID bits in its temporary folder")
    path = shutil.copy(ebs.workload("split"), ebs.folder / "privileged")
    os.chown(path, owner, owner)
    os.chmod(path, 0o4755)
    return path


def not_followed(ebs):
    return [text for text in ebs.info()["notices"] if "was not followed" in text]


@needs_root
def test_a_set_user_id_child_is_said_not_to_be_followed_and_has_no_end(any_ebs):
    program = set_user_id_copy(any_ebs, NOBODY - 1)
    any_ebs("run", *CLOCK, "--", "sh", "-c", f"{program} 0.3; /bin/true; /bin/true; exit")
    threads = any_ebs.json("threads")
    (lost,) = [thread for thread in threads if thread["end_s"] is None]
    (notice,) = not_followed(any_ebs)
    assert f"privileged (PID {lost['pid']})" in notice and "--system-wide" in notice
    assert len(threads) == 4


@needs_root
def test_so_is_a_set_user_id_application(any_ebs):
    any_ebs("run", *CLOCK, "--", set_user_id_copy(any_ebs, NOBODY - 1), 0.05)
    assert len(not_followed(any_ebs)) == 1


@needs_root
@pytest.mark.parametrize("switches", [(), ("--no-switches",)])
def test_system_wide_follows_a_set_user_id_program_from_its_start(ebs, switches):
    program = set_user_id_copy(ebs, NOBODY)
    ebs("run", *CLOCK, *switches, "--system-wide", "--", "sh", "-c", f"{program} 0.3; exit")
    assert not not_followed(ebs)
    rows = ebs.json("report", "--thread", "privileged")
    named_ns = sum(row["self"] for row in rows if row["function"] in ("heavy", "medium", "light"))
    assert named_ns == pytest.approx(0.3e9, rel=0.25)


@needs_root
def test_switches_alone_follow_a_set_user_id_program_to_its_end(ebs):
    ebs("run", "--events", "none", "--", "sh", "-c", f"{set_user_id_copy(ebs, NOBODY)} 0.3; exit")
    threads = ebs.json("threads", "--thread", "privileged")
    assert sum(thread["cpu_s"] for thread in threads) > 0.29
    assert all(thread["end_s"] > 0.29 for thread in threads)


def test_attaching_invents_no_switch(any_ebs):
    players = any_ebs.spawn(any_ebs.workload("ping_pong"), 10**9, 0)
    try:
        for _ in range(5):
            any_ebs("run", "--events", "none", "--pid", players.pid, "--duration", "50ms")
            rows = any_ebs.json("switches", "--limit", 20)
            assert not [row for row in rows if row["time_s"] == 0 and row["off_s"] == 0]
    finally:
        players.kill()
        finish(players, None)


def test_many_short_lived_mappings_leave_the_program_its_names(ebs):
    ebs("run", *CLOCK, "--", ebs.workload("generated_code"), 40000)
    shares = ebs.shares()
    assert shares["between_mappings"] > 10
    assert ebs.shares("--by", "module", key="module").get("[unknown]", 0) < 1


@needs_root
def test_the_writing_thread_has_the_readers_priority_and_the_application_its_own(ebs):
    run = ebs.start("run", *CLOCK, "--", "sh", "-c", "nice; exec sleep 1")
    assert int(run.stdout.readline()) == os.nice(0)
    tasks = Path(f"/proc/{run.pid}/task")
    wait_until(lambda: len(list(tasks.iterdir())) > 1)
    priorities = {os.getpriority(os.PRIO_PROCESS, int(task.name)) for task in tasks.iterdir()}
    finish(run)
    assert len(priorities) == 1


def test_processes_of_one_name_are_told_apart_by_their_command_lines(any_ebs):
    split = any_ebs.workload("split")
    any_ebs("run", *CLOCK, "--", "sh", "-c", f"{split} 0.31 & {split} 0.32; wait")
    rows = any_ebs.json("threads", "--by", "process")
    commands = {row["command"] for row in rows if row["name"] == "split"}
    assert commands == {f"{split} 0.31", f"{split} 0.32"}
    for table in (("threads",), ("report", "--by", "process")):
        assert "split 0.31" in any_ebs(*table).stdout
