"""ebs top: its plain tables against known truths, and its screen in tmux."""

import csv
import io
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import finish, needs_root, wait_until
from machine import needs_uprobes
from terminal import PROMPT, Terminal, needs_tmux

QUICK = "--interval 200ms"


@pytest.fixture
def terminal(ebs):
    opened = Terminal(ebs)
    yield opened
    opened.close()


def last_window(rows):
    return [row for row in rows if row["time_s"] == rows[-1]["time_s"]]


def names(text):
    """The last word of each row on the screen."""
    lines = text.splitlines()
    titles = [
        i for i, line in enumerate(lines) if i > 1 and re.search(r"\b(self|total|samples)▼? ", line)
    ]
    return [line.split()[-1] for line in lines[titles[-1] + 1 : -1] if line] if titles else []


def test_shares_are_the_known_ones_and_those_of_the_saved_result(any_ebs):
    split = any_ebs.workload("split")
    done = any_ebs("top", "--format", "json", "--window", "1m", "-o", "last.ebs", "--", split, 1)
    rows = last_window(json.loads(done.stdout))
    shares = {row["function"]: row["self_pct"] for row in rows}
    assert [shares[name] for name in ("heavy", "medium", "light")] == pytest.approx(
        [50, 30, 20], abs=7
    )
    assert '"cpu_s"' in done.stderr and {row["lost"] for row in rows} == {0}
    saved = any_ebs.json("report", "--no-inline", "last.ebs")
    assert {(row["function"], row["self"], row["total"]) for row in rows} == {
        (row["function"], row["self"], row["total"]) for row in saved
    }


def test_the_window_forgets_what_is_older(ebs, folder):
    script = f"{ebs.workload('split')} 0.3; sleep 1.5"
    options = ("--format", "json", "--window", "500ms", *QUICK.split())
    rows = json.loads(ebs("top", "--by", "thread", *options, "--", "sh", "-c", script).stdout)
    assert max(row["window_s"] for row in rows) == pytest.approx(0.5)
    assert "split" in {row["name"] for row in rows}
    assert {row["name"] for row in last_window(rows)} == {"sh", "sleep"}
    assert not list(folder.iterdir())


def test_a_thread_runs_for_the_time_that_it_says(ebs):
    options = ("--by", "thread", "--events", "none", "--window", "1m", "--format", "csv")
    done = ebs("top", *options, "--", ebs.workload("duty"), 1, 25)
    rows = last_window(list(csv.DictReader(io.StringIO(done.stdout))))
    assert rows[0]["name"] == "worker"
    running_s = float(rows[0]["running_pct"]) / 100 * float(rows[0]["window_s"])
    assert running_s == pytest.approx(0.25, rel=0.3)


@needs_uprobes
def test_each_event_has_its_exact_count(ebs, folder):
    shutil.copy(ebs.workload("probed"), folder)
    options = ("--events", "usdt:./probed:shop:*", "--by", "event", "--window", "1m")
    rows = json.loads(ebs("top", *options, "--format", "json", "--", "./probed", 200, 0.001).stdout)
    counts = {row["event"].rpartition(":")[2]: row["self"] for row in last_window(rows)}
    assert counts == {"order": 200, "refund": 20}


@needs_root
def test_off_cpu_brings_the_stacks_that_it_needs(ebs):
    options = ("--event", "off-cpu", "--no-kernel", "--format", "json", "--window", "1m")
    rows = json.loads(ebs("top", *options, "--", ebs.workload("probed"), 5, 0.1).stdout)
    totals = {row["function"]: row["total"] for row in last_window(rows)}
    assert totals["serve"] >= 0.5e9


def test_a_pipe_gets_three_plain_tables_and_its_end_stops_all(ebs):
    top = ebs.start("top", *QUICK.split(), "--", ebs.workload("split"), 100)
    text = ""
    while not re.search(r"heavy\n.*thread +name\n.* split\n.*cpu +self", text, re.S):
        line = top.stdout.readline()
        assert line, text
        text += line
    assert "\x1b" not in text and "no records lost" in text
    thread = re.search(r"(\d+)\.\d+ +split\n", text)[1]
    top.stdout.close()
    top.stdout = None
    finish(top)
    assert not Path(f"/proc/{thread}").exists()


def test_losses_are_said(ebs):
    top = ebs.start("top", *QUICK.split(), "--rate", 10000, "--", ebs.workload("split"), 100)
    assert "last" in top.stdout.readline()
    top.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    top.send_signal(signal.SIGCONT)
    headings = (line for line, _ in zip(top.stdout, range(2000)))
    assert any(re.search(r"; [\d,]+ records lost", line) for line in headings)
    top.terminate()
    assert "samples were lost because" in finish(top, -signal.SIGTERM).stderr


@pytest.mark.parametrize(
    "options, words",
    [
        ("--window 0", "give from 100ms to 10m"),
        ("--interval soon", "--interval: "),
        ("--by thraed", "did you mean thread?"),
        ("--by thread,function", "top takes one key"),
        ("--event page-faults", "to sample it, write --events"),
        ("--focus (", "--focus: "),
        ("--keep 1m", "unknown option --keep"),
        ("-o absent/r.ebs", "cannot write the result"),
    ],
)
def test_bad_options_start_nothing(ebs, folder, options, words):
    assert words in ebs("top", *options.split(), "--", "touch", "ran", status=2).stderr
    assert not list(folder.iterdir())


