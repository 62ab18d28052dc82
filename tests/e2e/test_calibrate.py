"""Batch calibration with software events. test_hardware.py has the case of several passes."""

import csv
import json
import os
import re
import shutil
import signal

import pytest
from harness import CPUS, SOURCE, finish, needs_root, needs_two_cpus, wait_until

FAULT_RATE = 20000
FAULTS = """\
<?xml version="1.0"?>
<!-- Tuned by ebs calibrate: sample-after="1" is not an attribute. -->
<activity name='é'>
\t<application command="./app" directory="data"><arg>0.2</arg></application>

\t<sampling rate = "500"
\t          calibration="ALL">
\t\t<event name='page-faults'/> <!-- the one that matters -->
\t\t<event sample-after=" 77777 "
\t\t       calibrate="true" name="cpu-clock"></event>
\t\t<event-group name="g" file="groups.xml"/>
\t</sampling>
</activity>
"""
GROUPS = """<events><group name="g"><event name="minor-faults" optional="true"/>
    <ratio name="minor" of="minor-faults" per="page-faults"/></group></events>"""


def job(ebs, text=FAULTS, encoding="utf-8"):
    (ebs.folder / "job" / "data").mkdir(parents=True, exist_ok=True)
    shutil.copy(ebs.workload("paced_faults"), ebs.folder / "job" / "app")
    (ebs.folder / "job" / "groups.xml").write_text(GROUPS)
    (ebs.folder / "job" / "a.xml").write_bytes(text.encode(encoding))
    return "job/a.xml"


def shell_activity(ebs, name, script, rest=""):
    (ebs.folder / name).write_text(
        f'<activity><application command="sh"><arg>-c</arg><arg>{script}</arg></application>'
        f'<sampling><event name="page-faults"/></sampling>{rest}</activity>'
    )
    return name


def calibrate(ebs, *arguments, **options):
    done = ebs("calibrate", "--format", "json", *arguments, **options)
    return {row["event"]: row for row in json.loads(done.stdout)}


def without_values(text):
    return re.sub(r'(?<!: )sample-after=(["\'])\d+', r"sample-after=\1N", text)


def test_counts_are_true_and_the_written_file_gives_the_target_rate(any_ebs):
    source = job(any_ebs, FAULTS.replace("0.2", "0.5"))
    rows = calibrate(any_ebs, source, "--repeat", "2", "--output-dir", "out/deep")
    faults = rows["page-faults"]
    assert faults["count"] == pytest.approx(0.5 * FAULT_RATE, rel=0.03)
    assert faults["cpu_s"] > 0.49 and 0 <= faults["spread_pct"] < 1
    assert faults["sample_after"] == pytest.approx(
        faults["count"] / faults["cpu_s"] / 500, rel=0.12
    )
    assert {row["status"] for row in rows.values()} == {"ok"}

    truth = json.loads(any_ebs("run", "--config", faults["output"]).stdout)
    events = {event["name"]: event for event in any_ebs.info()["events"]}
    for event in events.values():
        assert not event["calibrated"]
        assert event["sample_after"] == rows[event["name"]]["sample_after"]
        # The two clocks differ by the time that a hypervisor steals.
        assert event["samples"] / (events["cpu-clock"]["counted"] / 1e9) < 600
        # An ordinary user's clock takes no samples in the kernel, where the faults are served.
        if any_ebs.privileged or event["name"] != "cpu-clock":
            assert event["samples"] / truth["cpu_s"] > 400


