"""Runs several shell commands in one boot of the QEMU guest, or the same on this machine."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import IS_ROOT, NOBODY, SOURCE, finish

TIMEOUT_S = 1500
MARK = "\x1e"
# Under --icount the CPUs take turns, and a turn of the collector's can make an interrupt late.
ON_ONE_CPU = "taskset -c $(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    def json(self):
        """Every JSON document on standard output, in order."""
        assert self.status == 0, self.stderr
        documents, rest = [], self.stdout.strip()
        while rest:
            document, end = json.JSONDecoder().raw_decode(rest)
            documents.append(document)
            rest = rest[end:].lstrip()
        return documents


def record(options, command, *reports, runner=""):
    """A command that prints the workload's truth, then `info` and each report as JSON."""
    lines = ["rm -f r.ebs", f"{runner} ebs run -o r.ebs {options} -- {command}"]
    return "; ".join(lines + [f"ebs {words} r.ebs --format json" for words in ("info", *reports)])


def events_of(info):
    return {event["name"]: event for event in info["events"]}


def notices_with(info, *words):
    return [text for text in info["notices"] if all(word in text for word in words)]


def assert_split(rows, points=3):
    """`rows` is a report on the `split` workload."""
    weights = {row["function"]: row["self"] for row in rows}
    total = weights["heavy"] + weights["medium"] + weights["light"]
    for name, share in (("heavy", 50), ("medium", 30), ("light", 20)):
        assert 100 * weights[name] / total == pytest.approx(share, abs=points), weights
    assert total > 0.8 * sum(row["self"] for row in rows), weights


def script(commands):
    """Each command runs under `sh -e`, and its status and streams are printed between marks."""
    return "\n".join(
        f"sh -ec {shlex.quote(command)} >.stdout 2>.stderr; printf '{MARK}%s{MARK}' $?; "
        f"cat .stdout; printf '{MARK}'; cat .stderr"
        for command in commands.values()
    )


def outcomes(commands, process):
    fields = process.stdout.split(MARK)[1:]
    assert process.returncode == 0 and len(fields) == 3 * len(commands), process.stderr
    return {
        name: Outcome(int(fields[3 * i]), fields[3 * i + 1], fields[3 * i + 2])
        for i, name in enumerate(commands)
    }


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def need_tools():
    for tool in ("qemu-system-aarch64", "aarch64-linux-gnu-gcc", "cpio", "apt-get"):
        if not shutil.which(tool):
            pytest.skip(f"the guest needs {tool}")


def boot(commands, *options, files=None):
    """From {name: command} to {name: Outcome}. `options` are those of tests/guest/run, and `files`
    is {path: text} for the working folder."""
    need_tools()
    with tempfile.TemporaryDirectory(prefix="ebs-guest-") as name:
        write_files(Path(name), files or {})
        added = [f"--add={path}" for path in Path(name).iterdir()]
        run = [SOURCE / "tests/guest/run", f"--timeout={TIMEOUT_S}", *map(str, options), *added]
        process = subprocess.run(
            [*run, script(commands)], capture_output=True, encoding="utf-8", errors="replace"
        )
    return outcomes(commands, process)


def on_host(ebs, commands, files):
    """As `boot`, but here, in the folder of `ebs`."""
    drop = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups" if IS_ROOT else ""
    write_files(ebs.folder, {**files, "bin/as-user": f'#!/bin/sh\nexec {drop} "$@"\n'})
    (ebs.folder / "bin/as-user").chmod(0o755)
    ebs.folder.chmod(0o777)
    path = f"{ebs.folder}/bin:{ebs.programs}:{ebs.programs}/workloads:{os.environ['PATH']}"
    shell = ebs.spawn("sh", "-c", script(commands), env={"PATH": path})
    return outcomes(commands, finish(shell, timeout=TIMEOUT_S))
