import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from browser import browser  # noqa: F401
from cgroups import cgroup  # noqa: F401
from harness import BUILD, IS_ROOT, NOBODY, PARANOID, Ebs
from skips import pytest_runtest_makereport  # noqa: F401

pytest.register_assert_rewrite("profiles", "runtimes", "thread_checks")

# A shell starts a background job with these ignored, and the tested programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(scope="session")
def programs():
    """ebs and the workloads, copied to where an ordinary user can run them."""
    with tempfile.TemporaryDirectory(prefix="ebs-programs-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(BUILD / "ebs", folder)
        for part in ("workloads", "tools"):
            if (BUILD / part).is_dir():
                shutil.copytree(BUILD / part, folder / part)
        yield folder


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="ebs-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def ebs(programs, folder):
    """ebs as whoever runs the tests."""
    return Ebs(programs, folder)


@pytest.fixture
def user_ebs(programs, folder):
    """ebs as an ordinary user."""
    if PARANOID > 2:
        pytest.skip(f"perf_event_paranoid is {PARANOID}, which shuts ordinary users out")
    if not IS_ROOT:
        return Ebs(programs, folder)
    os.chown(folder, NOBODY, NOBODY)
    return Ebs(programs, folder, NOBODY)


@pytest.fixture(params=["root", "user"])
def any_ebs(request):
    """Runs the test twice: as root and as an ordinary user."""
    if request.param == "root" and not IS_ROOT:
        pytest.skip("needs root")
    return request.getfixturevalue("ebs" if request.param == "root" else "user_ebs")
