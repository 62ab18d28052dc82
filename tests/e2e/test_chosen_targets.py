"""--cgroup, --user, --name and --tid, and --by cgroup, against known numbers of page faults."""

import json
import os
import re
import shutil
import sqlite3
import time
import uuid
from pathlib import Path

import pytest
from cgroups import EVERY_FAULT, Member, Run, faults_by
from harness import CPUS, SOURCE, finish, needs_root, wait_until

COUNT_FAULTS = ("stat", "--events", "page-faults", "--print-to", "counts", "--format", "json")
INCIDENTAL = 150  # faults that a few orders take besides those that they ask for


def let_ebs_look(run):
    """ebs looks for tasks that joined or left every 20 ms, or less often among many processes."""
    for _ in range(2):
        time.sleep(0.35)
        run.order("ping")


def counted(ebs):
    rows = json.loads((ebs.folder / "counts").read_text())
    return sum(row["value"] for row in rows if row["name"].startswith("page-faults"))


def by_thread(ebs):
    return faults_by(ebs, "thread", "tid")


@pytest.fixture
def name():
    return f"m{uuid.uuid4().hex[:10]}"


@pytest.fixture
def uid():
    return 1_000_000 + os.getpid()


def named_member(ebs, name):
    return Member(ebs, shutil.copy(ebs.workload("member"), ebs.folder / name))


def come_and_go(ebs, box, *arguments):
    """Returns the faults that were taken within the cgroup by TID."""
    first, joiner, outsider = Member(ebs), Member(ebs), Member(ebs)
    target = box.child("target")
    target.child("nested").take(first)
    with Run(ebs, *arguments, "--cgroup", target.path) as run:
        truth = {first("fault 1000"): 1000, first("worker 300"): 300, first("child 200"): 200}
        joiner("fault 5000")
        target.child("later").take(joiner)
        box.take(first)
        let_ebs_look(run)
        truth |= {joiner("fault 700"): 700, joiner("child 400"): 400}
        for order in ("fault 5000", "child 5000"):
            first(order)
            outsider(order)
    for member in (first, joiner, outsider):
        member.end()
    return truth


def test_a_cgroup_is_followed_as_processes_join_and_leave(any_ebs, cgroup):
    truth = come_and_go(any_ebs, cgroup, "run", *EVERY_FAULT)
    assert by_thread(any_ebs) == truth
    target = f"{cgroup.path}/target"
    assert faults_by(any_ebs, "cgroup") == {f"{target}/nested": 1500, f"{target}/later": 1100}
    info = any_ebs.info()
    assert info["target"] == f"cgroup {target}" and not info["system_wide"]
    assert info["events"][0]["counted"] == pytest.approx(info["events"][0]["estimated"], abs=5)


@pytest.mark.parametrize("by", [(), ("--by", "thread")])
def test_a_cgroup_is_counted_as_processes_join_and_leave(any_ebs, cgroup, by):
    truth = come_and_go(any_ebs, cgroup, *COUNT_FAULTS, *by)
    assert 0 <= counted(any_ebs) - sum(truth.values()) < INCIDENTAL


def test_root_sees_a_process_from_the_moment_that_it_joins(ebs, cgroup):
    with Run(ebs, "run", *EVERY_FAULT, "--cgroup", cgroup.folder) as run:
        truth = {}
        for _ in range(5):
            member = Member(ebs)
            cgroup.take(member)
            truth[member("fault 100")] = 100
            run.order("ping")
            run.order("ping")
            member.end()
    assert by_thread(ebs) == truth
    assert "had no process at the start" in run.stderr


def test_a_process_that_left_the_cgroup_has_no_more_time_in_it(ebs, cgroup):
    target = cgroup.child("target")
    busy = ebs.spawn(ebs.workload("split"), 60)
    target.take(busy)
    with Run(ebs, "run", "--events", "none", "--cgroup", target.path) as run:
        cgroup.take(busy)
        let_ebs_look(run)
        time.sleep(0.5)
    (row,) = ebs.json("threads")
    assert row["cpu_s"] + row["preempted_s"] < ebs.info()["sampling_end_s"] - 0.5
    busy.kill()
    finish(busy, None)


