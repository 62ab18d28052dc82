"""--keep, --trigger and ebs snapshot."""

import json
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import BUILD, NOBODY, PARANOID, SOURCE, Ebs, finish, needs_root, wait_until

SANITIZED = b"__asan_init" in (BUILD / "ebs").read_bytes()


@pytest.fixture
def start():
    """Starts `ebs run` and returns once it records. Whatever is left is ended afterwards."""
    started = []

    def start(ebs, *arguments, **options):
        run = ebs.start("run", *arguments, **options)
        started.append(run)
        while "ebs: keeping" not in (line := run.stderr.readline()):
            assert line, "it ended before it recorded"
        return run

    yield start
    for run in started:
        if run.poll() is None:
            run.terminate()
            finish(run, None)


def stall(ebs, *arguments):
    return ("--", ebs.workload("stall"), *arguments)


def parts(folder):
    return sorted(Path(folder).glob("*.ebs"))


def latest_number(folder):
    return max((int(path.stem.split("-")[-1]) for path in parts(folder)), default=0)


def snapshots(ebs):
    return sorted((ebs.folder / "k/snapshots").glob("*.ebs"), key=lambda path: path.stat().st_mtime)


def firings(ebs, snapshot):
    return [text for text in ebs.info(snapshot)["notices"] if " fired" in text]


def length_s(info):
    return info["sampling_end_s"] - info["sampling_start_s"]


def stop(run):
    run.terminate()
    return finish(run, None).stderr


def test_only_the_end_is_kept(any_ebs):
    said = any_ebs("run", "--keep", "500ms", *stall(any_ebs, 2)).stderr
    assert "answer" in said and "wrote r000.ebs" in said
    info = any_ebs.info()
    assert info["complete"] and info["stop_reason"] == "application-exit"
    assert info["sampling_end_s"] > 2 and 0.5 <= length_s(info) < 1.5
    assert info["files"] == len(parts(any_ebs.folder / "r000.ebs")) <= 4
    assert sum(row["samples"] for row in any_ebs.json("report")) == info["samples"] > 0
    server = next(row for row in any_ebs.json("threads") if row["name"] == "server")
    assert server["cpu_since_start_s"] is None and 0 < server["cpu_s"] < length_s(info)


def test_it_has_no_end_of_its_own(ebs):
    for option in ("--keep", "--rotate"):
        checked = ebs("check", option, "1m")
        assert "duration" not in checked.stdout and "10 s" not in checked.stderr


def test_snapshots_reach_the_moment_of_asking_and_leave_no_gap(any_ebs, start):
    command = ("--", any_ebs.workload("marked"), "requests", 150)
    run = start(any_ebs, "--keep", "1m", "--rotate", "200ms", "-o", "k", *command)
    asked = []
    while run.poll() is None:
        now = time.time()
        if any_ebs("snapshot", run.pid, "-o", f"{len(asked)}.ebs", status=None).returncode == 0:
            asked.append(now)
        time.sleep(0.1)
    finish(run)
    info = any_ebs.info("k")
    assert len(asked) >= 2 and len(info["windows"]) == 1 and not info["gaps"]
    counts = {row["region"]: row["count"] for row in any_ebs.json("regions", "k")}
    assert counts == {"request": 150, "parse": 150}
    for number in (1, len(asked) // 2):
        name = f"{number}.ebs"
        taken = any_ebs.info(name)
        assert taken["complete"] and taken["stop_reason"] == "snapshot" and not taken["warnings"]
        any_ebs("threads", "--from", f"{asked[number] - 0.002:.6f}", name)
    until = ("report", "--to", f"{taken['sampling_end_s'] - 1e-6:.7f}", "--by", "thread,function")
    assert any_ebs.json(*until, name) == any_ebs.json(*until, "k")
    assert "counts twice" in any_ebs("report", name, "k").stderr


def test_it_can_be_kept_in_memory(ebs, folder, start):
    run = start(ebs, "--keep", "200ms", "-o", "/dev/null", *stall(ebs, 30))
    time.sleep(1)
    assert not os.listdir(folder)
    ebs("snapshot", run.pid)
    info = ebs.info("r000.ebs")
    assert info["sampling_start_s"] > 0 and length_s(info) >= 0.2 and info["samples"]


@needs_root
def test_only_the_owner_gets_a_snapshot(ebs, programs, folder, start):
    if PARANOID > 2:
        pytest.skip(f"perf_event_paranoid is {PARANOID}, which shuts ordinary users out")
    folder.chmod(0o777)
    owner, other = Ebs(programs, folder, NOBODY), Ebs(programs, folder, NOBODY - 1)
    run = start(owner, "--keep", "1m", "-o", "k", *stall(ebs, 30))
    assert "only the user who started" in other("snapshot", run.pid, status=2).stderr
    assert os.listdir(folder) == ["k"]
    assert {path.stat().st_mode & 0o777 for path in parts(folder / "k")} == {0o600}
    owner("snapshot", run.pid)
    ebs("snapshot", run.pid)


@needs_root
def test_root_reaches_an_ebs_in_a_container(ebs, start):
    container = ("unshare", "--net", "--pid", "--kill-child", "--mount-proc")
    if finish(ebs.spawn(*container, "true"), None).returncode:
        pytest.skip("cannot make a PID namespace")
    run = start(ebs, "--keep", "1m", "-o", "k", *stall(ebs, 30), prefix=container)
    inner = int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text())
    try:
        ebs("snapshot", inner, "-o", "s.ebs")
    finally:
        os.kill(inner, signal.SIGTERM)
    assert ebs.info("s.ebs")["complete"]


