import os

from harness import CPUS, finish, needs_two_cpus

SYNTHETIC = {"HWLOC_SYNTHETIC": "pack:2 core:16 pu:2"}


def on(cpu):
    return ("taskset", "-c", cpu)


def test_all_is_every_online_cpu_whatever_the_affinity(ebs):
    cpus = ebs("cpus", "all", prefix=on(CPUS[0])).stdout.split(",")
    assert len(cpus) == os.sysconf("SC_NPROCESSORS_ONLN")
    assert ebs("cpus", "available").stdout == ",".join(map(str, CPUS)) + "\n"


@needs_two_cpus
def test_indexes_count_among_the_cpus_that_taskset_leaves(any_ebs):
    last = CPUS[-1]
    assert any_ebs("cpus", "index:0", prefix=on(last)).stdout == f"{last}\n"
    assert "choose from index:0" in any_ebs("cpus", "index:1", prefix=on(last), status=2).stderr
    rows = any_ebs.json("cpus", prefix=on(last))
    assert [(row["cpu"], row["index"]) for row in rows if row["available"]] == [(last, 0)]


@needs_two_cpus
def test_with_a_pid_the_available_cpus_are_that_process_s(ebs):
    process = ebs.spawn("sleep", "60")
    try:
        os.sched_setaffinity(process.pid, {CPUS[1]})
        shown = ebs("cpus", "available", "--pid", process.pid, prefix=on(CPUS[0])).stdout
    finally:
        process.kill()
        finish(process, None)
    assert shown == f"{CPUS[1]}\n"
    assert "there is no process" in ebs("cpus", "--pid", process.pid, status=2).stderr


def test_topology_of_another_machine(ebs):
    done = ebs("cpus", "core:2-3", env=SYNTHETIC)
    assert done.stdout == "4,5,6,7\n" and "not from this machine" in done.stderr
    rows = ebs.json("cpus", env=SYNTHETIC)
    assert [(row["core"], row["package"]) for row in rows] == [(n // 2, n // 32) for n in range(64)]


@needs_two_cpus
def test_a_bare_list_that_misses_the_application_suggests_indexes(ebs):
    mask, job = CPUS[0], on(CPUS[1])
    refused = ebs("run", "--cpus", mask, "--", "touch", "started", prefix=job, status=2)
    assert "did you mean index:0?" in refused.stderr
    assert list(ebs.folder.iterdir()) == []
    insisted = ebs("check", "--cpus", f"system:{mask}", "--", "true", prefix=job)
    assert "not available to the application" in insisted.stderr


@needs_two_cpus
def test_samples_come_from_the_indexed_cpu(ebs):
    ebs("run", "--cpus", "index:0", "--", ebs.workload("split"), "0.1", prefix=on(CPUS[1]))
    assert ebs.info()["cpus"] == [CPUS[1]]
    assert set(ebs.shares("--by", "cpu", key="cpu")) == {CPUS[1]}
