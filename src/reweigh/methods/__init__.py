"""From names to an estimate: a behavior source, a value model and an estimator."""
