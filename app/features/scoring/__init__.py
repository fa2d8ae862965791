"""Predictions, rankings and comparisons: GEBVs for animals, of which nothing is stored."""
