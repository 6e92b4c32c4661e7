"""The message about private values that `rgfast index` and `train` print."""

from rgfast.index.index import Index


def describe_withheld_values(index: Index) -> str:
    count = index.templates.count_withheld_values()
    amount = f"{'about ' * count.is_estimate}{count:,} private value{'s' * (count != 1)}"
    return (
        f"{amount} will be withheld from replies; "
        "if the answers are written for everyone, pass --curated"
    )
