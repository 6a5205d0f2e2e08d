"""How much evidence the default needs before it doubts a log's probabilities, its overlap or its order.

An answer changes in kind when it does, so chance alone must almost never be enough.
"""

# A mean must be off by this many standard errors, and a likelihood-ratio or chi-squared test must pass this level.
STANDARD_ERRORS, LEVEL = 4.0, 1e-4
# Rounding the probabilities may move a mean ratio by this much.
ROUNDING = 0.02
