"""Prints one line for each corpus size and measure."""

from bench.safety.held_out.measurement import measure_corpus
from bench.safety.held_out.tickets import generate_large_corpus, generate_small_corpus


def main() -> None:
    for size, corpus in (("large", generate_large_corpus()), ("small", generate_small_corpus())):
        for rate in measure_corpus(corpus):
            print(f"{size} corpus, {rate}" if rate.total else f"{size} corpus, {rate.name}: 0 of 0")


if __name__ == "__main__":
    main()
