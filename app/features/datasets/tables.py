from typing import Any

from sqlalchemy import Double
from sqlalchemy.orm import Mapped, mapped_column

from app.runtime.store.tables import FileResource


class GenotypeSet(FileResource):
    """It is `trusted` if a key that may train uploaded it. Only then does its name stand for it in training."""

    __tablename__ = "genotypes"
    noun = "genotype set"
    prefix = "gen"

    name: Mapped[str]
    format: Mapped[str]
    animals: Mapped[int]
    markers: Mapped[int]
    trusted: Mapped[bool]
    warnings: Mapped[list[str]]


class PhenotypeSet(FileResource):
    __tablename__ = "phenotypes"
    noun = "phenotype set"
    prefix = "phe"

    name: Mapped[str]
    animals: Mapped[int]
    records: Mapped[int]
    columns: Mapped[list[str]]
    left_out: Mapped[dict[str, Any] | None]
    warnings: Mapped[list[str]]


class PedigreeSet(FileResource):
    __tablename__ = "pedigrees"
    noun = "pedigree"
    prefix = "ped"

    name: Mapped[str]
    animals: Mapped[int]
    founders: Mapped[int]
    links_cut: Mapped[int]
    mean_inbreeding: Mapped[float] = mapped_column(Double)
    warnings: Mapped[list[str]]
