"""herdcast: genomic prediction as a service."""
