"""Tasks that cost a worker no more than the import of this."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Probe:
    """Writes its number, and gives its process. One that `dies` does so unless that file exists."""

    number: int
    dies: Path | None = None
    error: Exception | None = None

    @property
    def name(self):
        return f"probe {self.number}"

    def run(self, folder):
        with (folder / "number").open("a") as file:
            file.write(str(self.number))
        if self.dies and not self.dies.exists():
            self.dies.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if self.error:
            raise self.error
        return os.getpid()

    def packed(self, shared):
        return self.run
