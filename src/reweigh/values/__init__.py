"""Models of Q and V under the target."""
