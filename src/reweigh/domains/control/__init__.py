"""Control tasks with one noisy logger and several deterministic targets."""
