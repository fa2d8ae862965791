"""Keys, backup and restore. These work on the data directory, whether or not the service is running."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.local import DataDir, load_settings, using_store
from app.contracts.roles import Role

if TYPE_CHECKING:
    from app.runtime.store.store import Store

keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for.")],
    role: Annotated[Role, typer.Option(help="Each role includes those before it.")] = Role.PREDICT,
    data_dir: DataDir = None,
) -> None:
    """Make a key, and print it this once. From then on every request needs a key."""
    from app.features.keys.service import create_key

    with using_store(load_settings(data_dir=data_dir)) as store:
        store.open()
        key, secret = create_key(store, name=name, role=role)
    typer.echo(f"Made the {role} key {key.id} for {store.files.root}. It is shown only now:", err=True)
    typer.echo(secret)


@keys.command("list")
def list_(data_dir: DataDir = None) -> None:
    """List the keys, without their secrets."""
    from app.features.keys.service import list_keys

    with _existing(data_dir) as store:
        for key in list_keys(store):
            state = "revoked" if key.revoked_at else "active"
            typer.echo(f"{key.id}  {key.role:<7}  {state:<7}  {key.created_at:%Y-%m-%d}  {key.name}")


@keys.command()
def revoke(id: Annotated[str, typer.Argument(help="From `herdcast keys list`.")], data_dir: DataDir = None) -> None:
    """Revoke a key, from the next request on."""
    from app.features.keys.service import revoke_key

    with _existing(data_dir) as store:
        revoke_key(store, id)
    typer.echo(f"Revoked {id}.")


def backup(target: Annotated[Path, typer.Argument(help="A new directory.")], data_dir: DataDir = None) -> None:
    """Copy the database and the files as they stand at one moment. The service may keep running."""
    settings = load_settings(data_dir=data_dir)

    from app.runtime.store.backup import back_up

    with using_store(settings) as store:
        typer.echo(f"Backed up the database and {back_up(store, target)} files to {target}.")


def restore(source: Annotated[Path, typer.Argument(help="A backup's directory.")], data_dir: DataDir = None) -> None:
    """Restore a backup into a new data directory and an empty database."""
    settings = load_settings(data_dir=data_dir)

    from app.runtime.store.backup import restore

    with using_store(settings) as store:
        typer.echo(f"Restored the database and {restore(source, store)} files to {store.files.root}.")


@contextlib.contextmanager
def _existing(data_dir: Path | None) -> Iterator["Store"]:
    with using_store(load_settings(data_dir=data_dir)) as store:
        store.files.check_exists()  # Or a mistyped directory would be made, and would seem to have no keys.
        store.open()
        yield store
