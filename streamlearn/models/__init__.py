"""The models that a filter can run. Each is a `Scorer`, whatever its role."""
