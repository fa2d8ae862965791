"""Comparisons of methods, learning curves and self-training sweeps."""
