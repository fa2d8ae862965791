"""Switching releases. A model is loaded and tried before the name moves, so predictions never meet a broken one."""

from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.contracts.errors import ConflictError
from app.contracts.notices import CANNOT_RANK, readable
from app.contracts.releases import ReleaseRead
from app.contracts.roles import Role
from app.contracts.summaries import ModelSummary
from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.features.datasets.schemas import NAME, NAME_RULE
from app.features.models.notices import summary_for
from app.features.models.service import LoadedModel, load_model
from app.features.models.tables import ModelRow
from app.features.releases.tables import Release
from app.runtime.store import rows
from app.runtime.store.replies import Idempotency, write_once
from app.runtime.store.rows import named_in_request
from app.runtime.store.store import Store
from app.runtime.store.tables import now

ID_PREFIXES = ("mod_", "stu_")  # Wherever a release is asked for, these mean a model or a study.
N_PROBES = 4


def load_release(store: Store, name: str) -> LoadedModel:
    return load_model(store, store.get(ModelRow, store.get(Release, name).model), name=name)


def load_named(store: Store, name: str) -> LoadedModel:
    """Load a release or a model that a request's body names."""
    with store.read() as db:
        release = db.get(Release, name)
        row = db.get(ModelRow, release.model if release else name)
        if row is None:
            known = ", ".join(db.scalars(select(Release.id).order_by(Release.id).limit(20))) or "none yet"
            raise InputError(f"There is no release or model {name[:80]!r}. The releases are: {known}.")
    return load_model(store, row, name=name)


def set_release(store: Store, name: str, model_id: str, *, key_id: str, force: bool = False) -> ReleaseRead:
    if not NAME.fullmatch(name) or name.startswith(ID_PREFIXES):
        raise InputError(f"{name[:80]!r} cannot name a release. {NAME_RULE}, but not with {' or '.join(ID_PREFIXES)}.")
    with store.read() as db:
        row = named_in_request(db, ModelRow, model_id)
    _try_out(store, row)
    with store.write() as db:
        named_in_request(db, ModelRow, model_id)  # It may have been deleted while it loaded.
        release = db.get(Release, name) or Release(id=name, history=[])
        if release.models[-1:] != [model_id]:
            _check_fit(db, release, row, force=force)
            _switch(db, release, "release", model_id, key_id)
        return _describe(db, release, Role.TRAIN)


def roll_back(
    store: Store, name: str, *, key_id: str, force: bool = False, idempotency: Idempotency | None = None
) -> ReleaseRead:
    seen = store.get(Release, name)
    with store.read() as db:
        row = db.get(ModelRow, seen.previous) if seen.previous else None
    if row:
        _try_out(store, row)

    def switch_back(db: Session) -> ReleaseRead:
        """The refusals are in here, so that a retry gets the first answer and none of them."""
        release = rows.get(db, Release, name)
        if release.history != seen.history:
            raise ConflictError(f"The release {name!r} was switched a moment ago. Read it, then decide again.")
        if release.previous is None:
            raise ConflictError(f"The release {name!r} has no earlier model to roll back to. Release one by its ID.")
        if row is None:
            raise ConflictError(f"The model before, {release.previous}, has been deleted. Release another by its ID.")
        _check_fit(db, release, row, force=force)
        _switch(db, release, "rollback", row.id, key_id)
        return _describe(db, release, Role.TRAIN)

    return write_once(store, idempotency, None, switch_back)


def describe_release(store: Store, release: Release, role: Role) -> ReleaseRead:
    with store.read() as db:
        return _describe(db, release, role)


def _describe(db: Session, release: Release, role: Role) -> ReleaseRead:
    summary = summary_for(role, rows.get(db, ModelRow, release.model).read_summary())
    before = db.get(ModelRow, release.history[-2]["model"]) if len(release.history) > 1 else None
    history: Any = release.history
    return {
        "id": release.id,
        "name": release.id,
        "model": release.model,
        "previous": release.previous,
        "trait": summary.trait,
        "better": summary.better,
        "predicts": summary.predicts,
        "history": history,
        "warnings": (differences(before.read_summary(), summary) if before else []) + readable(summary.notices, role),
    }


def differences(old: ModelSummary, new: ModelSummary) -> list[str]:
    """Say where two models' GEBVs do not mean the same thing."""
    fields = [
        ("trait", old.trait, new.trait, "their GEBVs may not measure the same thing"),
        ("better", old.better, new.better, "check which way rankings run"),
        ("predicts", old.predicts, new.predicts, "only additive values are passed on to offspring"),
        ("base", old.base, new.base, "zero has moved, so old and new GEBVs cannot be compared"),
    ]
    return [
        f"`{name}` was {before or 'not stated'} and is {after or 'not stated'} in the new model: {outcome}."
        for name, before, after, outcome in fields
        if before != after
    ]


def _check_fit(db: Session, release: Release, row: ModelRow, *, force: bool) -> None:
    summary = row.read_summary()
    against = [notice.text for notice in summary.notices if notice.code == CANNOT_RANK]
    if release.history and not summary.markers and rows.get(db, ModelRow, release.model).read_summary().markers:
        against.append("It was trained without genotypes, so the release would stop scoring calves.")
    if against and not force:
        raise ConflictError(
            f"Nothing was switched to {row.id}. {' '.join(against)} To release it all the same, set `force` to true; "
            "on the command line, add --force."
        )


def _switch(db: Session, release: Release, action: str, model_id: str, key_id: str) -> None:
    at = now().strftime("%Y-%m-%dT%H:%M:%SZ")
    release.history = [*release.history, {"action": action, "model": model_id, "at": at, "key_id": key_id}]
    db.add(release)
    rows.set_dependencies(db, release, release.models[-2:])  # So that one rollback is always possible.


def _try_out(store: Store, row: ModelRow) -> None:
    """Load the model, which checks its hash, and score a few animals drawn from its own allele frequencies."""
    model = load_model(store, row).model
    if model.scorer is None or model.markers is None:
        return  # Pedigree BLUP scores no calls.
    calls = np.random.default_rng(0).binomial(2, model.scorer.state.frequencies, (N_PROBES, len(model.markers)))
    found = model.predict(Genotypes(np.arange(N_PROBES).astype(str), model.markers, packed.pack(calls)))
    if not np.isfinite(found.gebv).any():
        raise ConflictError(f"The model {row.id} gave no GEBV for trial animals, so nothing was switched. Train again.")
