"""Packed calls as vectors of floats, inside kernels."""

from typing import Any

from app.core.kernels.parallel import inlined
from app.core.kernels.simd import choose, splat


@inlined
def decode(homozygous: int, high: int, centre: Any, missing: Any) -> Any:
    """Return 16 centred calls from 16 bits of each plane, with `missing` for a missing call."""
    one, het = splat(1.0), splat(0.0) - centre
    return choose(homozygous, choose(high, het + one, het - one), choose(high, missing, het))
