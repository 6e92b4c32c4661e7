"""Settings that the tests and the benchmarks share."""

# Every query is decoded: no abstention, and no fallback to retrieval for a barely trained model.
ALWAYS_GENERATE = {"min_confidence": 0.0, "max_generator_loss": 1000.0}
