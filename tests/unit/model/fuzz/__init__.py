"""Mutated input for every parser: each gives a value that can be used, or a clear error."""