@pytest.mark.parametrize(
    "encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_values_and_paths_change(ebs, encoding, line_end):
    source = job(ebs, FAULTS.replace("\n", line_end).replace("0.2", "0.02"), encoding)
    before = (ebs.folder / source).read_bytes()
    calibrate(ebs, source)
    expected = before.decode(encoding)
    for old, new in [
        ("./app", "../job/app"),
        ('"data"', '"../job/data"'),
        ("ALL", "per-event"),
        ("'page-faults'", "'page-faults' sample-after='N'"),
        (" 77777 ", "N"),
        ('"true"', '"false"'),
        (
            '"groups.xml"/>',
            f'"../job/groups.xml"/>{line_end}'
            '\t\t<event name="minor-faults" sample-after="N" optional="true"/>',
        ),
    ]:
        expected = expected.replace(old, new)
    written = (ebs.folder / "calibrated" / "a.xml").read_bytes()
    assert without_values(written.decode(encoding)) == expected
    assert written[:4] == before[:4] and (ebs.folder / source).read_bytes() == before
    assert 'ratio name="minor"' in ebs("check", "calibrated/a.xml").stdout


def test_paths_hold_when_the_output_folder_is_a_link(ebs):
    (ebs.folder / "far" / "away").mkdir(parents=True)
    (ebs.folder / "out").symlink_to("far/away")
    calibrate(ebs, job(ebs, FAULTS.replace("0.2", "0.02")), "--output-dir", "out")
    assert str(ebs.folder.resolve() / "job" / "app") in ebs("check", "out/a.xml").stdout


@pytest.mark.parametrize(
    "options",
    [
        ("--rate", "50", "--cpus", "available", "--no-switches", "--duration", "1h", "--over-time"),
        ("--events", "cs,page-faults", "--env", "A=b", "--terminate", "--kill-after", "1"),
        ("--stacks", "none", "--", "sh", "-c", "true && true"),
    ],
)
@pytest.mark.parametrize("source", ["job/a.xml", "hotspots", None])
def test_options_are_written_into_the_file(ebs, source, options):
    job(ebs, FAULTS.replace("0.2", "0.02"))
    command = () if source == "job/a.xml" or "--" in options else ("--", "true")
    arguments = (*([source] if source else []), *options, *command)
    (output,) = {row["output"] for row in calibrate(ebs, *arguments).values()}

    def settings(*arguments):
        return re.sub(' (sample-after|calibrat[a-z]+)="[^"]*"', "", ebs("check", *arguments).stdout)

    assert settings(output) == settings(*arguments)


def test_each_event_has_its_status(ebs):
    events = """<event name="page-faults" sample-after="101"/><event name="major-faults"/>
        <event name="minor-faults:period=1000003" calibrate="true"/>
        <event name="absent_pmu/x/" optional="true"/>"""
    text = re.sub("<sampling.*</sampling>", f"<sampling>{events}</sampling>", FAULTS, flags=re.S)
    rows = calibrate(ebs, job(ebs, text))
    assert [row["status"] for row in rows.values()] == ["fixed", "too-rare", "ok", "left-out"]
    assert rows["page-faults"]["sample_after"] == 101 and rows["major-faults"]["sample_after"] == 1
    assert rows["page-faults"]["spread_pct"] is None
    value = rows["minor-faults"]["sample_after"]
    assert f'"minor-faults" sample-after="{value}"' in ebs("check", "calibrated/a.xml").stdout


def test_spread_is_the_range_of_the_counts(ebs):
    script = f"echo >>runs; exec {ebs.workload('paced_faults')} 0.1 $(($(wc -l &lt;runs) * 50000))"
    row = calibrate(ebs, shell_activity(ebs, "a.xml", script), "--repeat", "3")["page-faults"]
    assert (ebs.folder / "runs").read_text() == "\n" * 3
    assert row["count"] == pytest.approx(10000, rel=0.06)
    assert row["spread_pct"] == pytest.approx(100, abs=6)


def test_one_failing_activity_does_not_stop_the_others(ebs):
    (ebs.folder / "malformed.xml").write_text("<activity>")
    (ebs.folder / "absent.xml").write_text('<activity><application command="./no"/></activity>')
    fails = shell_activity(ebs, "fails.xml", "exit 3")
    noisy = shell_activity(ebs, "noisy.xml", "echo 'a,\"b'")
    names = ["malformed.xml", "missing.xml", "absent.xml", fails, noisy]
    done = ebs("calibrate", *names, "--format", "csv", status=1)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["activity"] for row in rows] == names
    assert [row["status"] for row in rows] == ["invalid", "invalid", "failed", "failed", "ok"]
    assert os.listdir(ebs.folder / "calibrated") == [noisy]
    for words in ("malformed.xml:1:", "fails.xml: sh ended with status 3", 'a,"b'):
        assert words in done.stderr


