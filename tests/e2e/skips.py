"""The reasons for which a test may be skipped. A skip for any other reason is a failure.

None of them may come from what ebs prints: see machine.py."""

import os
import re

import pytest

# What a machine or its user cannot help.
ABOUT_THE_MACHINE = [
    r"needs root(, and (tracefs|uprobes|BPF|leave to make (namespaces|cgroups)))?",
    r"needs two CPUs(, and perf_event_paranoid at most 2)?",
    r"needs more locked memory",
    r"with many CPUs, each has a small buffer",
    r"needs recordings: set EBS_RECORDINGS",
    r"needs vendors' event lists: set EBS_VENDOR_EVENTS",
    r"this machine has no hardware PMU, or a hybrid one",
    r"this machine's mirror does not serve Debian 11's kernel",
    r"this kernel (shows its own code to everyone|does not count an event's lost samples)",
    r"this kernel lets everyone (sample the machine|take stacks at switches)",
    r"this kernel's throttle is above any rate that can be asked for",
    r"this machine tells everyone what runs next",
    r"perf_event_paranoid (-1 lifts the limit|is \d+, which shuts ordinary users out)",
    r"perf_event_mlock_kb alone is enough here",
    r"cannot make a (mount|PID) namespace( and choose a TID in it)?",
    r"ptrace is not allowed",
    r"this machine ignores set-user-ID bits in its temporary folder",
    r"needs (x86-64|arm64)",
    r"libpfm4 has the x86 tables only on x86",
    r"needs (a git checkout|micromamba)",
    r"the machine took until nearly midnight to start",
    r"AddressSanitizer's own memory hides ebs's",
]
# ./bootstrap installs every program that a test needs, so under it none may be missing.
ABOUT_A_PACKAGE = [] if os.environ.get("EBS_HAS_PACKAGES") else [r"(the guest )?needs .*"]
ALLOWED = re.compile("|".join(ABOUT_THE_MACHINE + ABOUT_A_PACKAGE))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        reason = str(report.longrepr[-1]).removeprefix("Skipped: ")
        if not ALLOWED.fullmatch(reason):
            report.outcome = "failed"
            report.longrepr = (
                f"skipped for a reason that tests/e2e/skips.py does not list: {reason}"
            )
