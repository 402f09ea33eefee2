"""What every kind of rollout shares. It does no I/O, and imports no kind."""
