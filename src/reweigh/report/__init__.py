"""Results in the terminal, as pages and as figures."""
