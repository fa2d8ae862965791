"""How animals are related: by their calls, by pedigree, or both."""
