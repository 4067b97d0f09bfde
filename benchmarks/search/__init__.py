"""Benchmarks of the search: what it finds for its epochs, and what it costs. See docs/benchmarks.md."""
