"""Which column of a pedigree is which, by its heading or, where there is no header, by its cells."""

import re
import unicodedata
from collections.abc import Sequence

from app.core.errors import InputError
from app.core.phenotypes.table import is_year
from app.formats import families, headers
from app.formats.pedigrees.sexes import SEX_WORDS
from app.formats.tables import cells
from app.formats.tables.columns import MISSING

# Likeliest first, and as `_stems` leaves them.
_HEADINGS = {
    "animal": "animal iid id indiv individual ind calf progeny offspring tree plant tier dier label eartag tag cow "
    "sample genotype line name no nr",
    "sire": "sire father pat dad vater pere padre pai vader far maleparent pollenparent parent1 par1 p1 male bull ram "
    "boar pid fid sid s",
    "dam": "dam mother mat mom mum mutter mere madre mae moeder mor femaleparent seedparent parent2 par2 p2 female "
    "ewe sow mid did d",
    "sex": "sex gender geschlecht sexe sexo geslacht",
    "born": "born birthdate dateofbirth dob bdate birth birthday birthdt dateborn borndate hatchdate geburtsdatum "
    "geboortedatum datenaissance datedenaissance fechanacimiento fechadenacimiento birthyear yearofbirth yob byear byr "
    "birthyr yearborn bornyear geburtsjahr year",
    "breed": "breed rasse race raza raca ras",
    "herd": "herd farm flock birthherd herdofbirth betrieb troupeau",
}
HEADINGS = {role: names.split() for role, names in _HEADINGS.items()}
_AFFIX = re.compile(r"^id(?=...)|(?:id|no|nr|num|number|code|tag|eartag|reg|yyyymmdd|yyyy|ddmmyyyy|mmddyyyy)$")
_PLINK = {"family": 0, "animal": 1, "sire": 2, "dam": 3, "sex": 4}
_SAMPLE = 1000


