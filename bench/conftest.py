import pytest

from bench.results import SUMMARY_LINES


@pytest.fixture(autouse=True)
def _print_new_results(capsys):
    """Prints after each benchmark, so that a run which is stopped loses nothing."""
    printed_count = len(SUMMARY_LINES)
    yield
    with capsys.disabled():
        print(*(f"\n{line}" for line in SUMMARY_LINES[printed_count:]), end="", flush=True)
