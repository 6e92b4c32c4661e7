"""Measures leaks of private values in `Index.suggest` on a landlord's support tickets.

python -m bench.safety.held_out

The wording of the tickets is model-written and held out: detectors must not be corrected on it.
For that reason the benchmark prints counts only, never a failing text.
"""
