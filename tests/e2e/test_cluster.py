"""ebs under real Open MPI and a real Slurm, with a program whose imbalance is known."""

import csv
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import export_readers as read
import pytest
from cluster import HOST, Cluster, can_isolate, unpack_slurm
from harness import CPUS, IS_ROOT, SOURCE, Ebs, needs_two_cpus, wait_until
from perfetto_reader import Trace

pytestmark = [pytest.mark.slow, pytest.mark.alone]

RANKS = [0, 1, 2, 3]
TRUTH = {"ranks": 4, "sum_of_ranks": 6, "slow_rank": 2}
RUN = ("run", "--events", "cpu-clock")
LAUNCHERS = {"mpirun": ("mpirun", "-n", "4"), "srun": ("srun", "--mpi=pmix", "-n", "4")}


@pytest.fixture(scope="module")
def cluster():
    if not (IS_ROOT and can_isolate()):
        pytest.skip("needs root, and leave to make namespaces")
    slurm = shutil.which("mpicc") and shutil.which("apt-get") and unpack_slurm()
    if not slurm:
        pytest.skip("needs Debian's Open MPI and Slurm plugins, and apt-get to fetch Slurm")
    with tempfile.TemporaryDirectory(prefix="ebs-cluster-") as name:
        state = Path(name)
        source = SOURCE / "tests/cluster/imbalance.c"
        subprocess.run(["mpicc", "-O2", "-g", "-o", state / "imbalance", source], check=True)
        running = Cluster(state, slurm)
        try:
            running.start_slurm()
            yield running
        finally:
            running.stop()


@pytest.fixture(scope="module", params=LAUNCHERS)
def job(request, cluster, programs):
    """ebs, in a folder that holds the results of one job."""
    ebs = Ebs(programs, Path(tempfile.mkdtemp(dir=cluster.state)))
    launcher = LAUNCHERS[request.param]
    done = cluster.run(*launcher, ebs.path, *RUN, "--", "../imbalance", cwd=ebs.folder)
    assert json.loads(done.stdout) == TRUTH
    ebs.log = done.stderr
    return ebs


def by_rank(ebs):
    """Each result's `info`, which must be whole and the only one of its rank."""
    infos = [{**ebs.info(path), "file": path.name} for path in ebs.folder.glob("*.ebs")]
    assert all(info["complete"] for info in infos) and not list(ebs.folder.glob("*.old"))
    assert len({info["rank"] for info in infos}) == len(infos)
    return {info["rank"]: info for info in infos}


def test_each_rank_has_a_result_that_knows_its_place(job):
    results = by_rank(job)
    assert sorted(results) == RANKS
    assert {info["host"] for info in results.values()} == {HOST}
    (number,) = {info["job"] for info in results.values()}
    assert number.isdigit()
    for rank, info in results.items():
        assert f"wrote {info['file']} for rank {rank};" in job.log
    assert job.log.count(" assemble\n") == 1, "only the first rank prints its hotspots"


def test_the_report_names_the_slow_rank(job):
    rows = {row["function"]: row for row in job.json("report", ".", "--imbalance")}
    solve, assemble = rows["solve"], rows["assemble"]
    assert solve["max_rank"] == TRUTH["slow_rank"]
    assert solve["max"] > 2.2 * solve["min"] and assemble["max"] < 1.8 * assemble["min"]

    rows = job.json("report", ".", "--by", "rank,function")
    solving = {row["rank"]: row["total"] / 1e9 for row in rows if row["function"] == "solve"}
    assert solving == pytest.approx({0: 0.1, 1: 0.1, 2: 0.4, 3: 0.1}, rel=0.4)
    (host,) = job.json("report", ".", "--by", "host")
    assert host["host"] == HOST
    assert host["self"] == sum(info["events"][0]["estimated"] for info in by_rank(job).values())


def test_threads_and_timeline_cover_every_rank(job):
    threads = job.json("threads", ".")
    mains = {row["file"]: row for row in threads if row["pid"] == row["tid"]}
    assert len(mains) == len(RANKS)
    assert max(mains, key=lambda name: mains[name]["cpu_s"]) == by_rank(job)[2]["file"]
    rows = job.json("timeline", ".", "--by", "thread", "--interval", "100ms")
    assert {row["tid"] for row in mains.values()} <= {row["tid"] for row in rows}


