"""ebs as root, pointed at another user's process, in a folder that the user may write in."""

import os
import stat
import subprocess

import pytest
from harness import NOBODY, finish, needs_root

pytestmark = needs_root


@pytest.fixture
def victim(user_ebs):
    """The user's process, which is busy with a secret on its stack."""
    process = user_ebs.spawn(user_ebs.workload("secret"), stdin=subprocess.PIPE)
    process.secret = int(process.stdout.readline().strip('"\n'), 16)
    yield process
    finish(process)


def record(ebs, victim, *options, samples=20, **more):
    ebs("run", "--pid", victim.pid, "--max-samples", samples, *options, **more)


@pytest.mark.parametrize("options", [(), ("-o", "r000.ebs")])
def test_only_its_owner_can_read_a_result(ebs, user_ebs, victim, options):
    record(ebs, victim, *options, umask=0)
    status = (ebs.folder / "r000.ebs").lstat()
    assert (status.st_uid, status.st_mode) == (0, stat.S_IFREG | 0o600)
    assert "Permission denied" in user_ebs("report", "r000.ebs", status=1).stderr


def test_a_file_that_the_user_holds_open_gets_nothing(ebs, victim):
    planted = ebs.folder / "out.ebs"
    planted.touch(0o666)
    os.chown(planted, NOBODY, NOBODY)
    with planted.open("rb") as held:
        record(ebs, victim, "-o", "out.ebs")
        assert held.read() == b""
    assert planted.stat().st_uid == 0 and ebs.info("out.ebs")["samples"] == 20


@pytest.mark.parametrize("options", [(), ("-o", "r000.ebs")])
@pytest.mark.parametrize("kind", ["symbolic", "dangling", "hard", "fifo"])
def test_what_is_planted_at_the_results_name_is_not_followed(ebs, victim, kind, options):
    private = ebs.folder / "private"
    private.mkdir(0o700)
    (private / "precious").write_text("precious")
    for name in ("r000.ebs", "r000.ebs.old"):
        planted = ebs.folder / name
        if kind == "hard":
            os.link(private / "precious", planted)
        elif kind == "fifo":
            os.mkfifo(planted)
        else:
            planted.symlink_to(private / ("precious" if kind == "symbolic" else "new"))
    record(ebs, victim, *options)
    assert {path.name: path.read_text() for path in private.iterdir()} == {"precious": "precious"}
    result = ebs.folder / ("r000.ebs" if options else "r001.ebs")
    assert result.lstat().st_mode == stat.S_IFREG | 0o600
    assert ebs.info(result)["samples"] == 20


def number(value):
    """As a column holds it: seven bits a byte."""
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length(), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


@pytest.mark.parametrize("stacks", ["auto", "dwarf", "fp"])
def test_stack_bytes_never_reach_the_file(ebs, victim, stacks):
    record(ebs, victim, "--stacks", stacks, "--switch-stacks", samples=200)
    unpack = ebs.spawn(ebs.tool("unpack_result"), "r000.ebs", errors=None, encoding="latin-1")
    with unpack:
        columns = unpack.stdout.buffer.read()
    assert unpack.returncode == 0
    assert b"spin_on_false_frame\0" in columns
    # A caller is stored less 1, and perhaps as a difference: the middle bytes would show even so.
    secret = victim.secret
    for spelling in (secret.to_bytes(8, "little"), number(secret), number(2 * secret)):
        assert spelling[1:6] not in columns
    assert f"{secret >> 8:x}".encode() not in columns
