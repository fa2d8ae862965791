"""What every feature runs on: HTTP, the store and the queue. It knows no feature."""
