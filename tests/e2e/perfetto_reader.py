"""Reads a Perfetto trace by its published format and its importer's rules, but strictly: whatever
the trace processor would skip or count as an error fails here. It shares nothing with ebs's own
.proto file."""

from collections import Counter, defaultdict, namedtuple
from types import SimpleNamespace

# By message and field number: the name, with * if it repeats, and the type.
FORMAT = {
    "Trace": {1: "*packet TracePacket"},
    "TracePacket": {
        1: "ftrace_events FtraceEventBundle",
        2: "process_tree ProcessTree",
        6: "clock_snapshot ClockSnapshot",
        8: "timestamp int",
        10: "trusted_packet_sequence_id int",
        11: "track_event TrackEvent",
        12: "interned_data InternedData",
        13: "sequence_flags int",
        59: "trace_packet_defaults TracePacketDefaults",
        60: "track_descriptor TrackDescriptor",
        66: "perf_sample PerfSample",
    },
    "ClockSnapshot": {1: "*clocks Clock"},
    "Clock": {1: "clock_id int", 2: "timestamp int"},
    "ProcessTree": {1: "*processes Process", 2: "*threads Thread"},
    "Process": {1: "pid int", 2: "ppid int", 3: "*cmdline string"},
    "Thread": {1: "tid int", 2: "name string", 3: "tgid int"},
    "FtraceEventBundle": {1: "cpu int", 2: "*event FtraceEvent"},
    "FtraceEvent": {
        1: "timestamp int",
        2: "pid int",
        4: "sched_switch SchedSwitch",
        5: "common_flags int",
        20: "sched_waking SchedWaking",
    },
    "SchedSwitch": {
        1: "prev_comm string",
        2: "prev_pid int",
        3: "prev_prio int",
        4: "prev_state int",
        5: "next_comm string",
        6: "next_pid int",
        7: "next_prio int",
    },
    "SchedWaking": {1: "comm string", 2: "pid int", 3: "prio int", 5: "target_cpu int"},
    "TrackDescriptor": {1: "uuid int", 2: "name string", 4: "thread ThreadDescriptor"},
    "ThreadDescriptor": {1: "pid int", 2: "tid int"},
    "TrackEvent": {9: "type int", 11: "track_uuid int", 23: "name string"},
    "TracePacketDefaults": {12: "perf_sample_defaults PerfSampleDefaults"},
    "PerfSampleDefaults": {1: "timebase Timebase"},
    "Timebase": {10: "name string"},
    "PerfSample": {
        1: "cpu int",
        2: "pid int",
        3: "tid int",
        4: "callstack_iid int",
        5: "cpu_mode int",
        6: "timebase_count int",
        17: "kernel_records_lost int",
    },
    "InternedData": {
        5: "*function_names InternedString",
        6: "*frames Frame",
        7: "*callstacks Callstack",
        16: "*build_ids InternedString",
        17: "*mapping_paths InternedString",
        19: "*mappings Mapping",
    },
    "InternedString": {1: "iid int", 2: "str bytes"},
    "Mapping": {1: "iid int", 2: "build_id int", 7: "*path_string_ids int"},
    "Frame": {1: "iid int", 2: "function_name_id int", 3: "mapping_id int", 4: "rel_pc int"},
    "Callstack": {1: "iid int", 2: "*frame_ids int"},
}
FIELDS = {
    message: {n: (t[0] == "*", *t.lstrip("*").split()) for n, t in fields.items()}
    for message, fields in FORMAT.items()
}
REALTIME, BOOTTIME = 1, 6
STATES = {0: "R", 1: "S", 16: "X"}

Slice = namedtuple("Slice", "cpu tid start end state")
Region = namedtuple("Region", "name depth start end")
Waking = namedtuple("Waking", "time tid waker in_interrupt")
Frame = namedtuple("Frame", "function path build_id")
Sample = namedtuple("Sample", "time event weight cpu tid kernel stack")  # the leaf last


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
    return value | data[at] << shift, at + 1


def decode(message, data):
    fields = FIELDS[message]
    values = {name: [] if repeats else None for repeats, name, _ in fields.values()}
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        repeats, name, kind = fields[tag >> 3]
        assert tag & 7 == (0 if kind == "int" else 2), f"wire type of {message}.{name}"
        value, at = varint(data, at)
        if kind != "int":
            value, at = (
                data[at:][:value] if kind in FIELDS else bytes(data[at:][:value]),
                at + value,
            )
            assert at <= len(data), f"{message}.{name} is cut short"
        if kind == "string":
            value = value.decode("utf-8")
        elif kind in FIELDS:
            value = decode(kind, value)
        if repeats:
            values[name].append(value)
        else:
            assert values[name] is None, f"{message}.{name} comes twice"
            values[name] = value
    return SimpleNamespace(**values)


