"""Background jobs: their rows, the queue, the worker and its child process."""
