"""The log in memory: its layout, policies, contexts and weights."""
