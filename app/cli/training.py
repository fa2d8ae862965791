"""`herdcast train`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.options import (
    AsJson,
    Better,
    Force,
    Url,
    connected,
    find,
    find_for_training,
    find_model,
    json_pairs,
    pairs,
    repeated,
)
from app.cli.terminal import say, warn
from app.contracts.errors import ServiceError

if TYPE_CHECKING:
    from app.client import Client
    from app.contracts.jobs import Accepted
    from app.contracts.models import ModelRead


def train(
    trait: Annotated[str, typer.Option(metavar="COLUMN", help="What to predict.")],
    genotypes: Annotated[
        list[str] | None, typer.Argument(help="Genotype sets, by ID or by name (the newest). None for pedigree BLUP.")
    ] = None,
    herdbook: Annotated[str | None, typer.Option(help="Train on this herd book, in place of sets.")] = None,
    phenotypes: Annotated[
        str | None, typer.Option(help="By ID or name.", show_default="the genotypes' name, or the pedigree's")
    ] = None,
    pedigree: Annotated[
        str | None, typer.Option(help="By ID or name.", show_default="any with the genotypes' name, or the records'")
    ] = None,
    no_pedigree: Annotated[bool, typer.Option("--no-pedigree", help="Use the genotyped animals alone.")] = False,
    better: Better = None,
    method: Annotated[str | None, typer.Option(help="Such as gblup or self_training.", show_default="auto")] = None,
    release: Annotated[str | None, typer.Option(help="Point this release at the model when it is done.")] = None,
    force: Force = False,
    fixed: Annotated[list[str] | None, repeated("Classes, such as sex.")] = None,
    covariate: Annotated[list[str] | None, repeated("Numbers, such as age.")] = None,
    random: Annotated[list[str] | None, repeated("Many small classes, such as pen.")] = None,
    helper_trait: Annotated[list[str] | None, repeated("A correlated trait.")] = None,
    helper_effects: Annotated[
        list[str] | None, repeated("""A helper's own effects, as size='{"fixed": ["sex"]}'.""", "COLUMN=JSON")
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Effective record counts.")] = None,
    option: Annotated[list[str] | None, repeated("A setting of the method, as base=gblup.", "NAME=VALUE")] = None,
    validation: Annotated[list[str] | None, repeated("As folds=10 or scheme=none.", "NAME=VALUE")] = None,
    qc: Annotated[list[str] | None, repeated("A limit of quality control, as min_maf=0.05.", "NAME=VALUE")] = None,
    base: Annotated[list[str] | None, repeated("Whose mean GEBV is 0, as born=2020 or sex=F.", "NAME=VALUE")] = None,
    polygenic_share: Annotated[float | None, typer.Option(help="The genetic variance that markers miss.")] = None,
    groups: Annotated[bool | None, typer.Option(help="For unknown parents.", show_default="groups")] = None,
    variance: Annotated[
        list[str] | None,
        repeated("In place of REML: genetic, residual, permanent_environment, or a --random column.", "NAME=VALUE"),
    ] = None,
    variances_of: Annotated[str | None, typer.Option(help="Take them from this release or model.")] = None,
    seed: int | None = None,
    name: Annotated[str | None, typer.Option(help="A label of your own.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train and validate a model, and print its ID. Ctrl-C cancels the job."""
    if pedigree and no_pedigree:
        raise typer.BadParameter("Give --pedigree or --no-pedigree, not both.")
    if herdbook and (genotypes or phenotypes or pedigree or no_pedigree):
        raise typer.BadParameter("--herdbook stands in place of genotypes, --phenotypes and --pedigree.")
    fields = {
        "trait": trait,
        "better": better,
        "method": method,
        "fixed": fixed,
        "covariates": covariate,
        "random": random,
        "helper_traits": helper_trait,
        "helper_effects": json_pairs(helper_effects, "--helper-effects"),
        "weight": weight,
        "options": json_pairs(option, "--option"),
        "validation": pairs(validation, "--validation") or None,
        "qc": json_pairs(qc, "--qc"),
        "base": pairs(base, "--base") or None,
        "polygenic_share": polygenic_share,
        "groups": groups,
        "variances": _variances(variance, variances_of),
        "seed": seed,
        "name": name,
    }
    with connected(url) as client:
        if variances_of:
            fields["variances"] = _variances_of(client, variances_of)
        if herdbook:
            data, used = {"herdbook": herdbook}, f"the herd book {herdbook}"
        else:
            data, used = _data_sets(client, genotypes or [], phenotypes, pedigree, no_pedigree=no_pedigree)
        accepted = client.start("models", **data, **fields)
        say(f"Training {accepted['id']} on {used}.")
        model = wait_for(client, accepted)
        describe_model(model, client.url)
        terminal.print_answer(model, as_json, model["id"])
        if release:
            released = client.release(release, model["id"], force=force)
            warn(warning for warning in released["warnings"] if warning not in model["warnings"])
            say(f"Released as {release}.")


def wait_for(client: "Client", accepted: "Accepted") -> "ModelRead":
    """Ctrl-C cancels the job."""
    try:
        with terminal.progress_bar() as bar:
            client.wait(accepted["job_id"], bar)
    except KeyboardInterrupt:
        say(f"The job {accepted['job_id']} is {client.cancel(accepted['job_id'])['status']}.")
        raise
    return client.model(accepted["id"])


def _data_sets(
    client: "Client", genotypes: list[str], phenotypes: str | None, pedigree: str | None, *, no_pedigree: bool
) -> tuple[dict[str, Any], str]:
    """Return the request's fields, and words for the sets that the names stood for."""
    sets = [find_for_training(client, given) for given in genotypes]
    family = find(client, "pedigrees", pedigree) if pedigree else None
    records = find(client, "phenotypes", phenotypes or _name_of_records(sets, family))
    if family is None and not no_pedigree:
        family = _pedigree_named_as(client, [*(found for found in sets[:1] if found["trusted"]), records])
    data = {"genotypes": [found["id"] for found in sets], "phenotypes": records["id"]}
    used = ", ".join(f"{found['id']} of {found['created_at'][:10]}" for found in (*sets, records, family) if found)
    return data | {"pedigree": family and family["id"]}, used


def _name_of_records(sets: list[dict[str, Any]], pedigree: dict[str, Any] | None) -> str:
    if sets and not sets[0]["trusted"]:  # Or whoever named that set would choose the records.
        raise typer.BadParameter(f"Give --phenotypes, since a predict key may have named {sets[0]['id']}.")
    named = sets[0] if sets else pedigree
    if named is None:
        raise typer.BadParameter("Name a --herdbook to train on; or genotypes, or a --pedigree, or both.")
    return str(named["name"])


def _pedigree_named_as(client: "Client", sets: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The newest pedigree that was uploaded under the name of the first set, or else of the next."""
    pedigrees = list(client.items("pedigrees"))
    return next((pedigree for found in sets for pedigree in pedigrees if pedigree["name"] == found["name"]), None)


def _variances(given: list[str] | None, variances_of: str | None) -> dict[str, Any] | None:
    if not given:
        return None
    if variances_of:
        raise typer.BadParameter("Give --variance or --variances-of, not both.")
    values = pairs(given, "--variance")
    own: dict[str, Any] = {
        name: values.pop(name) for name in ("genetic", "permanent_environment", "residual") if name in values
    }
    return {**own, "random": values}


def _variances_of(client: "Client", name: str) -> dict[str, Any]:
    model = find_model(client, name)
    if model["variances"] is None:
        raise ServiceError(f"The model {model['id']} has no variances: its status is {model['status']}.")
    return model["variances"]


def describe_model(model: "ModelRead", url: str) -> None:
    from app.contracts.summaries import ModelSummary

    summary = ModelSummary.model_validate(model)
    accuracy = "not validated"
    if summary.validation:
        judged = summary.validation.judged
        low, high = judged.interval
        where = " within populations" if summary.validation.within_populations else ""
        accuracy = f"r = {judged.correlation:.3f}{where} (95% interval {low:.3f} to {high:.3f})"
    for key, rival in summary.rivals.items():
        accuracy += f", {summary.rival_name(key)} {rival.correlation:.3f}"
    say(f"{summary.trait} by {summary.method}: {accuracy}; heritability {summary.heritability:.2f}.")
    if summary.validation and (lr := summary.validation.lr):
        figures = f"bias {lr.bias:+.3g}, dispersion {lr.dispersion:.2f}, correlation {lr.correlation:.2f}"
        say(f"Validated forward from {summary.validation.cutoff}. LR method: {figures}.")
    warn(model["warnings"])
    say(f"Report: {url}/v1/models/{model['id']}/report")
