"""split.py SECONDS [HOW]: three functions share the CPU time 50:30:20, by the thread's own clock.

It prints "ready" first, so that a test can attach."""

import os
import sys
import threading
import time
import zlib

SLICE_S = float(os.environ.get("SLICE_S", 0.0137))


def add_up(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        total = 0
        for number in range(3000):
            total += number * number % 7 + (number ^ 5) * 3 // 2  # the hot line


def heavy():
    add_up(5 * SLICE_S)


class Worker:
    def medium(self):
        add_up(3 * SLICE_S)


def légère():
    add_up(2 * SLICE_S)


def plain(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        heavy()
        Worker().medium()
        légère()


def threads(seconds):
    workers = [threading.Thread(target=plain, args=(seconds / 3,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forks(seconds):
    for _ in range(2):
        if not os.fork():
            plain(seconds / 2)
            os._exit(0)
        os.wait()


def generator(seconds):
    def steps():
        yield plain(seconds)

    sorted(steps())


def tasks(seconds):
    import asyncio

    async def inner():
        await asyncio.sleep(0)
        plain(seconds)

    async def outer():
        await inner()

    asyncio.run(outer())


def compress(data):
    zlib.compress(data, 9)


def library(seconds):
    data = os.urandom(20_000).hex().encode()
    for _ in range(30):
        compress(data)
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        compress(data)
        add_up(0.001)


def nap():
    time.sleep(0.01)


def naps(seconds):
    for _ in range(int(seconds * 100)):
        add_up(0.001)
        nap()


def asleep(seconds):
    time.sleep(seconds)


def deep(seconds, levels=400):
    return deep(seconds, levels - 1) if levels else plain(seconds)


def reuse(seconds):
    """Each function is freed before the next is made, so that they have one address."""
    for number in range(int(seconds / 0.03)):
        name = ("even", "odd")[number % 2]
        scope = {"add_up": add_up}
        exec(f"def {name}(): add_up({0.015 + 0.03 * (number % 2)})\n{name}()", scope)
        scope.clear()


def real(seconds):
    """Python's own library at work."""
    import difflib
    import io
    import tokenize

    with open(difflib.__file__) as source:
        text = source.read()
    while time.process_time() < seconds:
        words = [token.string for token in tokenize.generate_tokens(io.StringIO(text).readline)]
        list(difflib.unified_diff(words[:5000], words[300:5300]))


def spin(seconds, levels=28):
    """Prints the share of the time in which the clock jumped, since the thread was interrupted."""
    if levels:
        return spin(seconds, levels - 1)
    start = last = time.perf_counter()
    taken = 0
    while last < start + seconds:
        now = time.perf_counter()
        taken += now - last if now - last > 3e-6 else 0
        last = now
    print("taken", 100 * taken / seconds)


print("ready", flush=True)
globals()[sys.argv[2] if sys.argv[2:] else "plain"](float(sys.argv[1]))
