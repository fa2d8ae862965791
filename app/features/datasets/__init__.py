"""Uploaded genotypes, phenotypes and pedigrees."""