def test_exports_and_the_page_cover_every_rank(job, folder):
    truth = read.add_up((row["function"], row["self"]) for row in job.json("report", "."))
    for kind in ("sqlite", "pprof", "folded", "perfetto"):
        notices = job("export", ".", "-o", folder / f"job.{kind}").stderr
        weights = read.own_weights(kind, folder / f"job.{kind}", "cpu-clock")
        assert sum(weights.values()) == sum(truth.values()) and weights["solve"] == truth["solve"]
        assert "overlap" not in notices, "ranks that shared a CPU are not lined up"
    trace = Trace(folder / "job.perfetto")
    assert set(trace.processes.values()) >= {f"imbalance@{HOST}:{rank}" for rank in RANKS}
    cpu_s = sum(row["cpu_s"] for row in job.json("threads", "."))
    assert sum(s.end - s.start for s in trace.slices) / 1e9 == pytest.approx(cpu_s, abs=0.002)
    job("export", ".", "-o", folder / "job.html")
    assert (folder / "job.html").stat().st_size > 10_000


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_given_one_name_do_not_collide(cluster, ebs, launcher):
    cluster.run(*LAUNCHERS[launcher], ebs.path, *RUN, "-o", "x.ebs", "--", "true", cwd=ebs.folder)
    assert sorted(by_rank(ebs)) == RANKS


def test_a_second_job_spares_the_results_of_the_first(cluster, ebs):
    for launcher in LAUNCHERS.values():
        cluster.run(*launcher, ebs.path, *RUN, "--", "true", cwd=ebs.folder)
    assert sorted(ebs.info(path)["rank"] for path in ebs.folder.glob("*.ebs")) == sorted(RANKS * 2)


def test_names_take_the_host_job_and_rank(cluster, ebs):
    command = *LAUNCHERS["srun"], ebs.path, *RUN, "-o", "%h-%j-%r.ebs", "--", "true"
    cluster.run(*command, cwd=ebs.folder)
    results = by_rank(ebs)
    assert [results[rank]["file"] for rank in RANKS] == [
        f"{HOST}-{results[0]['job']}-{rank}.ebs" for rank in RANKS
    ]


