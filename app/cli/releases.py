"""`herdcast compare`, `release`, `rollback` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import terminal
from app.cli.options import (
    AsJson,
    Better,
    Force,
    ReleaseOrModel,
    Url,
    check_output,
    connected,
    find,
    is_model,
)
from app.cli.terminal import say, warn

if TYPE_CHECKING:
    from app.contracts.releases import Comparison, ReleaseRead

Name = Annotated[str, typer.Argument(help="The release's name.")]


def compare(
    old: ReleaseOrModel,
    new: ReleaseOrModel,
    genotypes: Annotated[
        str | None, typer.Option(help="A stored set to score, by name or ID.", show_default="the herd book's youngest")
    ] = None,
    herdbook: Annotated[str | None, typer.Option(help="Score its youngest.", show_default="the new model's")] = None,
    better: Better = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show what a switch from one model to another would change."""
    with connected(url) as client:
        stored = find(client, "genotypes", genotypes)["id"] if genotypes else None
        found = client.compare(old, new, stored, herdbook=herdbook, better=better)
    warn(found["warnings"])
    if as_json:
        return terminal.print_json(found)
    show_comparison(found)


def show_comparison(found: "Comparison") -> None:
    terminal.print_table([{"": "old", **found["old"]}, {"": "new", **found["new"]}], ["", *found["old"]])
    typer.echo(
        f"\nOn {found['animals']:,} animals ({len(found['rejected']):,} not scored), the ranks correlate at "
        f"{found['rank_correlation']:.3f}, and {found['top_overlap']:.0%} of the top tenth stay in it.\n"
        f"The mean GEBV moves by {found['mean_shift']:+.4g}, and the spread by {found['spread_ratio'] - 1:+.1%}."
    )
    if found["movers"]:
        typer.echo(f"\nThe largest movers. {found['direction']}")
        terminal.print_table(found["movers"], list(found["movers"][0]))


def release(
    name: Name,
    model: Annotated[str | None, typer.Argument(help="The model's ID. Without it, nothing is switched.")] = None,
    force: Force = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Point a release at a model, and print its history."""
    with connected(url) as client:
        _show(client.release(name, model, force=force), as_json)


def rollback(name: Name, force: Force = False, as_json: AsJson = False, url: Url = None) -> None:
    """Point a release at the model before."""
    with connected(url) as client:
        _show(client.roll_back(name, force=force), as_json)


def report(
    of: Annotated[str, typer.Argument(help="A release's name, or the ID of a model or study.")],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False)] = Path("report.html"),
    url: Url = None,
) -> None:
    """Save a report as one HTML file."""
    check_output(output, (".html", ".htm"), None)
    with connected(url) as client:
        if of.startswith("stu_"):
            html = client.report(of, "studies")
        else:
            html = client.report(of if is_model(of) else client.release(of)["model"])
        output.write_bytes(html.encode())
    say(f"Wrote {output}.")


def _show(found: "ReleaseRead", as_json: bool) -> None:
    say(f"{found['name']} points at {found['model']}.")
    warn(found["warnings"])
    if as_json:
        terminal.print_json(found)
    else:
        terminal.print_table(found["history"], ["at", "action", "model", "key_id"])
