"""Simulated animals with known breeding values, for demonstrations, tests and benchmarks."""

from app.core.simulation.herd import Herd, simulate_herd
from app.core.simulation.programme import Programme, simulate_programme

__all__ = ["Herd", "Programme", "simulate_herd", "simulate_programme"]
