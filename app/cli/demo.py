"""`herdcast demo` and `herdcast simulate`."""

import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer

from app.cli import terminal
from app.cli.local import load_settings
from app.cli.options import (
    connected,
)
from app.cli.server import prepare
from app.cli.terminal import say
from app.cli.training import describe_model
from app.contracts.errors import ServiceError

EXAMPLE = Path("example")


def simulate(directory: Annotated[Path, typer.Argument(file_okay=False, help="Where to write.")] = EXAMPLE) -> None:
    """Write a simulated herd's files, to try herdcast on."""
    load_settings()  # Tells numba where its cache is.

    from app.cli.example import write_example

    try:
        write_example(directory)
    except OSError as error:
        raise ServiceError(f"The example cannot be written: {error}") from None
    say(f"Wrote a simulated herd to {directory}; ABOUT.txt there describes the files.")


def demo(
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    directory: Annotated[Path, typer.Option(file_okay=False, help="Where to write the herd's files.")] = EXAMPLE,
) -> None:
    """Serve a simulated herd, trained and released, until Ctrl-C. Its models are then discarded."""
    say("Starting. The first run is slow, because it compiles the numerical code.")
    simulate(directory)
    # Never the configured database or directory: the demo would replace a real release of the same name.
    with tempfile.TemporaryDirectory(prefix="herdcast-demo-", ignore_cleanup_errors=True) as scratch:
        settings = load_settings(host="127.0.0.1", port=port, data_dir=Path(scratch), worker=True, log_level="warning")
        settings = settings.model_copy(update={"database_url": None})
        prepare(settings)

        from app.cli.listener import run_server

        url = f"http://127.0.0.1:{settings.port}"
        run_server(settings, then=threading.Thread(target=_show, args=(url, directory), daemon=True).start)


def _show(url: str, directory: Path) -> None:
    from app.contracts.rankings import ranking_brief, ranking_decimals

    try:
        with connected(url) as client:
            herd = client.upload_genotypes(directory / "herd.bed", name="herd")
            records = client.upload_phenotypes(directory / "records.csv", name="herd")
            pedigree = client.upload_pedigree(directory / "pedigree.csv", name="herd")
            say(f"Training on {pedigree['animals']:,} animals, {herd['animals']:,} of them genotyped.")
            fields = {"pedigree": pedigree["id"], "fixed": ["herd_year"], "method": "gblup", "better": "higher"}
            with terminal.progress_bar() as bar:
                model = client.train(herd["id"], records["id"], "gain", bar, **fields)
            describe_model(model, url)
            client.release("gain", model["id"])
            ranking = client.rank("gain", directory / "calves.csv", top=10)
    except ServiceError as error:
        return say(f"Error: {error}")
    typer.echo(f"\nThe top ten of {ranking['animals']} calves. {ranking['direction']}")
    terminal.print_table(*ranking_brief(ranking), ranking_decimals(ranking))
    typer.echo(f"\nOpen {url} and drop {directory / 'calves.csv'} on the release. Ctrl-C stops the demo.")