@pytest.mark.parametrize("command", [("run", *EVERY_FAULT), COUNT_FAULTS])
def test_a_unit_is_found_by_name_and_followed_through_a_restart(ebs, cgroup, name, command):
    member = Member(ebs)
    unit = cgroup.child(f"{name}.service")
    unit.take(member)
    with Run(ebs, *command, "--cgroup", name) as run:
        member("fault 600")
        cgroup.take(member)
        unit.remove()
        member("fault 5000")
        cgroup.child(f"{name}.service").take(member)
        let_ebs_look(run)
        member("fault 300")
    member.end()
    assert "removed and made again" in run.stderr
    if command[0] == "run":
        assert by_thread(ebs) == {member.pid: 900}
    else:
        assert 0 <= counted(ebs) - 900 < INCIDENTAL


def test_a_container_is_found_by_its_short_id(ebs, cgroup):
    full = uuid.uuid4().hex * 2
    cgroup.child(f"libpod-conmon-{full}.scope")
    container = cgroup.child(f"libpod-{full}.scope")
    ebs("run", "--cgroup", full[:12], "--duration", "1ms")
    assert ebs.info()["target"] == f"cgroup {container.path}"
    cgroup.child(f"docker-{full}.scope")
    assert "several cgroups" in ebs("run", "--cgroup", full[:12], status=2).stderr


def test_the_whole_machine_is_split_by_cgroup(ebs, cgroup):
    web, db = cgroup.child("web <b>"), cgroup.child("db")
    early = Member(ebs)
    web.take(early)
    with Run(ebs, "run", "--events", "page-faults:period=10", "--stacks", "fp", "--system-wide"):
        late = Member(ebs, *db.prefix(), ebs.workload("member"))
        early("fault 6000")
        late("fault 1000")
        late("child 2000")
        time.sleep(0.3)
    early.end()
    late.end()
    faults = faults_by(ebs, "cgroup")
    assert faults[web.path] == pytest.approx(6000, rel=0.1)
    assert faults[db.path] == pytest.approx(3000, rel=0.1)


def test_every_reader_parts_its_rows_by_cgroup(ebs, cgroup):
    web, db = cgroup.child("web"), cgroup.child("db")
    for name, db_faults in (("a.ebs", 300), ("b.ebs", 900)):
        members = {web: Member(ebs), db: Member(ebs)}
        for place, member in members.items():
            place.take(member)
        with Run(ebs, "run", *EVERY_FAULT, "--switch-stacks", "--cgroup", cgroup.path, "-o", name):
            members[web]("worker 500")
            members[db](f"child {db_faults}")
        for member in members.values():
            member.end()

    def by_cgroup(*command):
        return {row["cgroup"]: row for row in ebs.json(*command, "--by", "cgroup")}

    threads, timeline = by_cgroup("threads", "b.ebs"), by_cgroup("timeline", "b.ebs")
    assert {path: row["threads"] for path, row in threads.items()} == {web.path: 2, db.path: 3}
    assert 0 <= threads[web.path]["samples"] - 500 < INCIDENTAL
    assert set(timeline) == set(by_cgroup("waits", "b.ebs")) == set(threads)
    changes = {
        row["cgroup"]: (row["before"], row["after"])
        for row in ebs.json("diff", "a.ebs", "b.ebs", "--by", "cgroup,function")
        if row["function"] == "touch"
    }
    assert changes == {web.path: (500, 500), db.path: (300, 900)}
    named = {row["name"]: row for row in ebs.json("diff", "a.ebs", "b.ebs", "--by", "thread")}
    assert named["member"]["significant"] and not named["worker"]["significant"]
    modules = {row["module"]: row for row in ebs.json("diff", "a.ebs", "b.ebs", "--by", "module")}
    assert modules["member"]["after"] - modules["member"]["before"] == pytest.approx(600, abs=10)
    ebs("export", "b.ebs", "--format", "sqlite", "-o", "b.db")
    query = "SELECT cgroup, count(*) FROM threads WHERE selected GROUP BY 1"
    assert dict(sqlite3.connect(ebs.folder / "b.db").execute(query)) == {web.path: 2, db.path: 3}


