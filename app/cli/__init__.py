"""The `herdcast` command. Commands import what they need when they run, so that the light ones start quickly."""

from collections.abc import Callable

import typer

from app.cli import admin, demo, evaluation, herdbooks, releases, retraining, scoring, server, training, uploads
from app.cli.terminal import say
from app.contracts.errors import ServiceError

cli = typer.Typer(
    help="Genomic prediction as a service.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

PANELS: dict[str, list[Callable[..., None]]] = {
    "Trying it out": [demo.demo, demo.simulate],
    "From files to a ranking": [uploads.upload, uploads.feed_intake, training.train, scoring.predict, scoring.rank],
    "Herd books": [herdbooks.herdbook, herdbooks.animal, herdbooks.doubts, herdbooks.withdraw, retraining.retrain],
    "The whole herd": [evaluation.evaluation, evaluation.trend],
    "Changing models": [releases.report, releases.compare, releases.release, releases.rollback],
    "Running the service": [server.serve, server.worker, admin.backup, admin.restore],
}
for panel, commands in PANELS.items():
    for command in commands:
        cli.command(rich_help_panel=panel)(command)
cli.add_typer(admin.keys, name="keys", rich_help_panel="Running the service")


def main() -> None:
    try:
        cli()
    except ServiceError as error:
        say(f"Error: {error}")
        raise SystemExit(error.exit_code) from None
