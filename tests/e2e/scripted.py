"""Results in which a test spells out every sample and switch."""

import json
import subprocess

MS = 1_000_000
ROOTS = {"whole": 0, "truncated": 1, "leaf": 2}
NO_STACK = 2**32 - 1
KINDS = ["in", "preempted", "blocked", "exited", "woken", "running", "queued", "waiting"]
CLOCK = {"name": "cpu-clock", "requested": "cycles", "clock": True, "period": MS}
FAULTS = {"name": "page-faults", "requested": "page-faults", "period": 100}


class Script:
    """A stack is written "main work libc!read"; "0x10" is a function with no symbol."""

    def __init__(self, events=(CLOCK,), module="app", build="aa", **settings):
        self.module = module
        self.build = build
        self.json = {
            "host": "node0",
            "rank": -1,
            "end": 100 * MS,
            "complete": True,
            "stacks": True,
            "threads": ["main", "worker"],
            "events": [{"kernel": True, "running_pct": 100, **event} for event in events],
            **{name: [] for name in ("modules", "functions", "nodes", "samples", "transitions")},
            **settings,
        }

    def index(self, table, **entry):
        if entry not in self.json[table]:
            self.json[table].append(entry)
        return self.json[table].index(entry)

    def stack(self, calls, root="whole"):
        node = ROOTS[root]
        for call in calls.split() if isinstance(calls, str) else calls:
            path, _, name = call.rpartition("!")
            module = self.index("modules", path=path or self.module, build=self.build)
            unnamed = name.startswith("0x")
            place = {"name": "", "start": int(name, 16)} if unnamed else {"name": name, "start": 1}
            frame = self.index("functions", module=module, **place)
            node = len(ROOTS) + self.index("nodes", parent=node, frame=frame)
        return node

    def sample(self, calls, count=1, event=0, root="whole", ms=0, **fields):
        weight = self.json["events"][event]["period"]
        sample = {"stack": self.stack(calls, root), "count": count, "event": event}
        self.json["samples"].append({"time": ms * MS, "weight": weight, **sample, **fields})
        return self

    def switch(self, ms, kind, calls=None, thread=0, cpu=0, other=NO_STACK):
        stack = self.stack(calls) if calls else NO_STACK
        who = dict(thread=thread, cpu=cpu, other=other)
        self.json["transitions"].append(
            dict(time=round(ms * MS), kind=KINDS.index(kind), stack=stack, **who)
        )
        return self

    def write(self, ebs, name="r000.ebs"):
        (ebs.folder / name).parent.mkdir(exist_ok=True)
        self.json["samples"].sort(key=lambda sample: sample["time"])
        command = [ebs.tool("script_result"), ebs.folder / name]
        subprocess.run(command, input=json.dumps(self.json), text=True, check=True)
        return name


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
