"""What every reader is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from app.core.errors import InputError
from app.formats.genotypes import spelling
from app.formats.genotypes.spelling import Meaning
from app.formats.sources import Source

COMPANIONS = (".bim", ".fam", ".map")  # The suffixes of files that list animals or markers, and hold no calls.


@dataclass(eq=False)
class CallFile:
    """`source` holds the calls. A reader takes from `others` the files that belong with it, and adds to `warnings`."""

    source: Source
    others: list[Source]
    missing: frozenset[str]
    warnings: list[str] = field(default_factory=list)

    def whole_call(self, word: str) -> Meaning:
        return spelling.whole_call(word, self.missing)

    def allele_call(self, word: str) -> Meaning:
        return spelling.allele_call(word, self.missing)

    def header(self, *names: str) -> tuple[int, str, list[str]]:
        """Return `Source.header`, which must be there."""
        found = self.source.header(*names)
        if found is None:
            raise InputError(f"{self.source.name} has no header line that starts with {names[0]}. Check `format`.")
        return found

    def take(self, suffix: str, resembles: Callable[[Source], bool]) -> Source:
        """Take the one file with that suffix or, where none has it, the one whose content resembles it."""
        found = [one for one in self.others if one.suffix == suffix] or list(filter(resembles, self.others))
        if len(found) != 1:
            given = ", ".join(one.name for one in [self.source, *self.others])
            raise InputError(
                f"{self.source.name} needs exactly one {suffix} file in the same upload, which has: {given}."
            )
        self.others.remove(found[0])
        return found[0]
