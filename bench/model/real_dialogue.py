"""Trains on Cornell with `rgfast train`, then answers test queries on each device.

python -m bench.model.real_dialogue BERT OUTPUT_DIRECTORY [options of `rgfast train`]
"""

import random
import subprocess
import sys
import time

import torch

import rgfast
from bench.results import SUMMARY_LINES, record_result
from testkit.data import DATA_DIRECTORY

_QUERY_COUNT, _PRINTED_COUNT = 200, 10


def main(bert: str, output_directory: str, *train_options: str) -> None:
    train, valid, test = (
        DATA_DIRECTORY / "cornell" / f"{split}.jsonl.gz" for split in ("train", "valid", "test")
    )
    start = time.perf_counter()
    options = ["--valid", valid, "--bert", bert, "-o", output_directory, *train_options]
    subprocess.run([sys.executable, "-m", "rgfast", "train", train, *options], check=True)
    record_result("Cornell", "rgfast train, start to exit", seconds=time.perf_counter() - start)

    pairs = random.Random(0).sample(rgfast.preprocess(rgfast.read_pairs(test)).pairs, _QUERY_COUNT)
    replies = {}
    for device in ["cuda"] * torch.cuda.is_available() + ["cpu"]:
        responder, start = rgfast.Responder.from_pretrained(output_directory, device), time.time()
        replies[device] = responder.respond(
            [pair.utterance for pair in pairs],
            history=[pair.history for pair in pairs],
            min_confidence=0,
        )
        record_result("Cornell", f"{len(pairs)} replies on {device}", seconds=time.time() - start)
    printed_count = len(SUMMARY_LINES) + _PRINTED_COUNT
    for index, pair in enumerate(pairs):
        texts = {device: replies[device][index].text for device in replies}
        record_result("Cornell replies", pair.utterance, corpus=pair.response, **texts)
    print(*SUMMARY_LINES[:printed_count], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
