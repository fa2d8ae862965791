"""Types that the core, the server and the client share. They import nothing else of herdcast, and nothing heavy."""
