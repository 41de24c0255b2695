"""A real Slurm of one node on loopback, with no accounting database and no cgroups."""

import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

SEARCH_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
CPUS = 8


def obstacle():
    """Why it cannot be started here, if so."""
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    if not all(shutil.which(name, path=SEARCH_PATH) for name in programs):
        return "needs Slurm: apt-get install --no-install-recommends slurm-wlm munge"
    if os.geteuid() != 0:
        return "slurmd needs root"
    # The daemons listen on the address of the host name.
    addresses = {info[4][0] for info in socket.getaddrinfo(socket.gethostname(), None)}
    if not all(address.startswith("127.") or address == "::1" for address in addresses):
        return "the host name must resolve to loopback only"
    return ""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def ask(self, *command):
        env = {**os.environ, **self.env}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60).stdout

    def jobs(self, project):
        """Every job that was submitted from the project's folder, as `scontrol` describes it."""
        lines = self.ask("scontrol", "--oneliner", "show", "jobs").splitlines()
        own = [line for line in lines if f"WorkDir={project.folder} " in line]
        return [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in own]

    def queued(self):
        return self.ask("squeue", "--noheader", "--format=%i").split()


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def _configuration(folder):
    host = socket.gethostname().partition(".")[0]
    controller_port, node_port = _free_ports()
    settings = {
        "ClusterName": "bench",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={folder}/munge.socket",
        "StateSaveLocation": folder / "controller",
        "SlurmdSpoolDir": folder / "node",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "MailProg": shutil.which("true"),
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
        # The node claims room for several jobs, so only --exclusive keeps timed ones apart.
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs={CPUS} RealMemory=64000 Features=fast",
        "MinJobAge": 3600,
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    partitions = ["PartitionName=main Nodes=ALL Default=YES", "PartitionName=lab Nodes=ALL"]
    return "\n".join([*lines, *partitions, ""])


@contextmanager
def _daemon(folder, env, name, *options):
    with (folder / f"{name}.log").open("w") as log:
        command = [shutil.which(name, path=SEARCH_PATH), *options]
        process = subprocess.Popen(command, env={**os.environ, **env}, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def running(folder):
    """Every folder above `folder` must be open to all, or munged refuses it."""
    slurm = Slurm(folder)
    folder.chmod(0o755)
    for name in ("controller", "node", "bin"):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(_configuration(folder))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    # Snakemake's plugin clears SLURM_CONF before it calls srun.
    srun = shlex.join(["env", f"SLURM_CONF={folder}/slurm.conf", shutil.which("srun")])
    (folder / "bin/srun").write_text(f'#!/bin/sh\nexec {srun} "$@"\n')
    (folder / "bin/srun").chmod(0o755)
    slurm.env["PATH"] = f"{folder}/bin{os.pathsep}{os.environ['PATH']}"
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    with ExitStack() as daemons:
        munge = ["munged", "--foreground", f"--socket={folder}/munge.socket", *files]
        daemons.enter_context(_daemon(folder, slurm.env, *munge))
        wait_for((folder / "munge.socket").exists)
        for name in ("slurmctld", "slurmd"):
            daemons.enter_context(_daemon(folder, slurm.env, name, "-D"))
        wait_for(lambda: "idle" in slurm.ask("sinfo", "--noheader", "--format=%t"))
        try:
            yield slurm
        finally:
            if left := slurm.queued():
                slurm.ask("scancel", *left)
                wait_for(lambda: not slurm.queued())
