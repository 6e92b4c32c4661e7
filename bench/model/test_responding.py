"""End-to-end reply latency, compared with the peers: `pytest bench/model/test_responding.py`.

RGFAST_MODELS lists model directories, separated as in PATH. Each model answers its language's test
queries. If it is unset, a random BERT trains briefly on synthetic pairs, so that replies have
Cornell's lengths. RGFAST_PEERS selects the runtimes (onnxruntime, openvino) to compare in addition
to plain transformers. Their exports are stored in pytest's cache; `--setup-only` only creates them.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import rgfast
from bench.model import peers
from bench.model.synthetic import WORDS, generate_pairs
from bench.results import record_comparison, record_result
from bench.timing import measure_call_times
from rgfast.backends.onnx_backend import OnnxBackend
from rgfast.checkpoint.layout import WEIGHTS_FILE
from rgfast.corpus.language import is_chinese
from rgfast.index import words
from rgfast.inference.requests import RequestBuilder
from testkit.data import DATA_DIRECTORY
from testkit.random_bert import save_random_bert
from testkit.settings import ALWAYS_GENERATE

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
MODEL_DIRECTORIES = [
    Path(path) for path in os.environ.get("RGFAST_MODELS", "").split(os.pathsep) if path
]
RUNTIMES = {"onnxruntime": peers.load_onnx_runtime_int8, "openvino": peers.load_openvino_int8}
SELECTED_RUNTIMES = os.environ.get("RGFAST_PEERS", " ".join(RUNTIMES)).split()
BATCH_SIZES = [1, 512] if HAS_GPU else [1, 64]
# At batch size 1: the queries that rgfast alone answers, and those that every peer answers too.
SINGLE_QUERY_COUNT, PEER_SINGLE_QUERY_COUNT = 100, 12


@pytest.fixture(
    scope="module", params=MODEL_DIRECTORIES or [None], ids=lambda path: path and path.name
)
def model_case(request, tmp_path_factory):
    path = request.param
    if path is None:
        cpu_sizes = {"hidden_size": 384, "num_hidden_layers": 4, "intermediate_size": 1536}
        architecture = {} if HAS_GPU else cpu_sizes
        bert = save_random_bert(tmp_path_factory.mktemp("bert"), WORDS, **architecture)
        path, pairs = tmp_path_factory.mktemp("synthetic") / "model", generate_pairs(50_000)
        options = (
            {"epochs": 1, "compile": False, "export": False} if HAS_GPU else {"max_minutes": 1}
        )
        rgfast.train(pairs, output=path, bert=bert, progress=False, **options)
        test_pairs = generate_pairs(4096, seed=1)
    else:
        index = rgfast.Index.load(path)
        sample = [index[pair_id] for pair_id in index.ids()[:100].tolist()]
        corpus = "lccc" if is_chinese(sample) else "cornell"
        test_path = DATA_DIRECTORY / corpus / "test.jsonl.gz"
        test_pairs = rgfast.preprocess(rgfast.read_pairs(test_path)).pairs
    order = np.random.default_rng(0).permutation(len(test_pairs))
    queries = [test_pairs[pair_index].utterance for pair_index in order]
    return path, rgfast.Responder.from_pretrained(path, DEVICE, **ALWAYS_GENERATE), queries


@pytest.fixture(scope="module")
def baselines(model_case, pytestconfig):
    path = model_case[0]
    if HAS_GPU:
        return {
            "plain": peers.load_plain_responder(path, DEVICE, torch.bfloat16),
            "compiled": peers.load_plain_responder(path, DEVICE, torch.bfloat16, use_compile=True),
            "rgfast in fp16": rgfast.Responder.from_pretrained(
                path, DEVICE, precision="fp16", **ALWAYS_GENERATE
            ),
        }
    modified_time = (path / WEIGHTS_FILE).stat().st_mtime_ns
    cache_directory = pytestconfig.cache.mkdir(f"peers-{modified_time}")
    exports = {
        name: peers.load_exported_responder(path, RUNTIMES[name], cache_directory)
        for name in SELECTED_RUNTIMES
    }
    return {"plain": peers.load_plain_responder(path, DEVICE), **exports}


def time_batches(
    responder: rgfast.Responder, batches: Sequence[list[str]]
) -> tuple[list[float], list[str]]:
    """Return the seconds per query of each batch, and the text of every reply."""
    seconds, texts = [], []
    for batch in batches:
        start = time.perf_counter()
        texts += map(str, responder.respond(batch))
        seconds.append((time.perf_counter() - start) / len(batch))
    return seconds, texts


def parse_resident_megabytes(statm: str) -> float:
    return int(statm.split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
def test_respond(benchmark, model_case, baselines, batch_size):
    path, responder, queries = model_case
    batches = [queries[start : start + batch_size] for start in range(0, len(queries), batch_size)]
    peer_batches = batches[: PEER_SINGLE_QUERY_COUNT if batch_size == 1 else 1]
    times, texts = {}, {}
    for name, system in {"rgfast": responder, **baselines}.items():
        system.respond(queries[-min(batch_size, 2) :])
        seconds, texts[name] = time_batches(system, peer_batches)
        times[name] = float(np.mean(seconds))
    expected = np.array(texts["plain"])
    match_rates = {name: np.mean(expected == actual) for name, actual in texts.items()}
    if batch_size == 1:  # both in fp32: a GPU's bf16 baseline changes too many replies to compare
        plain_responder = peers.load_plain_responder(path, DEVICE)
        fp32_responder = rgfast.Responder.from_pretrained(
            path, DEVICE, precision="fp32", **ALWAYS_GENERATE
        )
        fp32_texts = np.array(time_batches(plain_responder, peer_batches)[1])
        assert np.mean(fp32_texts == time_batches(fp32_responder, peer_batches)[1]) >= 0.9

    batch_iterator = iter(batches)
    round_count = SINGLE_QUERY_COUNT if batch_size == 1 else 5
    benchmark.pedantic(
        responder.respond, setup=lambda: ([next(batch_iterator)], {}), rounds=round_count
    )
    median, p99 = np.quantile(benchmark.stats["data"], [0.5, 0.99]) * 1e3 / batch_size
    extra = {"median ms": median, "99th percentile ms": p99, "rounds": round_count}
    extra |= {f"{name} as plain": rate for name, rate in match_rates.items() if name != "plain"}
    extra["words"] = np.mean([len(words(text)) for text in texts["rgfast"]])
    record_comparison("a reply", f"{path.name}, batch {batch_size}", times, **extra)


@pytest.mark.skipif(HAS_GPU, reason="measures the CPU backend")
class TestCpuInference:
    def test_stage_times(self, model_case, monkeypatch):
        path, responder, queries = model_case
        stage_seconds: Counter[str] = Counter()

        def wrap_with_timer(stage, method):
            def call_timed(*arguments):
                start = time.perf_counter()
                result = method(*arguments)
                stage_seconds[stage] += time.perf_counter() - start
                return result

            return call_timed

        responder.respond(queries[-1])
        for stage, owner, name in [
            ("retrieval", RequestBuilder, "build_request"),
            ("keywords and prefix", OnnxBackend, "prefill"),
            ("stage 2", OnnxBackend, "decode_step"),
        ]:
            monkeypatch.setattr(owner, name, wrap_with_timer(stage, getattr(owner, name)))
        seconds = time_batches(responder, [[query] for query in queries[:40]])[0]
        stage_seconds["decoder"] = sum(seconds) - stage_seconds.total()

        bert = transformers.BertModel(transformers.BertConfig()).eval()
        with torch.inference_mode():
            jobs = {"forward": lambda: bert(torch.ones(1, 24, dtype=torch.long))}
            pass_seconds = measure_call_times(jobs)["forward"]
        fractions = {stage: total / sum(seconds) for stage, total in stage_seconds.items()}
        pass_count = np.median(seconds) / pass_seconds
        record_result(
            "stages", path.name, **fractions, passes=pass_count, pass_ms=pass_seconds * 1e3
        )

    def test_resident_memory(self, model_case):
        path, _, queries = model_case
        load_scripts = {
            "rgfast": "import rgfast; responder = rgfast.Responder.from_pretrained(sys.argv[1])",
            "plain": "from bench.model import peers; "
            "responder = peers.load_plain_responder(sys.argv[1], 'cpu')",
        }
        respond_script = "; responder.respond(sys.argv[2]); responder.respond(sys.argv[2:])"
        respond_script += "; print(open('/proc/self/statm').read())"
        sizes = {}
        for name, load_script in load_scripts.items():
            script = "import sys; " + load_script + respond_script
            command = [sys.executable, "-c", script, path, *queries[:8]]
            sizes[name] = parse_resident_megabytes(subprocess.check_output(command, text=True))
        record_result("resident MB", path.name, **sizes)

    def test_memory_over_many_replies(self, model_case):
        """RGFAST_REPLIES sets the reply count. Distinct queries expose any unbounded cache."""
        path, responder, queries = model_case
        reply_count, sizes = int(os.environ.get("RGFAST_REPLIES", 0)) or pytest.skip("slow"), []
        for chunk in np.array_split(np.arange(reply_count), 10):
            for start in range(0, len(chunk), 100):
                indices = chunk[start : start + 100]
                responder.respond([f"{queries[n % len(queries)]} w{n}" for n in indices])
            sizes.append(f"{parse_resident_megabytes(Path('/proc/self/statm').read_text()):,.0f}")
        record_result(
            "resident MB", path.name, replies=reply_count, after_each_tenth=" ".join(sizes)
        )

    def test_command_times(self, model_case):
        path, _, queries = model_case
        arguments = {
            "import numpy": ["-c", "import numpy"],
            "search": ["-m", "rgfast", "search", path, "--", queries[0]],
            "respond, 1": ["-m", "rgfast", "respond", path, "--", queries[0]],
            "respond, 64": ["-m", "rgfast", "respond", path, "--", *queries[:64]],
        }
        jobs = {
            name: lambda argv=argv: subprocess.check_output([sys.executable, *argv])
            for name, argv in arguments.items()
        }
        record_result("seconds to exit", path.name, **measure_call_times(jobs, round_count=3))
