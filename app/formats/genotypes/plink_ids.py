"""The family, animal, sire and dam that start a line of PLINK's .fam, .ped and .raw."""

import numpy as np

from app.core.errors import InputError
from app.formats import families, headers, text
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.sources import Source

ROLES = (TEXT, TEXT, TEXT, TEXT, SKIP, SKIP)
NO_PARENT = ("0", "NA", ".", "-9")


def animals_and_parents(file: CallFile, source: Source, fields: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the IDs and the parents, given the first four columns of `source` as byte strings."""
    family, animals, sires, dams = text.names(np.concatenate(fields), source.name).reshape(4, -1)
    parents = np.column_stack([sires, dams])
    unknown = np.isin(parents, NO_PARENT)
    if headers.plain(file.id_column or "IID") not in ("iid", "fidiid"):
        raise InputError(f"The IDs of {source.name} can be IID or {families.JOINED}. Set `id_column` to one of those.")
    animals = families.resolve(source.name, family, animals, file.id_column)
    if families.is_asked_for(file.id_column):
        parents = family[:, None] + "_" + parents
    return animals, np.where(unknown, "", parents)
