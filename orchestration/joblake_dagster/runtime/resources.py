"""The lake as a Dagster resource."""

from pathlib import Path

import dagster as dg

from joblake.lake.layout import Lake


class LakeResource(dg.ConfigurableResource["LakeResource"]):
    root: str

    def open(self) -> Lake:
        """Afresh each time, so that a long-lived process sees edits to joblake.toml."""
        return Lake.open(Path(self.root))
