"""joblake ui."""

from typing import Annotated

import typer

from joblake_cli.options import LakeOption, open_lake
from joblake_cli.terminal import tell


def ui(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="NUMBER", help="The port to listen on.")
    ] = 3000,
    lake: LakeOption = None,
) -> None:
    """Serve the Dagster UI, and run its schedules and the inbox sensor, until Ctrl-C."""
    opened = open_lake(context, lake)
    if host not in ("127.0.0.1", "::1", "localhost"):
        tell(f"the UI has no sign-on: anyone who can reach {host} can start runs", "warning")
    tell("Starting Dagster")
    from joblake_dagster.runtime.servers import serve

    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    serve(opened, host, port, lambda: print(f"The Dagster UI is at {address}", flush=True))
