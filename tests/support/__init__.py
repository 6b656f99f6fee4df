"""Drivers that tests and benchmarks share."""
