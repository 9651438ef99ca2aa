"""The benchmark suite. Run `python -m benchmarks --help` in the repository's root."""
