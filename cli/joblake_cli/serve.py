"""joblake serve."""

from pathlib import Path
from typing import Annotated

import typer

from joblake_cli.options import LakeOption, open_lake


def serve(
    context: typer.Context,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Any but loopback needs secret_env under [portal]."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="NUMBER", help="0 takes any that is free.")
    ] = 8050,
    socket: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Listen here instead, for a sign-on proxy."),
    ] = None,
    lake: LakeOption = None,
) -> None:
    """Serve the portal until Ctrl-C: to you alone, or to everyone behind a sign-on proxy."""
    from joblake.portal.server import serve as run_server

    run_server(open_lake(context, lake), host, port, socket, lambda text: print(text, flush=True))
