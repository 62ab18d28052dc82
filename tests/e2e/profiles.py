"""Builds small programs, records them, and reads their stacks."""

import json
import re
import shutil
import subprocess
from collections import namedtuple

import pytest
from harness import SOURCE, finish

WORKLOADS = SOURCE / "tests" / "workloads"

Frame = namedtuple("Frame", "function module address")


class Stack:
    """Frames run from the outermost to the leaf."""

    def __init__(self, samples, whole, frames):
        self.samples = samples
        self.whole = whole
        self.frames = [Frame(*frame) for frame in frames]
        self.names = [frame.function for frame in self.frames]

    def __repr__(self):
        return f"{self.samples} {'' if self.whole else '[truncated];'}{';'.join(self.names)}"

    def has(self, *names):
        """Whether these functions call one another directly, in this order."""
        return any(tuple(self.names[i : i + len(names)]) == names for i in range(len(self.names)))


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def shell(folder, command):
    subprocess.run(command, shell=True, check=True, cwd=folder)


def build(folder, output, source, flags="", compiler="gcc", suffix=".c"):
    """Compiles text that may use the workloads' macros."""
    name = output.split(".")[0] + suffix
    (folder / name).write_text(source)
    include = f"-D_GNU_SOURCE -include {WORKLOADS / 'workload.h'}"
    shell(folder, f"{compiler} -O2 {include} {name} -o {output} {flags}")
    return folder / output


def build_stacks(folder, flags):
    """The `stacks` workload, with other flags."""
    shell(folder, f"gcc -O2 -D_GNU_SOURCE -pthread {WORKLOADS / 'stacks.c'} -o program {flags}")
    return folder / "program"


def build_id(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def read_stacks(ebs, result="r.ebs"):
    lines = finish(ebs.spawn(ebs.tool("list_stacks"), result)).stdout.splitlines()
    return [Stack(**json.loads(line)) for line in lines]


def record(ebs, *command, options=(), **settings):
    """Returns the stacks, and the JSON lines that the command printed as one dictionary."""
    output = ebs(
        "run", "-o", "r.ebs", "--events", "cpu-clock", *options, "--", *command, **settings
    ).stdout
    truth = {}
    for line in output.splitlines():
        if line.startswith("{"):
            truth.update(json.loads(line))
    return read_stacks(ebs), truth


def count(stacks):
    return sum(stack.samples for stack in stacks)


def share(stacks, condition):
    assert count(stacks) > 0
    return count(filter(condition, stacks)) / count(stacks)


def through(stacks, name, at_least=20):
    found = [stack for stack in stacks if name in stack.names]
    assert count(found) >= at_least, stacks
    return found


def assert_whole(stacks, *names):
    """Nearly all, since a sample may catch a page of the stack that is not yet mapped."""
    assert share(stacks, lambda stack: stack.whole and stack.has(*names)) >= 0.97, stacks