def test_a_snapshot_of_the_wrong_process_is_refused(ebs, folder):
    assert "is not an ebs that is recording with --keep" in (
        ebs("snapshot", os.getpid(), status=2).stderr
    )
    assert "there is no process" in ebs("snapshot", 2**31 - 1, status=2).stderr
    assert "one PID" in ebs("snapshot", status=2).stderr
    assert "whole number" in ebs("snapshot", "ebs", status=2).stderr
    assert not os.listdir(folder)


def recorded_s(ebs):
    done = ebs("info", "--format", "json", status=None)
    return 0 if done.returncode else json.loads(done.stdout)["sampling_end_s"]


@pytest.mark.parametrize("keep", [(), ("--keep", "500ms")], ids=["file", "folder"])
def test_a_result_is_still_recording_until_ebs_is_killed(ebs, folder, keep):
    target = ebs.spawn(ebs.workload("stall"), 60)
    run = ebs.start("run", *keep, "--pid", target.pid, "-o", "a.ebs")
    try:
        wait_until(lambda: recorded_s(ebs) > 1.5)
        run.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        info = ebs.info("a.ebs")
        assert info["still_recording"] and not info["complete"]
        said = ebs("report", "--from", "-300ms", "a.ebs")
        assert "still recording" in said.stdout and "answer" in said.stdout
        told = said.stdout + said.stderr + ebs("info", "a.ebs").stdout
        assert not re.search(r"\b(incomplete|damaged|missing)\b", told)
        since = f"{info['sampling_end_s'] - 0.3:.7f}"
        assert ebs.json("report", "--from", since) == ebs.json("report", "--from", "-300ms")
    finally:
        for process in (run, target):
            process.kill()
            finish(process, None)
    left = ebs.info("a.ebs")
    assert not left["still_recording"] and "was killed" in left["warnings"][0]
    assert left["samples"] == info["samples"] > 0 and length_s(left) >= 0.5
    assert "answer" in ebs.shares("a.ebs")


def resident_kib(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))


def bytes_in(folder):
    """A part may go between the listing and the asking."""
    while True:
        try:
            return sum(path.stat().st_size for path in parts(folder))
        except FileNotFoundError:
            pass


