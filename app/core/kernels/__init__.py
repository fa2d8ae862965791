"""What compiled code is built from: threads, vectors, and the cache of machine code."""
