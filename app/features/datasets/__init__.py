"""Uploaded genotype and phenotype sets."""
