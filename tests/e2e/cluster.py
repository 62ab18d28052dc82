"""A one-node cluster for the tests. It lives in namespaces of its own, where loopback is the only
network, and ending its first process ends everything in it."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, finish, wait_until

HOST = "localhost"
SLOTS = 4

# The node claims a CPU for each slot, whatever the machine has.
SLURM_CONF = """\
ClusterName=ebs-test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation={state}/controller
SlurmdSpoolDir={state}/node
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
SlurmctldLogFile={state}/slurmctld.log
SlurmdLogFile={state}/slurmd.log
TmpFS={state}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MessageTimeout=60
KillWait=60
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs={slots} State=UNKNOWN
PartitionName=test Nodes={host} Default=YES State=UP
"""

# Slurm's address lookup finds nothing unless there is an address besides 127.0.0.1.
BOOT = f"""
set -e
hostname {HOST}
ip link set lo up
ip address add 127.0.0.2/8 dev lo
echo up
exec cat
"""
NAMESPACES = ["--net", "--uts", "--pid", "--mount"]


def can_isolate():
    probe = ["unshare", *NAMESPACES, "--fork", "--mount-proc", "true"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def unpack_slurm():
    """Slurm's programs, or None. Installing their packages would start a system service, so they
    are only unpacked, in the version of the installed plugins."""
    query = ["dpkg-query", "--show", "--showformat=${Version}", "slurm-wlm-basic-plugins"]
    version = subprocess.run(query, capture_output=True, text=True).stdout
    root = BUILD / f"slurm-{version}"
    if root.exists():
        return root / "usr"
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        wanted = [f"{package}={version}" for package in ("slurm-client", "slurmctld", "slurmd")]
        fetch = ["apt-get", "download", *wanted]
        if not version or subprocess.run(fetch, cwd=name, capture_output=True).returncode != 0:
            return None
        for package in Path(name).glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, f"{name}/root"], check=True)
        # Debian 12 gives the daemons their usual names only on installing them.
        for daemon in list(Path(name, "root/usr/sbin").glob("*-wlm")):
            daemon.rename(str(daemon).removesuffix("-wlm"))
        Path(name, "root").rename(root)
    return root / "usr"


class Cluster:
    def __init__(self, state, slurm):
        self.state = state
        self.slurm = slurm
        self.daemons = []
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "OMPI", "PMI"))},
            "PATH": f"{slurm}/bin:{slurm}/sbin:{os.environ['PATH']}",
            "DEBUGINFOD_URLS": "",
            "SLURM_CONF": str(state / "slurm.conf"),
            "TMPDIR": str(state),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_btl_vader_backing_directory": str(state),
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
        # Its first process reads a pipe from the tests, so it ends with them however they end.
        self.holder = subprocess.Popen(
            ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "sh", "-c", BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"up\n"

    def start(self, *command, cwd, **options):
        holder = Path(f"/proc/{self.holder.pid}/ns")
        enter = [f"--{name}={holder / name}" for name in ("net", "uts")]
        enter += [f"--mount={holder / 'mnt'}", f"--pid={holder / 'pid_for_children'}"]
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            ["nsenter", *enter, "env", "-C", *map(str, (cwd, *command))],
            env=self.environment,
            text=True,
            **{**streams, **options},
        )

    def run(self, *command, cwd="/", status=0):
        return finish(self.start(*command, cwd=cwd), status)

    def start_slurm(self):
        for part in ("controller", "node"):
            (self.state / part).mkdir()
        conf = SLURM_CONF.format(host=HOST, state=self.state, slots=SLOTS)
        (self.state / "slurm.conf").write_text(conf)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.daemons.append(self.start("slurmctld", "-D", "-i", cwd=self.state, **quiet))
        wait_until(lambda: self.is_up("scontrol", "ping", sign="UP"), timeout=60)
        stepd = self.slurm / "sbin/slurmstepd"
        self.daemons.append(self.start("slurmd", "-D", "-d", stepd, cwd=self.state, **quiet))
        wait_until(lambda: self.is_up("sinfo", "-ho", "%T", sign="idle"), timeout=60)

    def is_up(self, *command, sign):
        time.sleep(0.1)
        logs = "".join(log.read_text() for log in self.state.glob("*.log"))
        assert all(daemon.poll() is None for daemon in self.daemons), logs
        return sign in self.run(*command, status=None).stdout.split()

    def jobs(self):
        return self.run("squeue", "-ho", "%A").stdout.split()

    def wait_for_jobs(self):
        wait_until(lambda: time.sleep(0.1) or not self.jobs(), timeout=120)

    def stop(self):
        self.holder.communicate(timeout=60)
        for daemon in self.daemons:
            daemon.wait(timeout=60)
