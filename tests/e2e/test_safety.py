"""ebs as root, pointed at another user's process, in a folder that the user may write in."""

import os
import stat
import struct
import subprocess

import pytest
from harness import NOBODY, finish, needs_root
from profiles import build, build_id, shell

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


def plant(link, target):
    link.symlink_to(target)
    os.lchown(link, NOBODY, NOBODY)


@pytest.fixture
def private(ebs):
    """A folder of root's, at which the user's link `way` points."""
    (ebs.folder / "private").mkdir(0o700)
    plant(ebs.folder / "way", "private")
    return ebs.folder / "private"


WRITERS = {
    "run": (2, "run -o {}/out -- true"),
    "export": (1, "export a.ebs --format folded -o {}/out"),
    "view": (1, "view a.ebs --no-open -o {}/out"),
    "calibrate": (2, "calibrate --events cpu-clock --output-dir {}/out -- true"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_nothing_is_written_through_the_users_link_to_a_folder(ebs, private, writer):
    status, command = WRITERS[writer]
    ebs.make_result("a.ebs")
    (ebs.folder / "detour").symlink_to("way")
    for way in ("way", "detour"):
        refusal = ebs(*command.format(way).split(), status=status, env={"SUDO_UID": "0"})
        assert "another user's symbolic link" in refusal.stderr
    assert not os.listdir(private)
    ebs(*command.format("detour").split(), env={"SUDO_UID": str(NOBODY)})
    assert os.listdir(private) == ["out"]


def test_an_empty_name_is_no_folder(ebs):
    ebs("calibrate", "--output-dir", "", "--", "true", status=2)
    assert not os.listdir(ebs.folder)


def test_an_ordinary_user_follows_a_colleagues_link(ebs, user_ebs):
    (ebs.folder / "way").symlink_to(".")
    os.lchown(ebs.folder / "way", 12345, 12345)
    user_ebs("run", "-o", "way/out.ebs", "--", "true")
    user_ebs("export", "out.ebs", "-o", "way/out.folded")
    assert sorted(os.listdir(ebs.folder)) == ["out.ebs", "out.folded", "way"]


def test_a_link_that_takes_the_folders_place_in_mid_run_leads_nowhere(ebs, private):
    script = "mv calibrated moved; ln -s private calibrated"
    ebs("calibrate", "--events", "cpu-clock", "--", "sh", "-c", script)
    assert (os.listdir(private), os.listdir(ebs.folder / "moved")) == ([], ["activity.xml"])


@pytest.mark.parametrize("name", ["fifo", "link"])
def test_a_planted_fifo_gets_no_export(ebs, name):
    ebs.make_result("a.ebs", "--samples", 10)
    os.mkfifo(ebs.folder / "fifo")
    plant(ebs.folder / "link", "fifo")
    if name == "fifo":
        os.chown(ebs.folder / "fifo", NOBODY, NOBODY)
    with open(os.open(ebs.folder / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        ebs("export", "--format", "folded", "-o", name)
        assert reader.read() == b""
    assert (ebs.folder / name).lstat().st_mode == stat.S_IFREG | 0o600


def test_a_planted_link_to_a_fifo_gets_no_answers(ebs, private):
    os.mkfifo(private / "fifo")
    refusal = ebs("run", "--control", "fifo:way/fifo", "--", "true", status=2)
    assert "another user's symbolic link" in refusal.stderr


PROGRAM = """\
#line 1 "{source}"
INLINED void helper(void) {{ SPIN(20000); }} static DISTINCT void work(void) {{ helper(); }}
int main(void) {{ while (thread_cpu_seconds() < 0.1) work(); }}
"""


def users_program(ebs, flags="-g", source="program.c"):
    program = build(ebs.folder, "program", PROGRAM.format(source=source), flags)
    os.chown(program, NOBODY, NOBODY)
    return program


@pytest.mark.parametrize("source", ["private/text", "way/text", "for-roots-group"])
def test_the_users_binary_cannot_make_root_list_a_private_file(ebs, private, source):
    for path, mode in ((private / "text", 0o644), (ebs.folder / "for-roots-group", 0o640)):
        path.write_text("precious\n")
        path.chmod(mode)
    ebs("run", "--", users_program(ebs, source=source))
    listing = ebs("annotate", "--function", "work", extra_groups=[0])
    assert "precious" not in listing.stdout and "cannot read the source" in listing.stderr
    if source == "private/text":
        asked = ebs("annotate", "--function", "work", "--source-map", f"{private}={private}")
        assert "precious" in asked.stdout
    private.chmod(0o755)
    os.chown(ebs.folder / "for-roots-group", NOBODY, NOBODY)
    assert "precious" in ebs("annotate", "--function", "work").stdout


def test_a_report_follows_no_link_that_took_a_files_place(ebs, private):
    program = users_program(ebs)
    ebs("run", "--", program)
    assert "helper" in ebs.shares()
    program.rename(private / "program")
    plant(program, private / "program")
    assert "helper" not in ebs.shares()


def test_root_reads_split_debug_information_for_its_own_binaries_alone(ebs):
    program = users_program(ebs, "-g -gsplit-dwarf")
    ebs("run", "--", program)
    assert "helper" not in ebs.shares() and "work" in ebs.shares()
    os.chown(program, 0, 0)
    assert "helper" in ebs.shares()


def name_shared_part(path, shared):
    """As dwz does, in a file whose debug information it has moved in part."""
    link = os.fsencode(shared) + b"\0" + bytes.fromhex(build_id(shared))
    (path.parent / "link").write_bytes(link)
    shell(path.parent, f"objcopy --add-section .gnu_debugaltlink{path.suffix}=link {path}")


@pytest.mark.parametrize("trap", ["link", "fifo", "chain", "chain from .dwo"])
def test_dwzs_link_leads_root_to_nothing_but_a_plain_file(ebs, private, trap):
    split = "-gsplit-dwarf" if trap.endswith(".dwo") else ""
    program = users_program(ebs, f"-g {split} -Wl,--build-id")
    shared = build(ebs.folder, "shared", "int main(void) { return 0; }", "-g -Wl,--build-id")
    name_shared_part(program, shared)
    if trap.endswith(".dwo"):
        os.chown(program, 0, 0)
    ebs("run", "--", program)
    assert "helper" in ebs.shares()
    if trap.startswith("chain"):
        name_shared_part(shared if trap == "chain" else ebs.folder / "program.dwo", shared)
    else:
        shared.rename(private / "shared")
        plant(shared, private / "shared") if trap == "link" else os.mkfifo(shared)
    assert "helper" not in ebs.shares()


def resize_sections(path, size):
    """Makes every section claim `size` bytes, in a sparse file that could hold them."""
    data = bytearray(path.read_bytes())
    (table,), (count, names) = struct.unpack_from("Q", data, 40), struct.unpack_from("HH", data, 60)
    for index in set(range(1, count)) - {names}:
        struct.pack_into("Q", data, table + 64 * index + 32, size)
    path.write_bytes(data)
    os.truncate(path, 2 * size)


def peak_mib(process):
    _, status, usage = os.wait4(process.pid, 0)
    finish(process, None)
    assert status == 0
    return usage.ru_maxrss / 1024


def test_a_sparse_binary_that_claims_gigabytes_takes_little_memory(ebs):
    program = users_program(ebs)
    resize_sections(program, 3 << 30)
    assert peak_mib(ebs.start("run", "--events", "cpu-clock", "--", program)) < 2048
    assert peak_mib(ebs.start("report", "--by", "line")) < 2048
    assert ebs.shares(key="module", column="samples")["program"] > 20


def test_a_binary_that_is_cut_short_while_it_is_mapped(ebs):
    """As a library, since the kernel lets nobody write to a program that runs."""
    build(ebs.folder, "library.so", "void work(void) { BURN(0.05); }", "-g -shared -fPIC")
    os.chown(ebs.folder / "library.so", NOBODY, NOBODY)
    source = """#include <unistd.h>
        void work(void);
        int main(void) { work(); _exit(truncate("library.so", 100)); }"""
    ebs("run", "--", build(ebs.folder, "program", source, "./library.so -Wl,-z,now"))
    assert ebs.info()["complete"]
    assert ebs.shares(key="module", column="samples")["library.so"] > 10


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
