"""Where the dbt project is, and how to tell that it has changed."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import joblake

_PACKAGE = Path(joblake.__file__).resolve().parent
_IS_CHECKOUT = (_PACKAGE.parent / "workspace.yaml").exists()
# An editable install has a copy in the package too, but one that does not follow edits.
PROJECT_DIR = (_PACKAGE.parent if _IS_CHECKOUT else _PACKAGE) / "dbt_project"


def project_fingerprint() -> str:
    digest = hashlib.sha256(f"{version('dbt-core')} {version('dbt-duckdb')}".encode())
    for path in sorted(PROJECT_DIR.rglob("*")):
        if path.suffix in (".sql", ".yml", ".md", ".csv", ".py"):
            digest.update(str(path.relative_to(PROJECT_DIR)).encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def package_fingerprint() -> str:
    """Of the Python code and the shipped data, which a build uses too."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        if path.suffix in (".py", ".sql", ".toml", ".yaml"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