@needs_root
@pytest.mark.slow
def test_one_stall_in_a_long_run_is_caught_with_its_stack_and_holder(ebs, start):
    at_s = random.uniform(2, 10)
    run = start(ebs, "--keep", "1s", "--trigger", "wait>100ms", "-o", "k", *stall(ebs, 14, at_s))
    truth = json.loads(finish(run).stdout)
    assert ebs.info("k")["sampling_start_s"] > at_s + 0.2, "it must be gone from what is kept"
    (snapshot,) = snapshots(ebs)
    assert "thread server" in firings(ebs, snapshot)[0]
    wait = ebs.json("switches", "--reason", "lock", "--sort", "length", snapshot)[0]
    assert wait["name"] == "server" and wait["woken_by_name"] == "janitor"
    assert "main;look_up;" in wait["stack"]
    assert wait["off_s"] == pytest.approx(truth["longest_s"], abs=0.02)
    at = ("--at", f"{truth['longest_at_s'] + 0.1:.3f}", "--interval", "100ms")
    (row,) = [row for row in ebs.json("waits", *at, snapshot) if row["kind"] == "lock"]
    assert (row["function"], row["object"]) == ("look_up", "table_mutex")
    assert row["waker_function"] == "compact_table"
    info = ebs.info(snapshot)
    assert info["sampling_start_s"] < wait["time_s"] - 0.8
    assert info["sampling_end_s"] > wait["time_s"] + wait["off_s"] + 0.99


@pytest.mark.slow
@pytest.mark.parametrize("lifetimes", ["--track-threads", "--no-track-threads"])
def test_memory_and_disk_are_flat_over_fifty_windows(ebs, folder, start, lifetimes):
    """Processes come and go all the time, within the target and beside it."""
    churn = "while :; do /bin/true; /bin/true; /bin/true; sleep 0.01; done"
    neighbour = ebs.spawn("sh", "-c", churn)
    try:
        run = start(ebs, "--keep", "300ms", lifetimes, "-o", "k", "--", "sh", "-c", churn)
        time.sleep(4)
        began, memory, disk, descriptors = time.monotonic(), [], [], []
        while time.monotonic() < began + 50 * 0.3:
            time.sleep(0.1)
            memory.append(resident_kib(run.pid))
            disk.append(bytes_in(folder / "k"))
            descriptors.append(len(os.listdir(f"/proc/{run.pid}/fd")))
            assert len(parts(folder / "k")) <= 5
    finally:
        neighbour.kill()
        finish(neighbour, None)
    stop(run)
    third = len(disk) // 3
    assert min(disk[-third:]) < max(disk[:third])
    assert min(descriptors[-third:]) <= max(descriptors[:third])
    assert SANITIZED or memory[-1] < memory[0] + 1024


def test_a_long_region_fires(any_ebs):
    triggers = ("region:req*>190ms", "region:other>1ms", "wait:nobody>1ms")
    options = [word for trigger in triggers for word in ("--trigger", trigger)]
    options += ["--keep", "200ms", "--trigger-after", "300ms", "-o", "k"]
    done = any_ebs("run", *options, *stall(any_ebs, 2.5, 0.8))
    assert snapshots(any_ebs), done.stdout + done.stderr
    snapshot = snapshots(any_ebs)[0]
    assert "region request of thread server" in firings(any_ebs, snapshot)[0]
    assert f"wrote k/snapshots/{snapshot.name}" in done.stderr
    request = any_ebs.json("regions", snapshot)[0]
    assert request["longest_s"] >= json.loads(done.stdout)["longest_s"] > 0.19
    assert "no region has matched the trigger 'region:other>1ms'" in done.stderr
    assert "no thread has matched the trigger 'wait:nobody>1ms'" in done.stderr


@needs_root
def test_idle_threads_fire_only_if_they_are_chosen(ebs):
    options = ("run", "--keep", "1s", "-o", "k", "--trigger")
    ebs(*options, "wait>250ms", *stall(ebs, 1))
    assert not snapshots(ebs)
    ebs(*options, "wait:pool>250ms", *stall(ebs, 1))
    assert "thread pool" in firings(ebs, snapshots(ebs)[0])[0]


def test_tid_chooses_the_thread_and_a_wait_with_no_end_fires(any_ebs):
    target = any_ebs.spawn("sleep", 60)
    try:
        options = ("--keep", "1s", "--trigger", "wait>100ms", "--duration", "500ms", "-o", "k")
        any_ebs("run", "--tid", target.pid, *options)
    finally:
        target.kill()
        finish(target, None)
    (text,) = firings(any_ebs, snapshots(any_ebs)[0])
    assert f"({target.pid}) waited more than" in text


