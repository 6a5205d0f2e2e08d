"""A learnt model of a process with measured states, and rollouts of a target in it."""
