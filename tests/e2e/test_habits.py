"""What perf's users type gets an error with ebs's spelling."""


import os

import pytest


@pytest.mark.parametrize(
    "typed, spellings",
    [
        ("run -p 1", ["--pid PID"]),
        ("-a -- true", ["--system-wide"]),
        ("run -g -- true", ["--stacks fp"]),
        ("run -F 99 -- true", ["--rate HZ"]),
        ("run -agF99", ["--system-wide", "--stacks", "--rate"]),
        ("run --call-graph=dwarf true", ["--stacks"]),
        ("run -C 0", ["--cpus MASK"]),
        ("report -C 0", ["--cpu LIST"]),
        ("report -g", ["--tree top-down"]),
        ("report -i perf.data", ["the file's name"]),
        ("run --pid 1 -- /bin/sleep 5", ["--duration 5"]),
        ("run -pid 1", ["did you mean --pid?"]),
        ("info -a", ["see 'ebs info --help'"]),
    ],
)
def test_the_error_gives_ebss_spelling(ebs, typed, spellings):
    said = ebs(*typed.split(), status=2).stderr
    assert all(spelling in said for spelling in spellings), said
    assert not os.listdir(ebs.folder)