@pytest.mark.parametrize("switches", ["--switches", "--no-switches"])
def test_cpu_use_fires_once_while_it_is_high(ebs, switches):
    """The limit is low, since other tests take their share of the CPUs."""
    options = ("run", "--keep", "1s", "-e", "cpu-clock", switches, "--trigger", "cpu>4%/1s")
    ebs(*options, "-o", "k", "--", "sleep", 1.2)
    assert not snapshots(ebs)
    spin = ("timeout", 2, "sh", "-c", "while :; do :; done")
    ebs(*options, "-o", "k", "--", *spin, status=124)
    (snapshot,) = snapshots(ebs)
    (text,) = firings(ebs, snapshot)
    assert "CPU use was" in text


def test_triggers_are_rate_limited_and_their_files_capped(ebs):
    """tests/unit/triggers.c has the exact times."""
    options = (
        "run",
        "--keep",
        "200ms",
        "--trigger",
        "region:request>150ms",
        "--trigger-after",
        "0",
    )
    options += ("--trigger-every",)
    stalls = stall(ebs, 2.6, 0.2, 0.8, 1.4, 2)
    said = ebs(*options, "100ms", "--max-snapshots", 2, "-o", "k", *stalls).stderr
    written = [line.split("/")[-1] for line in said.splitlines() if "wrote k/snapshots" in line]
    assert len(written) > 2 and {path.name for path in snapshots(ebs)} == set(written[-2:])
    said = ebs(*options, "1h", "-o", "seldom", *stalls).stderr
    assert len(parts(ebs.folder / "seldom/snapshots")) == 1 and "too soon after a snapshot" in said


