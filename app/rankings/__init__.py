"""Animals in order of merit, by one trait or an index of several."""