def submit(cluster, ebs, script, *options):
    (ebs.folder / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
    return cluster.run("sbatch", "--parsable", *options, "job.sh", cwd=ebs.folder).stdout.strip()


def test_mpirun_inside_a_batch_job_gives_mpis_ranks(cluster, ebs):
    """Each rank also inherits the batch script's own Slurm rank, 0."""
    number = submit(cluster, ebs, f"mpirun {ebs.path} run -o x.ebs -- true", "-n", "4")
    cluster.wait_for_jobs()
    assert {rank: info["job"] for rank, info in by_rank(ebs).items()} == dict.fromkeys(
        RANKS, number
    )


@needs_two_cpus
def test_index_0_is_each_tasks_own_cpu(cluster, ebs):
    task = f"{ebs.path} run --cpus index:0 -- {ebs.workload('split')} 0.1"
    bound = [f"{rank} taskset -c {cpu} {task}\n" for rank, cpu in enumerate(CPUS[:2])]
    (ebs.folder / "tasks").write_text("".join(bound))
    cluster.run("srun", "-n", "2", "--multi-prog", "tasks", cwd=ebs.folder)
    results = by_rank(ebs)
    assert [results[rank]["cpus"] for rank in (0, 1)] == [[cpu] for cpu in CPUS[:2]]
    assert all(info["samples"] > 30 for info in results.values())


def wait_for_word(logs, word):
    wait_until(lambda: all(log.exists() and word in log.read_text() for log in logs), timeout=90)


def check_grace(ebs, logs, *signals):
    """The application got each signal and worked on after SIGTERM, and the results are whole."""
    for log in logs:
        assert list(dict.fromkeys(log.read_text().split())) == ["ready", *signals, "saved"]
    results = by_rank(ebs)
    assert len(results) == len(logs)
    for info in results.values():
        assert info["stop_reason"] == "interrupted" and "compute" in ebs.shares(info["file"])


def checkpointing(ebs, grace_s=0.3):
    return f"exec {ebs.path} run -- {ebs.workload('checkpoint')} log$SLURM_PROCID {grace_s}"


def test_scancel_reaches_the_application_and_leaves_whole_results(cluster, ebs):
    number = submit(cluster, ebs, f"srun sh -c '{checkpointing(ebs)}'", "-n", "2")
    logs = [ebs.folder / "log0", ebs.folder / "log1"]
    wait_for_word(logs, "ready")
    for name in ("USR1", "USR2"):
        cluster.run("scancel", f"--signal={name}", number)
        wait_for_word(logs, name)
    cluster.run("scancel", number)
    cluster.wait_for_jobs()
    check_grace(ebs, logs, "USR1", "USR2", "TERM")


def test_the_time_limit_and_its_warning_reach_the_application(cluster, ebs):
    """Slurm looks at limits twice a minute; moving the job's end saves waiting any longer."""
    script = f"srun sh -c '{checkpointing(ebs, grace_s=1)}'"
    number = submit(cluster, ebs, script, "-n", "2", "--time=60", "--signal=USR1@600", "-o", "out")
    logs = [ebs.folder / "log0", ebs.folder / "log1"]
    wait_for_word(logs, "ready")
    for left_s, word in ((300, "USR1"), (10, "TERM")):
        cluster.run("scontrol", "update", f"JobId={number}", f"EndTime=now+{left_s}")
        wait_for_word(logs, word)
    cluster.wait_for_jobs()
    assert "DUE TO TIME LIMIT" in (ebs.folder / "out").read_text()
    check_grace(ebs, logs, "USR1", "TERM")


def test_signals_to_the_batch_script_alone_are_passed_on(cluster, ebs):
    number = submit(cluster, ebs, checkpointing(ebs))
    logs = [ebs.folder / "log0"]
    wait_for_word(logs, "ready")
    for name in ("USR1", "TERM"):
        cluster.run("scancel", "--batch", f"--signal={name}", number)
        wait_for_word(logs, name)
    cluster.wait_for_jobs()
    check_grace(ebs, logs, "USR1", "TERM")


def test_the_result_is_whole_before_the_grace_time_runs_out(cluster, ebs):
    def is_whole():
        return any(ebs.info(path)["complete"] for path in ebs.folder.glob("*.ebs"))

    number = submit(cluster, ebs, checkpointing(ebs, grace_s=100))
    wait_for_word([ebs.folder / "log0"], "ready")
    cluster.run("scancel", "--full", "--signal=TERM", number)
    wait_for_word([ebs.folder / "log0"], "TERM")
    wait_until(is_whole)
    assert cluster.jobs() == [number]
    cluster.run("scancel", "--full", "--signal=ALRM", number)
    cluster.wait_for_jobs()
    assert "saved" not in (ebs.folder / "log0").read_text()


def test_calibration_as_a_job_array(cluster, ebs):
    names = ["a.xml", "b.xml", "c.xml"]
    for name in names:
        (ebs.folder / name).write_text(
            f"""<activity version="1">
                <application command="{ebs.workload('split')}"><arg>0.1</arg></application>
                <sampling><event name="cpu-clock"/></sampling></activity>"""
        )
    script = SOURCE / "examples/calibrate-array.sbatch"
    settings = f"--export=ALL,EBS={ebs.path},REPEAT=1"
    cluster.run("sbatch", "--array=0-1", settings, script, *names, cwd=ebs.folder)
    cluster.wait_for_jobs()
    tasks = [
        list(csv.DictReader((ebs.folder / f"calibrated/calibration-{task}.csv").open()))
        for task in (0, 1)
    ]
    assert [[row["activity"] for row in rows] for rows in tasks] == [["a.xml", "c.xml"], ["b.xml"]]
    for row in tasks[0] + tasks[1]:
        assert int(row["sample_after"]) == pytest.approx(1e6, rel=0.5)
        fixed = (ebs.folder / "calibrated" / row["activity"]).read_text()
        assert f'sample-after="{row["sample_after"]}"' in fixed
