"""The stated limits on what is read. Each lies above real use."""

from dataclasses import dataclass

from app.core.errors import InputError, TooLargeError


@dataclass(frozen=True)
class Limits:
    max_unpacked_bytes: int = 50 * 10**9
    max_animals: int = 2_000_000
    max_markers: int = 5_000_000
    max_calls: int = 50 * 10**9  # Animals × markers, which take a quarter of a byte each.
    max_expansion: int = 400  # Unpacked bytes per packed byte, counted from 100 MB up.
    max_line_bytes: int = 128 * 2**20
    max_files: int = 200
    max_phenotype_bytes: int = 200 * 10**6  # Unpacked. A phenotype table is held whole.
    max_phenotype_cells: int = 20_000_000
    max_phenotype_columns: int = 5_000
    max_pedigree_rows: int = 2_500_000

    def check(self, limit: str, value: int, what: str) -> None:
        """Refuse a value past the limit of that name. `what` reads like "herd.csv has too many animals"."""
        if value > getattr(self, limit):
            error = TooLargeError if limit.endswith(("bytes", "expansion")) else InputError
            raise error(
                f"{what}: the limit `{limit}` is {getattr(self, limit):,}. Send less, or have the limit raised."
            )

    def check_size(self, name: str, n_animals: int, n_markers: int) -> None:
        self.check("max_animals", n_animals, f"{name} has too many animals")
        self.check("max_markers", n_markers, f"{name} has too many markers")
        # Rows are stored in whole vectors of 512 calls.
        self.check("max_calls", n_animals * max(n_markers, 512), f"{name} has too many calls (animals × markers)")
