"""Runs inside the Slurm lab's namespaces, since the workers must reach its scheduler."""

import json
import pickle
import shlex
import sys
from pathlib import Path

from joblake.scale_out import clusters, slurm_jobs
from joblake.scale_out.executor import Executor
from joblake.scale_out.tasks import ClusterError
from tests.integration.scale_out.centre import SCENARIOS, made_by
from tests.integration.scale_out.probes import Probe
from tests.support.site import Site

SLURM = '[dask.slurm]\nhost = "127.0.0.1"\n'
WORKING = """
workers = 1
cpus = 2
memory_gib = 1
time_limit_minutes = 30
partition = "all"
sbatch_options = "--comment=two words"
setup = {setup}

[export]
pseudonym_key_env = "SECRET_KEY"
"""
FAULTS = {
    "refused": f'{SLURM}workers = 1\npartition = "nowhere"',
    "held": f'[dask]\nwait_minutes = 0.01\n{SLURM}workers = 9\nsbatch_options = "--hold"',
    "broken": f'{SLURM}workers = 2\npython = "/no/python"',
}


def error_of(lake):
    try:
        with Executor(lake) as executor:
            list(executor.run([Probe(1), Probe(2)]))
    except ClusterError as error:
        return str(error)


def main(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    setup = json.dumps(f"env >{shlex.quote(str(folder))}/environment-$SLURM_JOB_ID")
    made = made_by(Site(folder, manifest, settings=SCENARIOS + SLURM + WORKING.format(setup=setup)))
    slurm_jobs._SECONDS_BETWEEN_LOOKS, clusters._ENDINGS_FOR_A_WORKER = 0, 1
    errors = {
        name: error_of(Site(folder / name, manifest, settings=settings).lake)
        for name, settings in FAULTS.items()
    }
    (folder / "found.pickle").write_bytes(pickle.dumps((made, errors)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