class Sequence:
    def __init__(self, defaults):
        self.event = defaults.perf_sample_defaults.timebase.name
        self.interned = defaultdict(dict)
        self.last_times = {}

    def intern(self, data):
        for kind, entries in vars(data).items():
            for entry in entries:
                assert entry.iid > 0 and entry.iid not in self.interned[kind]
                self.interned[kind][entry.iid] = entry

    def frame(self, iid):
        frame = self.interned["frames"][iid]
        mapping = self.interned["mappings"][frame.mapping_id]
        parts = [self.interned["mapping_paths"][part].str for part in mapping.path_string_ids]
        return Frame(
            self.interned["function_names"][frame.function_name_id].str.decode(),
            b"".join(b"/" + part for part in parts).decode(),
            self.interned["build_ids"][mapping.build_id].str.hex(),
        )

    def sample(self, time, raw):
        assert time >= self.last_times.get(raw.cpu, 0)
        self.last_times[raw.cpu] = time
        stack = [
            self.frame(iid) for iid in self.interned["callstacks"][raw.callstack_iid].frame_ids
        ]
        assert stack and raw.cpu_mode in (1, 2)
        weight = raw.timebase_count  # Perfetto's flame graph sums the values as they are
        return Sample(time, self.event, weight, raw.cpu, raw.tid, raw.cpu_mode == 1, stack)


class Trace:
    def __init__(self, path):
        self.threads, self.processes, self.sequences = {}, {}, {}
        self.samples, self.slices, self.wakings = [], [], []
        self.lost = Counter()
        self.regions, self.open_regions = [], {}
        scheduling = []
        for packet in decode("Trace", memoryview(path.read_bytes())).packet:
            assert packet.trusted_packet_sequence_id and packet.timestamp < 2**63
            payloads = ("ftrace_events", "process_tree", "clock_snapshot", "perf_sample")
            assert sum(getattr(packet, name) is not None for name in payloads) <= 1
            self.read_packet(packet)
            if packet.ftrace_events:
                assert 0 <= packet.ftrace_events.cpu < 1024
                scheduling += [(packet.ftrace_events.cpu, e) for e in packet.ftrace_events.event]
        self.read_scheduling(sorted(scheduling, key=lambda pair: pair[1].timestamp))
        assert not any(self.open_regions.values()), "a region never ends"

    def read_track_event(self, time, event):
        stack = self.open_regions[event.track_uuid]
        assert event.type in (1, 2) and (not stack or stack[-1][1] <= time)
        if event.type == 1:
            stack.append((event.name, time))
        else:
            name, start = stack.pop()
            self.regions.append(Region(name, len(stack), start, time))

    def read_packet(self, packet):
        if packet.sequence_flags & 1:
            assert packet.trusted_packet_sequence_id not in self.sequences
            self.sequences[packet.trusted_packet_sequence_id] = Sequence(
                packet.trace_packet_defaults
            )
        sequence = None
        if packet.sequence_flags & 2:
            sequence = self.sequences[packet.trusted_packet_sequence_id]
        if packet.interned_data:
            sequence.intern(packet.interned_data)
        if packet.clock_snapshot:
            clocks = {clock.clock_id: clock.timestamp for clock in packet.clock_snapshot.clocks}
            self.start_unix_ns = clocks[REALTIME] - clocks[BOOTTIME]
        if packet.process_tree:
            self.processes.update({p.pid: p.cmdline[0] for p in packet.process_tree.processes})
            self.threads.update({t.tid: t for t in packet.process_tree.threads})
        if track := packet.track_descriptor:
            assert track.uuid not in self.open_regions
            assert track.name or self.threads[track.thread.tid].tgid == track.thread.pid
            self.open_regions[track.uuid] = []
        if packet.track_event:
            self.read_track_event(packet.timestamp, packet.track_event)
        sample = packet.perf_sample
        if sample and sample.kernel_records_lost:
            self.lost[sample.cpu] += sample.kernel_records_lost
        elif sample:
            assert self.threads[sample.tid].tgid == sample.pid
            self.samples.append(sequence.sample(packet.timestamp, sample))

    def read_scheduling(self, events):
        running = defaultdict(lambda: (0, 0))
        for cpu, event in events:
            assert event.timestamp < 2**63
            if event.sched_waking:
                tid, waker = event.sched_waking.pid, event.pid
                assert tid in self.threads and (not waker or waker in self.threads)
                in_interrupt = bool((event.common_flags or 0) & 0x18)
                self.wakings.append(Waking(event.timestamp, tid, waker, in_interrupt))
                continue
            switch, (tid, start) = event.sched_switch, running[cpu]
            assert event.pid == switch.prev_pid == tid, "a CPU's chain of switches is broken"
            assert not switch.next_pid or switch.next_pid in self.threads
            if tid:
                state = STATES[switch.prev_state]
                self.slices.append(Slice(cpu, tid, start, event.timestamp, state))
            running[cpu] = switch.next_pid, event.timestamp
        assert not any(tid for tid, _ in running.values()), "a slice never ends"
