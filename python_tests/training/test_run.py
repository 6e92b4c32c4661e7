import itertools
import os
import signal
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rgfast
from rgfast.checkpoint import weights
from rgfast.training import step as step_module
from rgfast.training import trainer
from rgfast.training.distributed import DistributedContext
from rgfast.training.step import TrainingStep


@pytest.fixture
def run(help_desk, make_config, tmp_path):
    def train(name="model", pairs=help_desk[::40], **options):
        config = make_config(batch_size=8, epochs=3, dropout=0.1, layers=1)
        output = tmp_path / name
        return rgfast.train(
            pairs, output=output, config=config, progress=False, device="cpu", **options
        )

    return train


def run_before_step(monkeypatch, step_number, action):
    step, calls = TrainingStep.train_batch, itertools.count(1)

    def patched_step(self, *arguments):
        if next(calls) == step_number:
            action(self)
        return step(self, *arguments)

    monkeypatch.setattr(TrainingStep, "train_batch", patched_step)


def run_two_ranks(source, tmp_path, *arguments):
    (script := tmp_path / "script.py").write_text(source)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*torchrun, *local, script, *arguments]
    return subprocess.check_output(command, text=True, env=environment, timeout=600)


def have_same_weights(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


def test_a_worse_validation_halves_the_rate_and_the_best_is_kept(run, monkeypatch, tmp_path):
    monkeypatch.setattr(trainer, "_MIN_VALIDATION_INTERVAL", 1)
    losses, observed = iter([3.0, 2.0, 2.5, 2.4, 2.6]), []

    def validate(self, _):
        observed.append(
            (self.optimizer.param_groups[0]["lr"], self.model.sake.w_s.detach().clone())
        )
        return next(losses)

    monkeypatch.setattr(TrainingStep, "compute_validation_loss", validate)
    model = run(preset="paper", decay=False, epochs=5, learning_rate=0.004)
    assert [rate for rate, _ in observed] == [0.004, 0.004, 0.004, 0.002, 0.002]
    assert torch.equal(model.sake.w_s, observed[1][1]) and not torch.equal(
        observed[1][1], observed[4][1]
    )
    assert have_same_weights(model, rgfast.Model.from_pretrained(tmp_path / "model"))


def test_stage_1_stays_as_pretrained(trained_model_directory, make_config):
    trained, fresh = (
        rgfast.Model.from_pretrained(trained_model_directory),
        rgfast.Model(make_config()),
    )
    assert have_same_weights(trained.position_predictor.bert, fresh.position_predictor.bert)
    assert not have_same_weights(trained.generator.bert, fresh.generator.bert)


def test_ctrl_c_saves_a_model_and_resuming_matches_an_uninterrupted_run(run, monkeypatch, tmp_path):
    uninterrupted = run("uninterrupted")
    run_before_step(monkeypatch, 7, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run()
    assert rgfast.Responder.from_pretrained(tmp_path / "model").respond("My phone is dead.").text
    assert have_same_weights(run(resume=True), uninterrupted)
    assert have_same_weights(run(resume=True), uninterrupted)  # now finished, it stays as it is


@pytest.mark.parametrize("write", range(1, 8))
def test_a_kill_at_any_write_can_be_resumed(write, run, monkeypatch):
    monkeypatch.setattr(trainer, "_MIN_VALIDATION_INTERVAL", 1)
    uninterrupted = run("uninterrupted")
    save, calls = weights.safetensors.torch.save_file, itertools.count(1)

    def save_then_exit(*arguments):
        save(*arguments)
        if next(calls) == write:
            raise SystemExit

    monkeypatch.setattr(weights.safetensors.torch, "save_file", save_then_exit)
    with pytest.raises(SystemExit):
        run()
    assert have_same_weights(run(resume=True), uninterrupted)


def test_resuming_needs_the_same_pairs_and_settings(run, help_desk):
    run(max_minutes=1e-6)
    with pytest.raises(FileExistsError, match="already holds a run"):
        run()
    with pytest.raises(ValueError, match="started with k=4"):
        run(resume=True, k=3)
    with pytest.raises(ValueError, match="other pairs"):
        run(resume=True, pairs=help_desk[1::40])


@pytest.mark.parametrize("resume", [False, True])
def test_an_unrelated_directory_is_not_modified(resume, run, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        run(resume=resume)
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["notes.txt"]


def test_a_non_finite_loss_stops_and_keeps_the_last_good_weights(run, monkeypatch, tmp_path):
    run_before_step(
        monkeypatch, 3, lambda step: step.model.generator.head.bias.data.fill_(torch.nan)
    )
    with pytest.raises(FloatingPointError, match="lower learning rate"):
        run()
    assert all(
        p.isfinite().all() for p in rgfast.Model.from_pretrained(tmp_path / "model").parameters()
    )


def test_a_run_killed_before_its_first_checkpoint_does_not_answer(run, monkeypatch, tmp_path):
    run_before_step(monkeypatch, 2, lambda _: sys.exit())
    with pytest.raises(SystemExit):
        run()
    with pytest.raises(ValueError, match="--resume"):
        rgfast.Responder.from_pretrained(tmp_path / "model")


def test_curves_go_to_tensorboard(trained_model_directory):
    events = EventAccumulator(str(trained_model_directory / "curves")).Reload()
    for name in ("loss/train", "loss/valid"):
        first, *_, last = events.Scalars(name)
        assert first.step < last.step and first.value > last.value
    assert max(event.value for event in events.Scalars("learning_rate")) <= 0.006


def test_long_answers_are_kept_and_truncation_is_reported(run, help_desk, caplog, tmp_path):
    pairs = [(pair.utterance, "Press the power button. " * 20) for pair in help_desk[::200]]
    pairs.insert(0, ("My phone is dead.", "Press the button. " * 100))
    with caplog.at_level("INFO", "rgfast"):
        model = run(pairs=pairs * 4, valid=pairs[1:3], max_minutes=1e-6)
    assert model.config.max_tokens == 256 and "truncated 4 pairs to 254 tokens" in caplog.text
    assert rgfast.Index.load(tmp_path / "model")[0].response == pairs[0][1]


def test_unusable_pairs_are_explained(run):
    with pytest.raises(ValueError, match="dropped 1 with no words"):
        run(pairs=[("...", "?")])


# 9 training pairs in batches of 8, so the second rank has none in every other step.
SPLIT_RUN = """
import contextlib, sys, rgfast
from rgfast import sample
from rgfast.training import step
step.enable_mixed_precision = lambda device: contextlib.nullcontext()
pairs = sample.pairs()[:2000:110][:9]
pairs[1::2] = [(f"{n} x{n}", "No hit.") for n in range(4)]
rgfast.train(
    pairs, pairs[:3], output=sys.argv[1], bert=sys.argv[2], preset="paper", dropout=0.0,
    encoder_width=16, encoder_feed_forward=16, batch_size=8, epochs=2, learning_rate=1e-3,
    micro_batch_size=int(sys.argv[3]), device="cpu", export=False,
)
"""


def test_ranks_and_micro_batches_match_one_whole_batch(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setattr(
        step_module, "enable_mixed_precision", step_module.enable_mixed_precision
    )  # restored after
    monkeypatch.setattr(sys, "argv", ["", tmp_path / "whole", tiny_bert, "0"])
    exec(SPLIT_RUN, {})
    run_two_ranks(SPLIT_RUN, tmp_path, tmp_path / "split", tiny_bert, "3")

    whole, split = (
        rgfast.Model.from_pretrained(tmp_path / name).state_dict() for name in ("whole", "split")
    )
    start = rgfast.Model(rgfast.Model.from_pretrained(tmp_path / "whole").config).state_dict()
    update_norm = torch.cat([(whole[name] - start[name]).flatten() for name in start]).norm()
    difference_norm = torch.cat([(whole[name] - split[name]).flatten() for name in start]).norm()
    assert difference_norm < 0.01 * update_norm


def test_a_preset_argument_replaces_the_configs_preset(run):
    config = run(preset="paper", max_minutes=1e-6).config
    assert (config.writer, config.k, config.batch_size) == ("one_pass", 2, 8)


def test_only_randomly_initialized_parameters_get_the_higher_learning_rate(make_config):
    training_step = TrainingStep(
        rgfast.Model(make_config()), DistributedContext(torch.device("cpu"))
    )
    groups = training_step.optimizer.param_groups
    multipliers = {p: group["lr_multiplier"] for group in groups for p in group["params"]}
    for name, parameter in training_step.parameters.items():
        is_pretrained = name.startswith(("generator.bert.", "generator.head."))
        assert multipliers[parameter] == (1 if is_pretrained else 8), name


def test_a_second_run_or_a_save_is_refused_while_a_run_trains(run, monkeypatch, tmp_path):
    def start_other_writers(training_step):
        with pytest.raises(BlockingIOError, match="in use by another training run"):
            run(resume=True)
        with pytest.raises(BlockingIOError, match="in use"):
            index = rgfast.Index.load(tmp_path / "model")
            training_step.model.save_pretrained(tmp_path / "model", index=index)
        sys.exit()

    run_before_step(monkeypatch, 2, start_other_writers)
    with pytest.raises(SystemExit):
        run()


def test_resume_keeps_index_edits_and_clears_temporary_files(run, monkeypatch, tmp_path):
    run_before_step(monkeypatch, 2, lambda _: sys.exit())
    with pytest.raises(SystemExit):
        run()
    with rgfast.Index.edit(directory := tmp_path / "model") as index:
        index.remove(0)
        index.add([("Is it raining?", "Yes.")])
    (directory / ".staging").mkdir()
    (directory / ".staging" / ".tmpAb12Cd").write_text("left by safetensors")
    run(resume=True)
    assert list(rgfast.Index.load(directory)) == list(index)
    assert not list(directory.rglob(".tmp*"))


def test_a_run_that_fails_before_training_leaves_no_directory(run, tmp_path):
    with pytest.raises(ValueError, match="usable"):
        run(pairs=[("...", "?")])
    assert not list(tmp_path.iterdir())


# Each rank has its own output directory, as on machines with no shared disk.
UNSHARED_RESUME = """
import os, shutil, sys, torch, rgfast
from rgfast import sample
torch.distributed.init_process_group("gloo")
rank, (source, bert) = torch.distributed.get_rank(), sys.argv[1:]
output = source + "-other-machine" * rank
options = dict(output=output, resume=True, bert=bert, device="cpu", layers=1, export=False)
try:
    rgfast.train(sample.pairs()[::40], **options)
except ValueError as error:
    print(f"rank {rank}: {error}", flush=True)
torch.distributed.barrier()
if rank:
    shutil.copytree(source, output)
rgfast.train(sample.pairs()[::40], **options)
print(f"rank {rank} finished", flush=True)
"""


def test_ranks_without_a_shared_disk_refuse_to_resume_until_each_has_a_copy(
    run, tiny_bert, tmp_path
):
    run(max_minutes=1e-6, min_confidence=None, max_generator_loss=None)  # as the script has them
    output = run_two_ranks(UNSHARED_RESUME, tmp_path, tmp_path / "model", tiny_bert)
    assert output.count("cannot resume") == output.count("shared disk") == 2
    assert output.count("finished") == 2
