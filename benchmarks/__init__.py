"""microbp beside its peers. `python -m benchmarks` runs everything; see docs/performance.md."""
