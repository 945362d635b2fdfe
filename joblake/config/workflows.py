"""[workflows]: where software is installed, and the site's own files of applications."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PrivateAttr, computed_field

from joblake.config.values import Section, as_list

BUILT_IN_CATALOGUE = Path(__file__).with_name("catalogue.toml")
CATALOGUE_NAME = "applications.toml"
OVERRIDES_NAME = "overrides.csv"


def _absolute(folder: str) -> str:
    if not folder.startswith("/"):
        raise ValueError("give a folder from the root, such as /opt/apps")
    return folder.rstrip("/") + "/"


Folders = Annotated[list[Annotated[str, AfterValidator(_absolute)]], BeforeValidator(as_list)]

_SYSTEM = "/usr/ /bin/ /sbin/ /opt/ /apps/ /sw/ /software/ /cvmfs/ /cm/shared/".split()
_USER = "/home*/ /users/ /u/ /scratch*/ /work*/ /project*/ /tmp/".split()


class WorkflowSettings(Section):
    system_paths: Folders = _SYSTEM
    user_paths: Folders = _USER

    _folder: Path | None = PrivateAttr(None)

    def look_in(self, folder: Path) -> None:
        """The site's files are read only when needed, so a broken one stops only a build."""
        self._folder = folder

    def site_file(self, name: str) -> Path | None:
        path = self._folder / name if self._folder else None
        return path if path and path.exists() else None

    @computed_field
    def files_sha256(self) -> str:
        """Among the dumped settings, it makes an edit of any of the files call for a build."""
        digest = hashlib.sha256()
        for path in (BUILT_IN_CATALOGUE, *map(self.site_file, (CATALOGUE_NAME, OVERRIDES_NAME))):
            try:
                digest.update(hashlib.sha256(path.read_bytes() if path else b"").digest())
            except OSError:
                digest.update(b"unreadable")  # The build says why.
        return digest.hexdigest()
