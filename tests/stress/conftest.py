import runpy

import pytest
from harness import SOURCE
from skips import pytest_runtest_makereport  # noqa: F401
from storms import Sessions

_shared = runpy.run_path(str(SOURCE / "tests/e2e/conftest.py"))
globals().update(
    {name: _shared[name] for name in ("programs", "folder", "ebs", "user_ebs", "any_ebs")}
)


@pytest.fixture
def sessions():
    """Fails the test if anything that it started is left running."""
    started = Sessions()
    yield started
    started.check_nothing_is_left()
