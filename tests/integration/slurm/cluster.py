"""Real Slurm, with slurmdbd and MariaDB, in namespaces of its own. It needs root."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

PROGRAMS = (
    "slurmctld slurmd slurmdbd sacct munged mariadbd ip unshare nsenter setpriv hostname"
).split()
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

_FILES = Path(__file__).with_name("lab")


def why_it_cannot_run():
    if os.geteuid() != 0:
        return "needs root, to run Slurm in namespaces of its own"
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"needs Slurm and MariaDB, which .ci/run installs; there is no {missing[0]}"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        return "needs leave to make namespaces, which this container does not give"
    return None


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)
    return found


class Lab:
    """The clusters `demo` and `other`. `folder` is /srv inside."""

    def __init__(self, folder):
        self.folder = folder
        folder.chmod(0o755)
        shutil.copytree(_FILES, folder / "etc")
        (folder / "log").mkdir()
        (folder / "hooks").mkdir(exist_ok=True)
        for hook in (folder / "hooks" / name for name in ("prolog", "epilog")):
            if not hook.exists():
                hook.symlink_to(shutil.which("true", path=PATH))

    def __enter__(self):
        log = self.folder / "log" / "start.log"
        namespaces = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child"]
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*namespaces, "bash", _FILES / "start.sh", self.folder],
                env={"PATH": PATH, "LANG": "C.UTF-8", "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            wait_until(
                lambda: self._process.poll() is not None or "READY" in log.read_text(), "it is up"
            )
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self._process.kill()
            raise
        children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children")
        self._first_pid = int(children.read_text())
        self.prefix = [
            *("nsenter", f"--target={self._first_pid}", "--net", "--uts", "--mount", "--pid"),
            *("--wdns=/srv", "env", "-i", f"PATH={PATH}", "LANG=C.UTF-8", "TZ=UTC"),
        ]
        return self

    def __exit__(self, *_):
        # The kernel ends every process of a namespace with its first.
        os.kill(self._first_pid, signal.SIGKILL)
        self._process.wait()

    def as_user(self, name):
        return [*self.prefix, "setpriv", f"--reuid={name}", "--regid=hpc", "--clear-groups"]

    def run(self, command, user=None):
        words = shlex.split(command) if isinstance(command, str) else command
        prefix = self.as_user(user) if user else self.prefix
        done = subprocess.run([*prefix, *words], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def submit(self, options, script, user="alice"):
        command = ["sbatch", "--parsable", "-o/dev/null", *shlex.split(options), "--wrap", script]
        return self.run(command, user).strip().partition(";")[0]

    def state_of(self, job_id):
        return self.run(f"squeue -h --states=all -j {job_id} -o %T").strip()

    def wait_for_state(self, job_id, state):
        wait_until(lambda: self.state_of(job_id) == state, f"job {job_id} is {state}")

    def wait_for_all_but(self, *job_ids):
        """Until the others' epilogs are over, and the database has their ends."""
        wanted = sorted(job_ids)
        for ask in ("squeue -h -M demo,other -o %i", "sacct -a -L -X -nP -s R,PD -o JobID"):
            wait_until(
                lambda ask=ask: (
                    sorted(w for w in self.run(ask).split() if w[0].isdigit()) == wanted
                ),
                f"only {wanted} are left in {ask}",
            )

    def sql(self, statement):
        """Slurm's own tables, as rows of text."""
        text = self.run(
            ["mariadb", "--batch", "--skip-column-names", "slurm_acct_db", "-e", statement]
        )
        return [line.split("\t") for line in text.splitlines()]

    def settings(self, cluster="demo", user=None, **more):
        """A [[slurm]] entry for joblake.toml."""
        prefix = self.as_user(user) if user else self.prefix
        said = {"cluster": cluster, "command_prefix": prefix, "retries": 0} | more
        return "\n[[slurm]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in said.items())