@pytest.mark.parametrize("command", ["report", "threads", "timeline"])
def test_a_result_without_cgroups_says_so(ebs, command):
    old = SOURCE / "tests/formats/v1.ebs"
    assert "has no cgroups" in ebs(command, old, "--by", "cgroup", status=1).stderr


def test_a_cgroup_is_calibrated_by_its_own_rate(ebs, cgroup, folder):
    pacer = ebs.spawn(*cgroup.prefix(), ebs.workload("paced_faults"), 60, 50000)
    wait_until(lambda: Path(f"/proc/{pacer.pid}/comm").read_text() == "paced_faults\n")
    (folder / "a.xml").write_text(
        f'<activity><target cgroup="{cgroup.path}"/><stop duration="500ms"/>'
        '<sampling rate="500"><event name="page-faults"/></sampling></activity>'
    )
    ebs("calibrate", "a.xml")
    pacer.kill()
    finish(pacer, None)
    value = int(re.search(r'sample-after="(\d+)"', (folder / "calibrated/a.xml").read_text())[1])
    assert value == pytest.approx(50000 / 500, rel=0.3)


def test_a_cgroups_time_is_right_beside_other_events_of_whole_cpus(ebs, cgroup):
    """Each new cgroup's clock starts wrong, if its task is on a CPU when its first event is. It
    then stands still for as long as the task keeps that CPU."""
    first_cpu, last_cpu = (("taskset", "-c", CPUS[index]) for index in (0, -1))
    with Run(ebs, "stat", "--system-wide", "--events", "cpu-clock"):
        for attempt in range(16):
            new = cgroup.child(str(attempt))
            busy = ebs.spawn(*last_cpu, *new.prefix(), "sh", "-c", "echo; while :; do :; done")
            busy.stdout.readline()
            began = time.monotonic()
            words = ("--cgroup", new.path, "--duration", "50ms", "--events", "page-faults")
            (row,) = ebs.json("calibrate", *words, prefix=first_cpu)
            assert 0 < row["cpu_s"] <= time.monotonic() - began
            busy.kill()
            finish(busy, None)


@pytest.mark.parametrize("command", [("run", *EVERY_FAULT), COUNT_FAULTS])
def test_a_name_brings_later_processes_and_their_children(any_ebs, name, command):
    first, other = named_member(any_ebs, f"{name}1"), Member(any_ebs)
    with Run(any_ebs, *command, "--name", f"^{name}.*[12]$") as run:
        later = named_member(any_ebs, f"{name}-cut-by-the-kernel-2")
        let_ebs_look(run)
        truth = {first("fault 1000"): 1000, later("worker 600"): 600, later("child 300"): 300}
        other("fault 5000")
    for member in (first, later, other):
        member.end()
    assert "1 process joined the target" in run.stderr
    if command[0] == "run":
        assert by_thread(any_ebs) == truth
    else:
        assert 0 <= counted(any_ebs) - 1900 < 2 * INCIDENTAL


def test_the_events_of_processes_that_have_ended_are_closed(ebs, name):
    first = named_member(ebs, name)
    with Run(ebs, "run", *EVERY_FAULT, "--name", name) as run:
        descriptors = Path(f"/proc/{run.process.pid}/fd")
        crowd = [Member(ebs, ebs.folder / name) for _ in range(12)]
        let_ebs_look(run)
        most = len(list(descriptors.iterdir()))
        truth = {member("fault 10"): 10 for member in crowd}
        for member in crowd:
            member.end()
        wait_until(lambda: len(list(descriptors.iterdir())) < most - 40)
        truth[first("child 20")] = 20
    first.end()
    assert by_thread(ebs) == truth


@needs_root
def test_a_user_brings_processes_that_become_theirs(ebs, uid):
    first, convert, other = Member(ebs, user=uid), Member(ebs), Member(ebs)
    with Run(ebs, "run", *EVERY_FAULT, "--user", uid) as run:
        convert("fault 5000")
        convert(f"user {uid}")
        later = Member(ebs, user=uid)
        let_ebs_look(run)
        truth = {first("fault 900"): 900, convert("fault 500"): 500, later("child 200"): 200}
        other("fault 5000")
    for member in (first, convert, other, later):
        member.end()
    assert by_thread(ebs) == truth


