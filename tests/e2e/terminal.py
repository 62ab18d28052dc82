"""A shell in a tmux server of the test's own, to type into and to look at."""

import os
import shutil
import subprocess
import time

import pytest

PROMPT = "ready>"

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


class Terminal:
    def __init__(self, ebs, width=100, height=24):
        self.folder = ebs.folder
        self.env = {
            **os.environ,
            "TMUX_TMPDIR": str(ebs.folder),
            "PATH": f"{ebs.programs}:{ebs.programs}/workloads:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "DEBUGINFOD_URLS": "",
            "HISTFILE": "",
        }
        self.env.pop("TMUX", None)
        shell = ("env", f"PS1={PROMPT} ", "bash", "--norc", "--noprofile")
        self.tmux("new-session", "-d", "-x", width, "-y", height, *shell)
        self.wait_for(PROMPT)

    def tmux(self, *words):
        command = ["tmux", "-L", "ebs-test", "-f", "/dev/null", "-u", *map(str, words)]
        return subprocess.check_output(
            command, env=self.env, cwd=self.folder, text=True, stdin=subprocess.DEVNULL
        )

    def close(self):
        self.tmux("kill-server")

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def enter(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def ask(self, *variables):
        return self.tmux("display-message", "-p", " ".join(f"#{{{v}}}" for v in variables)).strip()

    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, wanted, timeout=30):
        """The screen, once it holds a text or passes a test."""
        deadline = time.monotonic() + timeout
        while True:
            text = self.text()
            assert "Sanitizer" not in text and "runtime error:" not in text, text
            if wanted(text) if callable(wanted) else wanted in text:
                return text
            assert time.monotonic() < deadline, f"gave up waiting for {wanted}:\n{text}"
            time.sleep(0.05)

    def is_as_the_shell_left_it(self):
        return self.ask("alternate_on", "cursor_flag", "keypad_cursor_flag") == "0 1 0"
