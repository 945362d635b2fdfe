"""Loaded into Dask workers. The first to get part-way through each kind of task is killed."""

import os
from pathlib import Path

import psutil

from joblake.ingest.staging import Staging
from joblake.rollups.session import Session


def dask_setup(worker):
    _die_once_after(Staging, "add", "ingest")
    _die_once_after(Session, "write", "rollup")


def _die_once_after(owner, method, kind):
    real = getattr(owner, method)

    def then_die(*arguments):
        real(*arguments)
        try:
            Path(os.environ["DEATHS"], kind).touch(exist_ok=False)
        except FileExistsError:
            return
        for process in (*psutil.Process().children(), psutil.Process()):
            process.kill()

    setattr(owner, method, then_die)
