"""What the spelling of a call means: a count, a pair of letters, or no call."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from app.core.names import distinct
from app.core.phenotypes.table import is_number
from app.formats import text

COUNTS, AB, NUCLEOTIDES, DIGITS = "0, 1 or 2", "AA, AB or BB", "a pair of nucleotides", "a pair of alleles 1 to 4"
ALPHABETS = {AB: "AB", NUCLEOTIDES: "ACGTID", DIGITS: "1234"}
NO_CALLS = frozenset({"", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "NOCALL", "NC", "---", "-9", "00"})
NO_ALLELE = "-.?N0"
MAX_ALLELE = 12
DASH = ord("-")
TOO_MANY = "one of too many spellings"  # Stands for the words that a block has no room for.

_PAIR = re.compile(r"(\S)[/|:_ ]?(\S)")
_LONG_PAIR = re.compile(r"(?:[ACGT]{2,}[/|](?:[ACGT]*|-)|[ACGT-][/|][ACGT]{2,})")
_INDEL = re.compile(r"[ACGT]{2,}|[ACGT][/|]?-|-[/|]?[ACGT]|[ACGT+*-]?[/|]?[+*][/|]?[ACGT-]?|<[A-Z:]+>|INS|DEL")


class Meaning(NamedTuple):
    """`codings` lists those in which the word is a call. `first` is the count, or the first letter's code point."""

    codings: tuple[str, ...]
    first: int = 0
    second: int = 0


NO_CALL = Meaning((COUNTS, *ALPHABETS), -9)
NONSENSE = Meaning(())


def normal(word: str) -> str:
    """Return one spelling for all of "-9", "−9.0" and "-9,00", and for either letter case."""
    word = word.strip().upper().replace("−", "-")
    number = word.replace(",", ".")
    return f"{float(number) + 0:.15g}" if word != "00" and is_number(number) else word


def no_calls(declared: Iterable[str]) -> frozenset[str]:
    return NO_CALLS | {normal(word) for word in declared}


def whole_call(word: str, missing: frozenset[str]) -> Meaning:
    """Read a cell of a table: "2", "AB", "A/G", "--"."""
    word = normal(word)
    if word in missing or word in ("-", ".", "?", "N"):
        return NO_CALL
    if word in ("-1", "0", "1", "2"):
        return Meaning((COUNTS,), int(word))
    pair = None if re.search("[0-9]", word) else _PAIR.fullmatch(word)
    return _letters(pair[1] + pair[2]) if pair else NONSENSE


def allele_call(word: str, missing: frozenset[str]) -> Meaning:
    """Read a field of a format that holds alleles only, one or two to a field; "0" is no allele."""
    if normal(word) in missing:
        return NO_CALL
    pair = _PAIR.fullmatch(word.upper() * 2 if len(word) == 1 else word.upper())
    return _letters(pair[1] + pair[2]) if pair else NONSENSE


def one_allele(word: str, missing: frozenset[str]) -> Meaning:
    """Read a field that holds one of a call's two alleles. A dash beside a letter is a deletion."""
    if word == "-":
        return Meaning(tuple(ALPHABETS), DASH, DASH)
    meaning = allele_call(word, missing)
    return meaning if len(word) == 1 or meaning is NO_CALL else NONSENSE


def has_long_allele(word: str) -> bool:
    """Say whether a word is a call such as "AT/A" or "-/TTC"."""
    return bool(_LONG_PAIR.fullmatch(word.upper()))


def is_indel(word: str) -> bool:
    """Say whether a word that is no SNP call is one of an indel, in a format that writes no half calls."""
    return has_long_allele(word) or bool(_INDEL.fullmatch(word.upper())) or word == TOO_MANY


def alleles(other: np.ndarray, counted: np.ndarray, file: str) -> np.ndarray:
    """Return (other, counted) pairs from byte strings. An allele too long to keep is known by a checksum."""
    fields = np.column_stack([other, counted]).ravel()
    if fields.itemsize > MAX_ALLELE:
        long = np.flatnonzero(np.strings.str_len(fields) > MAX_ALLELE)
        fields[long] = [b"%.3s~%08X" % (field.upper(), zlib.crc32(field.upper())) for field in fields[long].tolist()]
    pairs = text.names(fields, file).reshape(-1, 2)
    points = pairs.view(np.uint32)
    points[(points >= ord("a")) & (points <= ord("z"))] -= 32
    return np.where((pairs == "0") | (pairs == "."), "", pairs)


def named(pairs: np.ndarray, nucleotides: str, warnings: list[str]) -> dict[str, np.ndarray]:
    """Return `Markers.alleles` for (other, counted) pairs. `nucleotides` is their naming unless they are A and B."""
    shown = set(distinct(pairs.ravel()).tolist()) - {""}
    if shown and shown <= set("12"):
        warnings.append("The alleles are numbered 1 and 2. They are used only where they fit the reference's.")
        return {"numbered": _as_ab(pairs, "1", "2")}
    if shown and shown <= set("1234"):
        warnings.append("The alleles are numbered, and were read in order as A, C, G, T.")
        return {nucleotides: np.select([pairs == digit for digit in "1234"], list("ACGT"), "")}
    if shown <= set("AB"):
        return {"ab": _as_ab(pairs, "A", "B")}
    return {nucleotides: pairs}


def _as_ab(pairs: np.ndarray, a: str, b: str) -> np.ndarray:
    a_counted = (pairs[:, 1] == a) | (pairs[:, 0] == b)
    return np.where(a_counted[:, None], ["B", "A"], ["A", "B"])


def _letters(pair: str) -> Meaning:
    codings = tuple(coding for coding, letters in ALPHABETS.items() if set(pair) <= set(letters + NO_ALLELE))
    if codings and set(pair) & set(NO_ALLELE):  # Half a call is no call.
        return NO_CALL
    return Meaning(codings, ord(pair[0]), ord(pair[1]))