@needs_root
def test_a_full_disk_drops_the_oldest_data_and_recording_goes_on(ebs, folder, start):
    (folder / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=48k small disk && exec "$@"'
    small = ("unshare", "--mount", "sh", "-c", mount, "sh")
    if finish(ebs.spawn(*small, "true"), None).returncode:
        pytest.skip("cannot make a mount namespace")
    options = ("--keep", "1h", "--rotate", "100ms", "-o", "disk/k")
    run = start(ebs, *options, *stall(ebs, 60), prefix=small)
    disk = Path(f"/proc/{run.pid}/root{folder}/disk")
    while "oldest data is dropped" not in (line := run.stderr.readline()):
        assert line
    number = latest_number(disk / "k")
    wait_until(lambda: latest_number(disk / "k") > number + 3)
    ebs("snapshot", run.pid, "-o", "full.ebs")
    info = ebs.info("full.ebs")
    assert info["complete"] and info["sampling_start_s"] > 0 and len(info["windows"]) == 1
    assert any("No space left" in text for text in info["notices"])

    # With a second link to each part, dropping them frees nothing.
    run.send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    (disk / "other").mkdir()
    for part in parts(disk / "k"):
        os.link(part, disk / "other" / part.name)
    with pytest.raises(OSError):
        (disk / "other/filler").write_bytes(bytes(1 << 20))
    run.send_signal(signal.SIGCONT)
    wait_until(lambda: not parts(disk / "k"))
    assert "the disk is full" in ebs("snapshot", run.pid, status=1).stderr
    shutil.rmtree(disk / "other")
    wait_until(lambda: len(parts(disk / "k")) >= 3)
    ebs("snapshot", run.pid, "-o", "later.ebs")
    later = ebs.info("later.ebs")
    assert later["complete"] and later["sampling_start_s"] > info["sampling_end_s"]
    assert "answer" in ebs.shares("later.ebs")
    assert "has a hole" in stop(run)


def test_max_size_bounds_what_is_kept(ebs, folder):
    options = ("--keep", "1h", "--max-size", "16K", "--rotate", "100ms", "-o", "k")
    assert "--max-size holds less" in ebs("run", *options, *stall(ebs, 1.5)).stderr
    info = ebs.info("k")
    assert info["stop_reason"] == "application-exit" and info["sampling_start_s"] > 0
    assert bytes_in(folder / "k") <= 16 * 1024


@pytest.mark.parametrize(
    "options, words",
    [
        ("--trigger wait>1s", "add --keep"),
        ("--keep 1m --trigger wait", "in quotes"),
        ("--keep 1m --trigger disk>1s", "is not a trigger"),
        ("--keep 1m --trigger region>1s", "region:NAME>50ms"),
        ("--keep 1m --trigger cpu>90%", "cpu>90%/5s"),
        ("--keep 1m --trigger cpu>90%/1ms", "the least is 100ms"),
        ("--keep 1m --trigger wait>soon", "not a length of time"),
        ("--keep 1m --trigger wait:a>0", "all the time"),
        ("--keep 1m --trigger wait:a>1s --no-switches", "leave out --no-switches"),
        ("--keep 1m --trigger wait>1s --stacks none", "wait:worker>1s"),
        ("--keep 1m --trigger wait:2147483647>1s", "there is no thread"),
        ("--keep 1m --trigger cpu>90%/1s --no-switches -e page-faults", "add cpu-clock"),
        ("--keep 1m --trigger cpu>100%/1s --cpus index:0", "100% is one CPU"),
        ("--keep 1m --trigger cpu>9%/1m --duration 10s", "lengthen --duration"),
        (f"--keep 1m --trigger region:{'x' * 64}>1s", "63 bytes"),
        ("--keep 1m --max-snapshots 3", "no effect without a trigger"),
        ("--keep 1ms", "the least is 100ms"),
        ("--keep 1m --rotate 1h", "shorten it"),
        ("--rotate 1m -o /dev/null", "needs a folder"),
        ("--keep 1m -o /etc/passwd", "is not a folder"),
    ],
)
def test_mistakes_are_refused_with_the_remedy(ebs, folder, options, words):
    assert words in ebs("run", *options.split(), "--", "touch", "ran", status=2).stderr
    assert not os.listdir(folder)


def test_an_ordinary_user_is_told_to_choose_a_thread(user_ebs):
    if PARANOID < 2:
        pytest.skip("this kernel lets everyone take stacks at switches")
    said = user_ebs("run", "--keep", "1m", "--trigger", "wait>100ms", "--", "true", status=2).stderr
    assert "as root" in said and "'wait:worker>100ms'" in said


def test_a_command_that_is_not_found_leaves_no_folder(ebs, folder):
    ebs("run", "--keep", "1m", "--", "./missing", status=127)
    assert not os.listdir(folder)


def test_every_setting_has_its_place_in_an_activity(ebs, folder):
    options = "--keep 10m --rotate 1m --trigger cpu>50%/5s --trigger region:a<b>>1s"
    options += " --trigger-after 2s --trigger-every 5m --max-snapshots 3"
    xml = ebs("check", *options.split(), "--", "true").stdout
    assert (
        '<flight-recorder keep="10m" rotate="1m" trigger="cpu&gt;50%/5s; region:a&lt;b&gt;&gt;1s" '
        'trigger-after="2s" trigger-every="5m" max-snapshots="3"/>'
    ) in xml
    (folder / "a.xml").write_text(xml)
    assert ebs("check", "a.xml").stdout == xml
    assert "flight" not in ebs("check", "a.xml", "--keep", "none", "--rotate", "none").stdout


def test_counting_passes_over_those_settings(ebs, folder):
    options = ("--keep", "1m", "--trigger", "wait:main>1s", "-e", "page-faults")
    (folder / "a.xml").write_text(ebs("check", *options, *stall(ebs, 0.1)).stdout)
    assert "page-faults" in ebs("stat", "--config", "a.xml").stderr
    ebs("calibrate", "a.xml")
    assert 'trigger="wait:main&gt;1s"' in (folder / "a.xml").read_text()


def test_the_example_unit_starts_an_activity_that_is_sound(ebs):
    unit = (SOURCE / "examples/ebs-flight-recorder.service").read_text().replace("\\\n", " ")
    words = unit.partition("\nExecStart=")[2].splitlines()[0].replace("%%", "%").split()
    assert words[:2] == ["ebs", "run"] and words[-2] == "-o"
    assert 'trigger="cpu&gt;90%/30s"' in ebs("check", *words[2:-2]).stdout
