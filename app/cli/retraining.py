"""`herdcast retrain`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.options import AsJson, Url, connected, find_model
from app.cli.releases import show_comparison
from app.cli.terminal import say, warn
from app.cli.training import describe_model, wait_for
from app.contracts.errors import ServiceError

if TYPE_CHECKING:
    from app.client import Client


def retrain(
    releases: Annotated[list[str] | None, typer.Argument(help="The releases' names.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every release that was trained on a herd book.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train a release's model again on its herd book as it is now, and compare the two. Nothing is switched."""
    if bool(releases) == every:
        raise typer.BadParameter("Name the releases, or give --all.")
    answers = []
    with connected(url) as client:
        names = releases or _of_herdbooks(client)
        for name in names:
            try:
                answers.append(_retrain(client, name, as_json))
            except ServiceError as error:
                if len(names) == 1 or error.exit_code != 1:
                    raise
                say(f"Error: {name}: {error}")
    if as_json:
        terminal.print_json(answers)
    if len(answers) < len(names):
        raise typer.Exit(1)


def _of_herdbooks(client: "Client") -> list[str]:
    names = sorted(release["name"] for release in client.items("releases"))
    retrainable = [name for name in names if find_model(client, name)["request"].get("herdbook")]
    if not retrainable:
        raise ServiceError("No release was trained on a herd book. Train one with --herdbook, and release it.")
    warn(f"{name} was not trained on a herd book, and is left out." for name in names if name not in retrainable)
    return retrainable


def _retrain(client: "Client", name: str, as_json: bool) -> dict[str, Any]:
    old = find_model(client, name)
    accepted = client.retrain(name)
    seen = set(old["request"]["batches"])
    now = set(client.model(accepted["id"])["request"]["batches"])
    say(f"Retraining {name} as {accepted['id']}; batches added: {len(now - seen)}, withdrawn: {len(seen - now)}.")
    model = wait_for(client, accepted)
    describe_model(model, client.url)
    comparison = client.compare(old["id"], model["id"])
    warn(warning for warning in comparison["warnings"] if not warning.startswith(model["id"]))
    if not as_json:
        show_comparison(comparison)
    say(f"{name} still points at {old['id']}. To switch: herdcast release {name} {model['id']}")
    return {"release": name, "model": model, "comparison": comparison}
