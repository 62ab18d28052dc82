"""Python's frames on arm64, from the guest's PMU. The results are read here."""

import base64
import os
import subprocess

import guest
import pytest
from harness import SOURCE
from profiles import read_stacks
from runtimes import PROGRAMS, assert_split

# The guest's clock and cycles run on while QEMU waits for a CPU, which would upset the split.
pytestmark = [pytest.mark.guest, pytest.mark.unsanitized, pytest.mark.alone]

PACKAGES = ("python3.11-minimal", "libpython3.11-minimal", "libexpat1")
# Emulated, one round of the inner loop takes so long that short slices would overrun.
PYTHON = (
    "env SLICE_S=0.07 LD_LIBRARY_PATH=lib/aarch64-linux-gnu PYTHONHOME=usr usr/bin/python3.11 -S"
)
RUNNERS = {"root": "", "user": "as-user"}


@pytest.fixture(scope="module")
def results():
    guest.need_tools()
    cache = os.environ.get("EBS_GUEST_CACHE", SOURCE / "build/guest")
    fetch = [SOURCE / "tests/guest/fetch", cache, "packages", *PACKAGES]
    root = subprocess.check_output(fetch, text=True).strip()
    commands = {
        who: f"{runner} ebs run --events cycles --rate 300 -o {who}.ebs -- {PYTHON} split.py 4"
        f" >/dev/null; base64 {who}.ebs"
        for who, runner in RUNNERS.items()
    }
    added = [f"{root}/usr/bin", f"{root}/usr/lib/python3.11", f"{root}/lib", PROGRAMS / "split.py"]
    setup = "mkdir -p usr/lib; mv bin usr; mv python3.11 usr/lib"
    return guest.boot({"setup": setup, **commands}, *(f"--add={path}" for path in added))


@pytest.mark.parametrize("who", RUNNERS)
def test_the_split(ebs, results, who):
    assert results[who].status == 0, results[who].stderr
    (ebs.folder / "r.ebs").write_bytes(base64.b64decode(results[who].stdout))
    names = ("heavy", "Worker.medium", "légère")
    assert_split(read_stacks(ebs), names, ("<module>", "plain"), "add_up")