def test_inputs_are_never_overwritten(ebs):
    name = shell_activity(ebs, "a.xml", "touch started")
    for folder in ("linked", "groups", "other"):
        (ebs.folder / folder).mkdir()
    (ebs.folder / "linked" / name).symlink_to("../a.xml")
    (ebs.folder / "groups" / name).write_text(GROUPS)
    for folder in (".", "linked", "groups"):
        refused = ebs("calibrate", name, "--output-dir", folder, status=2)
        assert "never overwritten" in refused.stderr
    assert "--rate" in ebs("calibrate", name, "--rate", "0", status=2).stderr
    assert not (ebs.folder / "started").exists()
    ebs("calibrate", name, shell_activity(ebs, "other/a.xml", "true"))
    assert sorted(os.listdir(ebs.folder / "calibrated")) == ["a-2.xml", "a.xml"]


def test_only_the_marked_region_is_counted(ebs):
    for fifo in ("ctl", "ack"):
        os.mkfifo(ebs.folder / fifo)
    work = ebs.workload("paced_faults")
    tell = "echo %s >ctl; read answer &lt;ack"
    script = f"{work} 0.1; {tell % 'enable'}; {work} 0.1 50000; {tell % 'disable'}; {work} 0.1"
    control = '<control paused="true" fifo="ctl" ack="ack"/>'
    row = calibrate(ebs, shell_activity(ebs, "a.xml", script, control))["page-faults"]
    assert row["count"] == pytest.approx(5000, rel=0.06)


@needs_two_cpus
def test_only_the_masked_cpus_are_counted(ebs):
    work = ebs.workload("paced_faults")
    script = f"taskset -c {CPUS[0]} {work} 0.1; taskset -c {CPUS[1]} {work} 0.1 100000"
    name = shell_activity(ebs, "a.xml", script)
    row = calibrate(ebs, name, "--cpus", CPUS[1])["page-faults"]
    assert row["count"] == pytest.approx(10000, rel=0.06)


def test_an_attached_process_and_a_terminated_application(any_ebs):
    endless = (any_ebs.workload("paced_faults"), "100")
    options = ("--events", "page-faults", "--rate", "100", "--delay", "0.2", "--duration", "1")
    process = any_ebs.spawn(*endless)
    try:
        attached = calibrate(any_ebs, *options, "--pid", process.pid)
        assert process.poll() is None
    finally:
        process.kill()
        finish(process, None)
    launched = calibrate(any_ebs, *options, "--terminate", "--", *endless)
    for rows in (attached, launched):
        assert rows["page-faults"]["sample_after"] == pytest.approx(FAULT_RATE / 100, rel=0.3)


@needs_root
def test_a_whole_machine_is_counted_over_its_busy_time(ebs):
    command = ("--", ebs.workload("paced_faults"), "0.3")
    rows = calibrate(ebs, "--events", "page-faults,cpu-clock", "--system-wide", *command)
    assert rows["page-faults"]["count"] >= 0.3 * FAULT_RATE
    assert 0.25 < rows["page-faults"]["cpu_s"] <= rows["cpu-clock"]["count"] / 1e9 * 1.02
    assert rows["cpu-clock"]["sample_after"] == pytest.approx(1e6, rel=0.1)


def test_an_interrupted_batch_keeps_what_it_has_finished(ebs):
    names = [
        shell_activity(ebs, "a.xml", "true"),
        shell_activity(ebs, "b.xml", "touch started; exec sleep 100"),
        shell_activity(ebs, "c.xml", "true"),
    ]
    process = ebs.start("calibrate", *names, "--format", "json")
    wait_until((ebs.folder / "started").exists)
    process.send_signal(signal.SIGTERM)
    rows = json.loads(finish(process, 1).stdout)
    assert [row["status"] for row in rows] == ["ok", "interrupted", "interrupted"]
    assert os.listdir(ebs.folder / "calibrated") == ["a.xml"]


def test_the_job_array_script_shares_out_the_activities(ebs):
    names = [shell_activity(ebs, f"{name}.xml", f"echo {name} >>runs") for name in "abc"]
    array = {"SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_MAX": "2"}
    for task in "12":
        variables = {**array, "SLURM_ARRAY_TASK_ID": task, "EBS": ebs.path, "REPEAT": "1"}
        finish(ebs.spawn(SOURCE / "examples" / "calibrate-array.sbatch", *names, env=variables))
    assert (ebs.folder / "runs").read_text().split() == ["a", "c", "b"]
    tables = ["calibration-0.csv", "calibration-1.csv"]
    assert sorted(os.listdir(ebs.folder / "calibrated")) == sorted(names + tables)
