"""Training step time, compared with the plain baseline: `pytest bench/model`.

A GPU trains BERT-base at batch 512 in bf16. A CPU trains the small BERT at batch 96, where the
baseline uses fp32. Weights are random and pairs are synthetic, so no network is needed. The
baseline warms up on the batches that are timed, and rgfast on others, so only rgfast's time
includes the cost of new shapes.
"""

import contextlib
import functools
import gc
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np
import pytest
import torch

import rgfast
from bench.model.baseline import Baseline
from bench.model.synthetic import WORDS, generate_pairs
from bench.results import record_comparison
from bench.timing import measure_matmul_rate, synchronize
from rgfast.model.batches import RetrievalBatch
from rgfast.training.distributed import DistributedContext
from rgfast.training.step import TrainingStep
from rgfast.utils.devices import enable_mixed_precision
from testkit.random_bert import save_random_bert

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda", 0) if HAS_GPU else torch.device("cpu")
ARCHITECTURE = (
    {} if HAS_GPU else {"hidden_size": 384, "num_hidden_layers": 4, "intermediate_size": 1536}
)
STEP_COUNT = 10 if HAS_GPU else 3

Step = Callable[[np.ndarray], object]


@pytest.fixture(scope="module")
def model_and_dataset(tmp_path_factory):
    bert = save_random_bert(
        tmp_path_factory.mktemp("bert"), WORDS, vocab_size=30522, **ARCHITECTURE
    )
    model = rgfast.Model(
        rgfast.Config(bert=bert, sampled_softmax=0, batch_size=512 if HAS_GPU else 96)
    )
    pairs = generate_pairs(100_000)
    train_pairs = pairs[: 2 * STEP_COUNT * model.config.batch_size]
    return model, rgfast.PairDataset(train_pairs, rgfast.Index.build(pairs), model.config)


def make_baseline_step(baseline: Baseline, dataset: rgfast.PairDataset) -> Step:
    parameters = [p for p in baseline.to(DEVICE).parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=1e-5, fused=True)

    def run_step(indices: np.ndarray) -> None:
        with enable_mixed_precision(DEVICE) if HAS_GPU else contextlib.nullcontext():
            loss = baseline(**dataset.get_batch(indices))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return run_step


def measure_step(
    step: Step, batches: Sequence[np.ndarray], warmup_batches: Sequence[np.ndarray]
) -> tuple[float, float]:
    """Return the mean seconds per step, and the peak GPU memory in GB (0 on a CPU)."""
    for indices in warmup_batches:
        step(indices)
    synchronize()
    if HAS_GPU:
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    for indices in batches:
        step(indices)
    synchronize()
    seconds = (time.perf_counter() - start) / len(batches)
    return seconds, torch.cuda.max_memory_allocated() / 1e9 if HAS_GPU else 0


def count_model_flops(model: rgfast.Model, batch: dict[str, torch.Tensor]) -> float:
    """Return a step's FLOPs in weight matrices, excluding padding tokens and attention."""

    def count_weights(module: torch.nn.Module) -> int:
        return sum(p.numel() for p in module.parameters() if p.ndim == 2)

    context = RetrievalBatch.from_padded_ids(batch["context_ids"], model.device)
    with torch.no_grad():
        inputs = model.extract_keywords(context, for_inference=False).generator_inputs
    generator, batch_size = model.generator, len(batch["response_ids"])
    keyword_count = int(inputs.keywords.mask.sum())
    target_count = int((batch["response_ids"] >= 0).sum()) + 2 * batch_size  # anchor and [SEP]
    query_token_count = int(context.query.mask.sum()) + 2 * batch_size  # [CLS] and [SEP]
    stage2_token_count = keyword_count + query_token_count + 2 * target_count
    head_size = count_weights(generator.head) + count_weights(generator.bert.word_embeddings)
    trainable_products = (
        count_weights(model.sake) * int(context.mask.sum())
        + count_weights(generator.bert.layers) * stage2_token_count
        + head_size * target_count
    )
    frozen_products = count_weights(model.position_predictor.bert.layers) * keyword_count
    return 6 * trainable_products + 4 * frozen_products


def test_training_step(benchmark, model_and_dataset):
    model, dataset = model_and_dataset
    indices, warmup_indices = np.split(np.arange(len(dataset)), 2)
    batches = np.split(indices, STEP_COUNT)
    full_batch = dataset.get_batch(indices)
    query_lengths = (full_batch["context_ids"][:, 0] >= 0).sum(1)
    lengths = query_lengths + (full_batch["response_ids"] >= 0).sum(1)
    bucketed_batches = np.split(lengths.argsort().numpy(), STEP_COUNT)

    times, memory = {}, {}
    for use_compile in (False, True) if HAS_GPU else (False,):
        baseline = Baseline(model, use_compile)
        step = make_baseline_step(baseline, dataset)
        if not use_compile:
            with torch.no_grad():
                expected_loss = baseline.eval()(**dataset.get_batch(batches[0])).item()
        baseline.train()
        for order, label in [(batches, "baseline"), (bucketed_batches, "bucketed")]:
            name = "compiled " * use_compile + label
            times[name], memory[name] = measure_step(step, order, warmup_batches=order)
        del baseline, step
        torch.compiler.reset()
        gc.collect()

    training_step = TrainingStep(model, DistributedContext(DEVICE))
    with torch.no_grad():
        fp32_loss = model.eval()(**dataset.get_batch(batches[0])).loss.item()
    assert fp32_loss == pytest.approx(expected_loss, rel=1e-4)
    with enable_mixed_precision(DEVICE):  # the timed code path, without dropout
        mixed_precision_loss = model(**dataset.get_batch(batches[0])).loss.item()
    assert mixed_precision_loss == pytest.approx(expected_loss, rel=1e-2)
    model.train()
    step = functools.partial(training_step.train_batch, dataset, learning_rate=1e-5)
    times["rgfast"], memory["rgfast"] = measure_step(
        step, batches, warmup_batches=np.split(warmup_indices, STEP_COUNT)
    )
    batch_iterator = itertools.cycle(batches)
    benchmark.pedantic(lambda: (step(next(batch_iterator)), synchronize()), rounds=STEP_COUNT)

    extra = {"pairs a second": len(batches[0]) / times["rgfast"]}
    if HAS_GPU:
        flops = np.mean([count_model_flops(model, dataset.get_batch(b)) for b in batches])
        extra["of the matmul rate"] = flops / times["rgfast"] / measure_matmul_rate()
        extra |= {f"{name} peak GB": size for name, size in memory.items()}
    record_comparison("training step", f"batch {len(batches[0])}", times, **extra)
