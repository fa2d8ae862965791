"""Herd books: genotypes, records and pedigrees that grow in batches."""
