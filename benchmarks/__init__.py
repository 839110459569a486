"""Measurements that anyone can repeat. `python -m benchmarks --help` lists them."""
