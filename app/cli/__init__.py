"""The `herdcast` command. Commands import what they need when they run, so that the light ones start quickly."""

import typer

from app.cli import admin, server
from app.errors import ServiceError

cli = typer.Typer(
    help="Genomic prediction as a service.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

for command in (server.serve, server.worker, admin.backup, admin.restore):
    cli.command(rich_help_panel="Running the service")(command)
cli.add_typer(admin.keys, name="keys", rich_help_panel="Running the service")


def main() -> None:
    try:
        cli()
    except ServiceError as error:
        raise SystemExit(f"Error: {error}") from None
