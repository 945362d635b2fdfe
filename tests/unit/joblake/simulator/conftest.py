from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from joblake.errors import JoblakeError
from joblake_cli.main import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs joblake in this process, which has the kernel loaded, and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **options):
        result = CliRunner().invoke(app, list(map(str, arguments)), **options)
        if result.exception and not isinstance(result.exception, JoblakeError):
            raise result.exception
        error = result.exception and str(result.exception)
        return SimpleNamespace(out=result.stdout, err=result.stderr, error=error)

    return run
