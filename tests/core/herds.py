"""Small herds, and plain numpy versions of what the kernels compute."""

from dataclasses import replace

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.relationships.reference import Reference
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.train import train
from app.formats.genotypes import read_genotypes
from app.formats.tables.phenotypes import read_phenotypes

NO_QC = {"min_maf": 0, "min_marker_call_rate": 0, "min_animal_call_rate": 0}
QUICK = {"bayes_b": {"iterations": 200}, "bayes_r": {"iterations": 200}, "random_forest": {"trees": 30}}


def load(folder):
    """A public data set's genotypes and phenotypes."""
    files = [(path.name, path) for path in folder.iterdir() if not path.name.startswith("phenotypes")]
    return read_genotypes(files).genotypes, read_phenotypes("phenotypes.csv", folder / "phenotypes.csv").table


def codes_of(genotypes):
    return packed.unpack(genotypes.calls, len(genotypes.markers))


def plain_z(codes, frequencies=None):
    calls = np.where(codes == packed.MISSING, np.nan, codes)
    p = np.nanmean(calls, axis=0) / 2 if frequencies is None else frequencies
    return np.nan_to_num(calls - 2 * p), p


def plain_g(codes, frequencies=None):
    Z, p = plain_z(codes, frequencies)
    return Z @ Z.T / np.sum(2 * p * (1 - p))


def reference_of(codes, covered=None):
    return Reference(Centred(packed.pack(codes), plain_z(codes)[1]), covered)


def records_of(y, **fields):
    return replace(Records(np.arange(len(y)), np.asarray(y, float), np.ones(len(y))), **fields)


def subset(genotypes, rows, markers=None, codes=None):
    markers = np.arange(len(genotypes.markers)) if markers is None else markers
    codes = codes_of(genotypes) if codes is None else codes
    return Genotypes(genotypes.animals[rows], genotypes.markers.take(markers), packed.pack(codes[rows][:, markers]))


def unmapped(genotypes):
    return replace(genotypes, markers=replace(genotypes.markers, chromosomes=None, positions=None))


def plan_for(genotypes, columns, animals=None, **request):
    table = Table.from_columns(genotypes.animals if animals is None else animals, columns)
    spec = (
        StudySpec(trait="y", **request) if "kind" in request else ModelSpec(trait="y", **{"method": "gblup"} | request)
    )
    return make_plan(spec, [genotypes], table)


def trained(genotypes, columns, animals=None, **request):
    """Return the summary and the model; there is no validation unless it is asked for."""
    result = train(plan_for(genotypes, columns, animals, **{"validation": {"scheme": "none"}} | request))
    summary = result.summary.model_dump(mode="json")
    summary["warnings"] = [notice.text for notice in result.summary.notices]
    return summary, Model.from_state(result.state.to_plain())


def first(values, count):
    """Keep only the first records."""
    return np.where(np.arange(len(values)) < count, values, np.nan)


def r(a, b):
    return np.corrcoef(a, b)[0, 1]


def two_breeds(n_each, n_markers, seed=0):
    """Two herds with founders of their own as one set, and each animal's herd."""
    herds = [simulate_herd(n_each, n_markers, seed=seed + k) for k in range(2)]
    codes = np.vstack([codes_of(herd.genotypes) for herd in herds])
    animals = np.array([f"{breed}{k:05d}" for breed in "AB" for k in range(n_each)])
    return Genotypes(animals, herds[0].genotypes.markers, packed.pack(codes)), herds
