"""The animals and their parents, whether or not they are genotyped."""
