"""The science: arrays in, arrays out, usable from a notebook."""