def test_nothing_is_printed_during_the_delay(ebs):
    options = (*QUICK.split(), "--delay", "1s", "--format", "json")
    rows = json.loads(
        ebs("top", *options, "--duration", "1.6s", "--", ebs.workload("split"), 9).stdout
    )
    assert rows and all(row["window_s"] <= row["time_s"] - 1 for row in rows)
    assert json.loads(ebs("top", *options, "--", "true").stdout) == []


def test_a_filter_that_never_matches_is_an_error(ebs):
    done = ebs("top", "--thread", "nobody", "--", "sleep", 0.1, status=2)
    assert "nobody" in done.stderr and "/proc/" not in done.stderr


@needs_tmux
def test_keys_sort_filter_open_pause_and_save(ebs, terminal):
    terminal.enter(f"ebs top {QUICK} --window 1m -- split 100; echo status $?")
    terminal.wait_for(lambda text: names(text)[:3] == ["heavy", "medium", "light"])
    terminal.press("p")
    paused = terminal.wait_for("paused")
    time.sleep(0.6)
    assert terminal.text() == paused

    terminal.press("s")
    terminal.wait_for(lambda text: "total▼" in text and "heavy" not in names(text)[:3])
    terminal.press("<", "/", "E", "d", "i", "u", "Enter")
    terminal.wait_for(lambda text: names(text) == ["medium"] and "names with Ediu" in text)
    terminal.press("Enter")
    callers = terminal.wait_for("callers and callees of medium")
    assert re.search(r"100\.0%.* caller +split +work\n.* caller +split +main\n", callers), callers
    terminal.press("Left", "Left", "2")
    terminal.wait_for(lambda text: names(text) == ["split"] and "switches/s" in text)
    terminal.press("Enter")
    terminal.wait_for(lambda text: re.search(r"^thread \d+$", text, re.M) and "heavy" in text)

    terminal.press("Left", "1", "w")
    command = re.search(r"next: ebs (.*)", terminal.wait_for("wrote r000.ebs"))[1]
    share = ebs.shares(*command.split()[1:], "--no-inline")["heavy"]
    assert re.search(rf"{share:.1f}% .* heavy\n", paused), (share, paused)
    terminal.press("p")
    samples = re.search(r"in [\d,]+ samples", paused)[0]
    terminal.wait_for(lambda text: "paused" not in text and samples not in text)
    terminal.press("q")
    assert "wrote r000.ebs" in terminal.wait_for("status 0")


@needs_tmux
def test_it_follows_the_size_and_shows_names_as_text(ebs, folder, terminal):
    shutil.copy(ebs.workload("split"), folder / "\x1b]2;x\x07日本")
    terminal.enter(f"ebs top {QUICK} --by thread -- ./?]2* 100")
    terminal.wait_for(lambda text: names(text) == [r"\x1b]2;x\x07日本"])
    assert terminal.ask("pane_title") != "x"
    terminal.tmux("resize-window", "-x", 50, "-y", 10)
    terminal.wait_for(lambda text: "switches/s" not in text and r"\x1b]2" in text and "~" in text)
    terminal.tmux("resize-window", "-x", 2, "-y", 2)
    terminal.wait_for("e~")
    terminal.tmux("resize-window", "-x", 150, "-y", 40)
    terminal.wait_for(lambda text: "switches/s" in text and "w save" in text.splitlines()[39])
    terminal.press("q")
    terminal.wait_for(PROMPT)


@needs_tmux
def test_the_last_seconds_stay_and_the_output_follows(terminal):
    terminal.enter("ebs top -- sh -c 'split 0.2; seq 100000; exit 7'; echo status $?")
    text = terminal.wait_for("the target has ended")
    assert "heavy" in names(text) and "cpu_s" not in text
    terminal.press("q")
    assert "99999\n100000\n" in terminal.wait_for("status 7")


@needs_tmux
@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", "SIGTERM", "SIGHUP", "SIGSYS", "SIGKILL"])
def test_the_terminal_is_restored(ebs, folder, terminal, ending):
    sleeper = ebs.spawn("sleep", 100)
    top = f"sh -c 'echo $$ >pid; ulimit -c 0; exec ebs top {QUICK} --pid {sleeper.pid}'"
    try:
        # This shell, unlike bash, leaves the terminal's modes as it finds them.
        terminal.enter("exec sh -i")
        terminal.enter(f"stty -g >before; {top}")
        terminal.wait_for("no records lost")
        assert not terminal.is_as_the_shell_left_it()
        if ending.startswith("SIG"):
            os.kill(int((folder / "pid").read_text()), signal.Signals[ending])
        else:
            terminal.press(ending)
        wait_until(terminal.is_as_the_shell_left_it)
        terminal.enter("stty -g >after; echo compared $((6 * 7))")
        terminal.wait_for("compared 42")
        assert (folder / "after").read_text() == (folder / "before").read_text()
        if ending == "C-z":
            terminal.enter("fg")
            terminal.wait_for("q quit")
            terminal.press("q")
            wait_until(terminal.is_as_the_shell_left_it)
    finally:
        sleeper.kill()
        finish(sleeper, None)


@needs_tmux
def test_an_error_and_an_unknown_terminal_are_explained(terminal):
    terminal.enter("ebs top -- ./absent; echo status $?")
    assert "cannot run ./absent" in terminal.wait_for("status 127")
    terminal.enter("clear; TERM=unheard-of ebs top -- true; echo status $?")
    assert "TERM=xterm" in terminal.wait_for("status 0").replace("\n", "")
