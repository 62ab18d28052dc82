"""Processors that are not at hand: a made-up sysfs tree for each, and the rules by which
tests/model/ answers for its driver. A hybrid one has a CPU of each kind."""

import ctypes
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import sysfs
from guest import write_files
from harness import CPUS, Ebs

FORMAT = {**sysfs.X86_FORMAT, "edge": "config:18", "cmask": "config:24-31"}
MEMORY = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"}
FRACTIONS = "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound"


def fractions(count: int) -> dict[str, str]:
    names = enumerate(FRACTIONS.split()[:count])
    listed = {f"topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in names}
    return {"slots": "event=0x00,umask=0x4", **listed}


GOLDEN_COVE = {
    **MEMORY,
    **fractions(8),
    "mem-stores": "event=0xcd,umask=0x2",
    "mem-loads-aux": "event=0x03,umask=0x82",
}
GRACEMONT = {
    "mem-loads": "event=0xd0,umask=0x5,ldlat=3",
    "mem-stores": "event=0xd0,umask=0x6",
    "topdown-retiring": "event=0xc2,umask=0x0",
}


@dataclass
class Processor:
    model: str
    files: dict[str, str]
    env: dict[str, str] = field(default_factory=dict)

    def having(self, files: dict[str, str] | None = None, **env: str) -> "Processor":
        return Processor(self.model, {**self.files, **(files or {})}, {**self.env, **env})


def cpuinfo(vendor: str, family: int, model: int) -> dict[str, str]:
    lines = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
    return {"proc/cpuinfo": f"processor\t: 0\n{lines}model name\t: made up\nstepping\t: 1\n\n"}


def intel_pmu(name: str, type: int, events: dict[str, str], cpu: int | None = None):
    cpus = None if cpu is None else f"{cpu}-{cpu}"
    formats = {**FORMAT, "ldlat": "config1:0-15"}
    return sysfs.pmu(name, type, cpus, format=formats, events=events, caps={"max_precise": 3})


def intel(model: int, rules: str, events: dict[str, str]) -> Processor:
    files = {**cpuinfo("GenuineIntel", 6, model), **intel_pmu("cpu", 4, events)}
    return Processor(f"4={rules}", files)


def hybrid(model: int, atom_type: int = 10) -> Processor:
    files = {
        **cpuinfo("GenuineIntel", 6, model),
        **intel_pmu("cpu_core", 4, GOLDEN_COVE, CPUS[0]),
        **intel_pmu("cpu_atom", atom_type, GRACEMONT, CPUS[-1]),
    }
    return Processor(f"4=golden-cove@{CPUS[0]},{atom_type}=gracemont@{CPUS[-1]}", files)


def amd(family: int, model: int, rules: str = "zen4") -> Processor:
    formats = {**FORMAT, "event": "config:0-7,32-35"}
    files = {
        **cpuinfo("AuthenticAMD", family, model),
        **sysfs.pmu("cpu", 4, format=formats, caps={"max_precise": 0}),
        **sysfs.pmu("ibs_op", 11, format={"cnt_ctl": "config:19"}),
    }
    return Processor(f"4={rules},11=ibs", files)


def arm(midr: int) -> Processor:
    codes = (0x03, 0x04, 0x05, 0x08, 0x10, 0x11, 0x21, 0x22, 0x23, 0x24, 0x25, *range(0x3A, 0x40))
    events = {f"e{code:x}": f"event={code:#06x}" for code in codes}
    cpus = f"0-{CPUS[-1]}"
    files = sysfs.pmu("armv8_pmuv3_0", 8, cpus, format={"event": "config:0-15"}, events=events)
    files["sys/devices/system/cpu/cpu0/regs/identification/midr_el1"] = f"{midr:#018x}\n"
    return Processor("8=neoverse", files)


PROCESSORS = {
    "haswell": intel(0x45, "haswell", MEMORY),
    "skylake": intel(0x55, "skylake", MEMORY),
    "icelake": intel(0x6A, "icelake", {**MEMORY, **fractions(4)}),
    "sapphire-rapids": intel(0x8F, "golden-cove", GOLDEN_COVE),
    "alder-lake": hybrid(0x97),
    "meteor-lake": hybrid(0xAA),
    "lunar-lake": hybrid(0xBD),
    "zen2": amd(23, 0x31, "zen2"),
    "zen4": amd(25, 0x61),
    "zen5": amd(26, 0x44),
    "neoverse-n1": arm(0x413FD0C1),
    "neoverse-n2-early": arm(0x410FD490),
    "neoverse-n2": arm(0x410FD493),
    "neoverse-v1": arm(0x411FD401),
    "neoverse-v2": arm(0x410FD4F1),
}

FLAGS = (
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all "
    "exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec "
    "use_clockid"
).split()
u32, u64 = ctypes.c_uint32, ctypes.c_uint64


class Attr(ctypes.Structure):
    """struct perf_event_attr, as far as Linux 4.1 had it."""

    _fields_ = [
        *[(name, u32) for name in ("type", "size")],
        *[(name, u64) for name in ("config", "period", "sample_type", "read_format")],
        *[(name, u64, 2 if name == "precise_ip" else 1) for name in FLAGS],
        ("later_flags", u64, 38),
        *[(name, u32) for name in ("wakeup", "bp_type")],
        *[(name, u64) for name in ("config1", "config2", "branch_sample_type", "registers")],
        *[(name, u32) for name in ("stack_bytes", "clockid")],
        *[(name, u64) for name in ("interrupt_registers", "last_word")],
    ]


def parse_attr(raw: bytes) -> Attr:
    return Attr.from_buffer_copy(raw.ljust(ctypes.sizeof(Attr), b"\0"))


@dataclass
class Request:
    attr: Attr
    errno: int
    group: list[int]  # the codes of its group's members so far, with its own last


class On:
    """ebs as it behaves on that processor, with the NMI watchdog on, as it usually is."""

    def __init__(self, ebs: Ebs, processor: Processor | str):
        processor = PROCESSORS[processor] if isinstance(processor, str) else processor
        self.ebs = ebs
        self.log = ebs.folder / "requests"
        root = ebs.folder / f"root{len(list(ebs.folder.glob('root*')))}"
        kernel = {"proc/sys/kernel/nmi_watchdog": "1\n", "proc/sys/kernel/osrelease": "6.12.0\n"}
        for name in ("paranoid", "max_sample_rate"):
            path = f"proc/sys/kernel/perf_event_{name}"
            kernel[path] = Path("/", path).read_text()
        write_files(root, {**kernel, **processor.files})
        self.env = {
            "EBS_FSROOT": str(root),
            "LD_PRELOAD": ebs.tool("pmu_model.so"),
            "PMU_MODEL": processor.model,
            "PMU_MODEL_LOG": str(self.log),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            **processor.env,
        }

    def __call__(self, *arguments, **options):
        self.log.unlink(missing_ok=True)
        return self.ebs(*arguments, env=self.env, **options)

    def record(self, *options):
        """Runs `true` with these options, and returns `ebs info` of the result."""
        self("run", "-o", "r.ebs", "--no-switches", *options, "--", "true")
        return self.ebs.info("r.ebs")

    def requests(self) -> list[Request]:
        """The last command's requests for hardware events."""
        rows = map(json.loads, self.log.read_text().splitlines())
        return [
            Request(parse_attr(bytes.fromhex(row["attr"])), row["errno"], row["group"])
            for row in rows
        ]

    def accepted(self) -> list[Attr]:
        return [request.attr for request in self.requests() if not request.errno]