def test_criteria_narrow_each_other(ebs, cgroup, name, uid):
    both, named = named_member(ebs, name), Member(ebs, ebs.folder / name)
    unnamed, deserter = Member(ebs), Member(ebs, ebs.folder / name)
    for member in (both, unnamed, deserter):
        cgroup.take(member)
    with Run(ebs, "run", *EVERY_FAULT, "--cgroup", cgroup.path, "--name", name, "--user", 0) as run:
        deserter(f"user {uid}")
        let_ebs_look(run)
        for member in (both, named, unnamed, deserter):
            member("fault 400")
    for member in (both, named, unnamed, deserter):
        member.end()
    assert by_thread(ebs) == {both.pid: 400}


def test_a_thread_is_followed_alone_into_code_that_another_loads(any_ebs):
    member = Member(any_ebs)
    with Run(any_ebs, "run", *EVERY_FAULT, "--tid", member.worker):
        for order in ("fault 5000", "child 5000", "worker 700", "load"):
            member(order)
    member.end()
    assert by_thread(any_ebs) == {member.worker: 700}
    assert any_ebs.shares(column="self")["crc32_z"] >= 100
    assert [row["tid"] for row in any_ebs.json("threads")] == [member.worker]


@pytest.mark.parametrize("by", [(), ("--by", "thread")])
def test_a_thread_is_counted_without_what_it_makes(any_ebs, by):
    member = Member(any_ebs)
    with Run(any_ebs, *COUNT_FAULTS, *by, "--tid", member.pid):
        for order in ("fault 800", "child 5000", "worker 5000"):
            member(order)
    member.end()
    assert 0 <= counted(any_ebs) - 800 < INCIDENTAL


def test_the_end_of_the_threads_ends_the_activity(ebs, folder):
    member = Member(ebs)
    run = ebs.start("run", "--tid", f"{member.pid},{member.worker}")
    wait_until(lambda: (folder / "r000.ebs").exists())
    member.end()
    finish(run)
    assert ebs.info()["stop_reason"] == "application-exit"


@pytest.mark.parametrize("command", ["run", "stat", "check"])
@pytest.mark.parametrize(
    "options, remedy",
    [
        (("--cgroup", "/ebs-test-no/such.service"), "no cgroup '/ebs-test-no/such.service'.*cgls"),
        (("--cgroup", "../../../../tmp"), "no cgroup"),
        (("--name", "^no such name$"), "no process has a name that matches.*ps -e"),
        (("--name", "c++("), "not a regular expression"),
        (("--user", "no such user"), "no user 'no such user'.*ps -eo"),
        (("--tid", 2**31 - 1), "no thread 2147483647.*ps -eL"),
        (("--tid", 1, "--pid", 1), "cannot go with pid"),
        (("--user", 0, "--system-wide"), "cannot go with system-wide"),
        (("--tid", 1, "--", "true"), "no command can be launched"),
    ],
)
def test_a_wrong_target_is_refused_with_the_remedy(ebs, folder, command, options, remedy):
    assert re.search(remedy, ebs(command, *options, status=2).stderr)
    assert not list(folder.iterdir())


@needs_root
def test_anothers_processes_are_refused_with_the_remedy(user_ebs, ebs, uid):
    member = Member(ebs, user=uid)
    assert "cannot attach" in user_ebs("run", "--user", uid, status=2).stderr
    member.end()


def test_an_activity_file_holds_the_target_and_gives_way_to_an_option(ebs, folder, name):
    member = named_member(ebs, name)
    text = ebs("check", "--name", name, "--user", os.geteuid()).stdout
    assert f'<target user="{os.geteuid()}" name="{name}"' in text
    (folder / "a.xml").write_text(text)
    assert f'<target tid="{member.pid}"/>' in ebs("check", "a.xml", "--tid", member.pid).stdout
    member.end()
    assert re.search(r"a\.xml:\d+.*no process", ebs("check", "a.xml", status=2).stderr)


def test_beside_a_command_the_name_is_still_the_activitys(ebs, name):
    done = ebs("check", "--name", "c++ (nightly", "--", "true")
    assert 'name="c++ (nightly"' in done.stdout.split("<application")[0]
    assert "--name" not in done.stderr
    member = named_member(ebs, name)
    assert "only names the activity" in ebs("check", "--name", name, "--", "true").stderr
    member.end()
