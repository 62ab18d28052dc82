"""What users install: from a clone, the tarball and the .deb, each with the source gone."""

import os
import pty
import re
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, Ebs
from markdown_links import broken_links

VERSION = (SOURCE / "VERSION").read_text().strip()
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
COMPLETION = SOURCE / "packaging" / "completion"

pytestmark = pytest.mark.unsanitized


def sh(*command, cwd=None, **variables):
    """Without the variables of the make that runs the tests."""
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**env, "LC_ALL": "C.UTF-8", **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def make(folder, *arguments):
    sh("make", f"-j{len(os.sched_getaffinity(0))}", "CFLAGS=-O0", *arguments, cwd=folder)


def files_under(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def commit_working_tree(copy):
    """A checkout whose one commit is the source as it stands, since `make dist` packs a commit."""
    listed = sh("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=SOURCE)
    for name in listed.split("\0"):
        if (SOURCE / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Source"]):
        sh(*git, *command, cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)


@pytest.fixture(scope="module")
def installed():
    """Two builds: a clone with clang, and its tarball with the default compiler."""
    if not (SOURCE / ".git").exists():
        pytest.skip("needs a git checkout")
    with tempfile.TemporaryDirectory(prefix="ebs-install-") as name:
        top = Path(name)
        clone, unpacked = top / "source", top / f"ebs-{VERSION}"
        commit_working_tree(clone)
        make(clone, "CC=clang", "install", "dist", f"PREFIX={top}/clone/usr")
        sh("tar", "-xf", clone / "build" / f"ebs-{VERSION}.tar.gz", cwd=top)
        shutil.rmtree(clone)

        for stage in ("tarball", "removed again"):
            make(unpacked, "install", f"DESTDIR={top}/{stage}", "PREFIX=/usr")
        (top / "removed again/usr/share/man/man1/ebs-other.1").touch()
        make(unpacked, "uninstall", f"DESTDIR={top}/removed again", "PREFIX=/usr")
        if shutil.which("dpkg-deb"):
            make(unpacked, "deb")
            (package,) = (unpacked / "build").glob(f"ebs_{VERSION}_*.deb")
            sh("dpkg-deb", "--raw-extract", package, top / "deb")
        shutil.rmtree(unpacked)
        yield top


def prefix_of(installed, origin):
    if not (installed / origin).exists():
        pytest.skip("needs dpkg-deb")
    return installed / origin / "usr"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["clone", "tarball", "deb"])
def test_the_installed_ebs_profiles_a_program(installed, origin, ebs):
    copy = Ebs(prefix_of(installed, origin) / "bin", ebs.folder)
    assert copy("--version").stdout == f"ebs {VERSION}\n"
    copy("run", "--config", "hotspots", "--", ebs.workload("split"), "0.5")
    shares = copy.shares()
    assert max(shares, key=shares.get) == "heavy"
    for activity in (SOURCE / "configs").glob("*.xml"):
        if activity.stem != "events":
            assert f'name="{activity.stem}"' in copy("check", activity.stem).stdout


@pytest.mark.slow
def test_the_installed_manual_has_all_that_it_links_to(installed):
    pages = list((prefix_of(installed, "tarball") / "share/doc/ebs").rglob("*.md"))
    assert len(pages) > 10
    assert [target for page in pages for target in broken_links(page)] == []


@pytest.mark.slow
def test_uninstall_removes_only_its_own(installed):
    left = installed / "removed again" / "usr" / "share"
    assert files_under(left.parent) == {left / "man/man1/ebs-other.1"}
    assert not (left / "ebs").exists() and not (left / "doc/ebs").exists()


@pytest.mark.slow
def test_the_deb_declares_its_libraries(installed):
    prefix = prefix_of(installed, "deb")
    control = (prefix.parent / "DEBIAN" / "control").read_text()
    assert re.search(r"^Depends: .*libhwloc.*libpfm4.*libxml2", control, re.M)
    (major,) = set(re.findall(rb"libcapstone\.so\.(\d+)", (prefix / "bin/ebs").read_bytes()))
    assert re.findall(r"libcapstone(\d+)", control) == [major.decode()]
    assert (prefix / "share/man/man1/ebs.1.gz").is_file()
    assert (prefix / "share/zsh/vendor-completions/_ebs").is_file()


@pytest.mark.slow
def test_each_command_has_a_man_page_with_its_options_and_examples(installed):
    prefix = prefix_of(installed, "tarball")
    program = prefix / "bin" / "ebs"

    def page(name):
        return sh("man", "--manpath", prefix / "share/man", name, MANWIDTH="400")

    listed = sh(program, "--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listed, re.M)
    assert {"run", "report", "check"} <= set(commands)
    overview = page("ebs")
    for command in commands:
        assert f"ebs-{command}(1)" in overview
        text, help_text = page(f"ebs-{command}"), sh(program, command, "--help")
        examples = help_text.split("Examples:\n")[1].strip().splitlines()
        options = re.findall(r"^  (?:-., )?(--\S+)", help_text, re.M)
        assert examples and options
        for words in options + examples:
            assert words.strip() in text


COMPLETED = [
    ("ebs cal", "ebs calibrate"),
    ("ebs run --max-sa", "ebs run --max-samples"),
    ("ebs --events cpu-clock,major-f", "ebs --events cpu-clock,major-faults"),
    ("ebs run --events=major-f", "ebs run --events=major-faults"),
    ("ebs run -e major-f", "ebs run -e major-faults"),
    ("ebs run --event-group fau", "ebs run --event-group faults"),
    ("ebs run --config hots", "ebs run --config hotspots"),
    ("ebs run --stacks dw", "ebs run --stacks dwarf"),
    ("ebs cpus --format j", "ebs cpus --format json"),
    ("ebs check min", "ebs check mine.xml"),
    ("ebs run -- sha256s", "ebs run -- sha256sum"),
]
SHELLS = {
    "bash": (["--norc", "-i"], f". {BASH_COMPLETION}; . {COMPLETION}/ebs"),
    "zsh": (["-f", "-i"], f"bindkey -e; fpath+=({COMPLETION}); autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(ebs, shell):
    if not shutil.which(shell) or (shell == "bash" and not BASH_COMPLETION.exists()):
        pytest.skip(f"needs {shell} and its completion")
    (ebs.folder / "mine.xml").touch()
    flags, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    variables = {
        "PATH": f"{ebs.programs}:{os.environ['PATH']}",
        "HOME": str(ebs.folder),
        "TERM": "vt100",
        "INPUTRC": "/dev/null",
    }
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = ebs.spawn("setsid", "-wc", shell, *flags, env=variables, **streams)

    def answer(keys, mark):
        """Types the keys, and waits for the prompt, which shows that the line editor is back."""
        os.write(ours, keys.encode())
        seen = ""
        while not re.search(f"{mark}.*ready>", seen, re.S):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")

    try:
        answer(f"{setup}; PS1=rea'dy> '; echo $((6*7))done\n", "42done")
        for typed, _ in COMPLETED:
            answer(f"{typed}\t >>lines; echo $((6*7))done\x01echo \n", "42done")
    finally:
        os.close(ours)
        os.close(theirs)
        process.wait(60)
    assert (ebs.folder / "lines").read_text().splitlines() == [line for _, line in COMPLETED]
