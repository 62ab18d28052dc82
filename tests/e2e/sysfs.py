"""Made-up sysfs trees for EBS_FSROOT, each as {path: text}."""

DEVICES = "sys/bus/event_source/devices"
X86_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "inv": "config:23"}


def pmu(name, type, cpus=None, **folders):
    files = {f"{DEVICES}/{name}/type": f"{type}\n"}
    if cpus:
        files[f"{DEVICES}/{name}/cpus"] = f"{cpus}\n"
    for folder, entries in folders.items():
        files.update({f"{DEVICES}/{name}/{folder}/{k}": f"{v}\n" for k, v in entries.items()})
    return files


def under(root, files):
    return {f"{root}/{path}": text for path, text in files.items()}


ALDER_LAKE = {
    **pmu(
        "cpu_core",
        4,
        "0-15",
        format={**X86_FORMAT, "ldlat": "config1:0-15"},
        events={"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "slots": "event=0x00,umask=0x4"},
    ),
    **pmu(
        "cpu_atom",
        10,
        "16-23",
        format={**X86_FORMAT, "ldlat": "config1:0-15"},
        events={"mem-loads": "event=0xd0,umask=0x5,ldlat=3"},
    ),
    **pmu("uncore_imc_0", 21, format=X86_FORMAT),
}

BIG_LITTLE = {
    **pmu("armv8_cortex_a55", 8, "0-3", format={"event": "config:0-15"}),
    **pmu("armv8_cortex_a76", 9, "4-6", format={"event": "config:0-15"}),
    **pmu("armv8_cortex_x1", 10, "7", format={"event": "config:0-15"}),
}

ZEN = {
    **pmu("cpu", 4, format={**X86_FORMAT, "event": "config:0-7,32-35"}, caps={"max_precise": 0}),
    **pmu("ibs_op", 11, format={"cnt_ctl": "config:19"}),
}
