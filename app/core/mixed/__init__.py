"""The mixed model that every method and study rests on."""