def is_header(row: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Say whether a row names two of animal, sire and dam. Letters, and words with rows of their own, may be IDs."""
    if {other[0] for other in rows if other != row} & set(row[1:3]) - {""}:
        return False
    words = [cell for cell in row[:200] if len(cell) > 2 or cell.casefold() == "id"]
    named = [_columns_headed(words, role) for role in ("animal", "sire", "dam")]
    return sum(map(bool, named)) >= 2 and not any(map(str.isdigit, row[:3]))


def is_other_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Say whether a first row is a header in unknown words: it has no digit, and every row below has."""
    if any(cell.casefold() in MISSING for cell in row[1:3]):
        return False
    return bool(below) and not _has_digit(row) and all(map(_has_digit, below))


def by_heading(
    file: str, header: list[str], columns: list[list[str]], id_column: str | None, warnings: list[str]
) -> dict[str, int]:
    """Return the column of each role that has one."""
    roles = {role: found[0] for role in HEADINGS if role != "animal" and (found := _columns_headed(header, role))}
    for role, at in roles.items():
        if [headers.plain(name) for name in header].count(headers.plain(header[at])) > 1:
            raise InputError(f"{file} has two columns headed {header[at]!r}. Keep only that of the {role}.")
    parents = [columns[roles[role]] for role in ("sire", "dam") if role in roles]
    candidates = [at for at in _columns_headed(header, "animal") if at not in roles.values()]
    if plink := families.columns(header, id_column):
        roles["family"] = plink[0]
        candidates = [plink[1]]
    elif id_column:
        candidates = [headers.named_column(file, header, id_column)]
    elif not candidates and 0 not in roles.values():
        candidates = [0]
    if not candidates or not parents:
        raise _unknown_headings(file, header)
    roles["animal"] = _animal_column(candidates, columns, parents)
    left_out = [name for at, name in enumerate(header) if name and at not in roles.values()]
    if len(parents) == 1 and left_out:
        raise _unknown_headings(file, header)
    if left_out:
        used = ", ".join(f"{header[at]!r} as {role}" for role, at in sorted(roles.items(), key=lambda item: item[1]))
        warnings.append(f"Columns that were read: {used}. Left out: {_listed(left_out)}.")
    return roles


def by_names(file: str, names: Sequence[str], n_columns: int) -> dict[str, int]:
    """Return the column of each role among the names that the user gave. Any other name leaves its column out."""
    if len(names) > n_columns:
        raise InputError(f"`columns` has {len(names)} names, but {file} has {n_columns} columns.")
    roles = {role: found[0] for role in HEADINGS if (found := _columns_headed(names, role))}
    if "animal" not in roles or not roles.keys() & {"sire", "dam"}:
        raise InputError(
            f"`columns` is {_listed(names)}. It must name the animal, sire and dam, and may name sex, born, breed and "
            "herd; any other name leaves its column out."
        )
    return roles


def by_content(file: str, columns: list[list[str]], warnings: list[str]) -> dict[str, int]:
    """Take a file with no header for animal, sire and dam, then for whatever shows itself to be sex or birth."""
    if len(columns) < 3:
        raise InputError(f"{file} has no header and fewer than three columns. A pedigree has animal, sire and dam.")
    if file.lower().removesuffix(".gz").endswith(".fam") and len(columns) >= len(_PLINK):
        return dict(_PLINK)
    roles = {"animal": 0, "sire": 1, "dam": 2}
    if len(set(columns[1])) > 2 * len(set(columns[2])) > 2:  # Sires are the fewer.
        roles |= {"sire": 2, "dam": 1}
    for at in range(3, len(columns)):
        if role := _role_shown(columns[at]):
            roles.setdefault(role, at)
    if {"sex", "born"} & {_role_shown(columns[at]) for at in (1, 2) if not set(columns[at]) & set(columns[0])}:
        raise InputError(f"{file} has no header, and does not start with animal, sire and dam. Name its `columns`.")
    names = {at: role for role, at in roles.items()}
    order = ", ".join(names.get(at, "(left out)") for at in range(min(len(columns), 20)))
    warnings.append(f"The file has no header. Its columns were taken for: {order}. `columns` can say otherwise.")
    return roles


def _role_shown(column: list[str]) -> str | None:
    sample = [cell for cell in column[:: len(column) // _SAMPLE + 1] if cell.casefold() not in ("", "0", "na")]
    if not sample:
        return None
    if sum(cell.casefold() in SEX_WORDS or cell in ("1", "2") for cell in sample) > 0.9 * len(sample):
        return "sex"
    if sum(map(bool, map(is_year, sample))) > 0.9 * len(sample) or cells.is_dated(sample):
        return "born"
    return None


def _animal_column(candidates: list[int], columns: list[list[str]], parents: list[list[str]]) -> int:
    """Of a name, a tag and an ID, take the likeliest heading, unless the parents are clearly written as another."""
    if len(candidates) == 1:
        return candidates[0]
    named = set().union(*parents)
    found = [len(named.intersection(columns[at])) for at in candidates]
    return next(at for at, count in zip(candidates, found, strict=True) if 2 * count >= max(found))


def _columns_headed(header: Sequence[str], role: str) -> list[int]:
    stems = [_stems(name) for name in header]
    return list(dict.fromkeys(at for name in HEADINGS[role] for at, own in enumerate(stems) if name in own))


def _stems(heading: str) -> tuple[str, str]:
    """Return a heading in plain letters, and that without a part such as "ID" or "No"."""
    name = headers.plain(unicodedata.normalize("NFKD", heading[:100]))
    return name, _AFFIX.sub("", name)


def _has_digit(row: Sequence[str]) -> bool:
    return any(map(str.isdigit, "".join(row[:3])))


def _unknown_headings(file: str, header: Sequence[str]) -> InputError:
    return InputError(
        f"{file}: the header ({_listed(header)}) does not show which columns are animal, sire and dam. Head "
        "them so, or name all columns in order in `columns`."
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:30])
