import math
import pickle
import subprocess
import sys

import pytest
import torch

from rgfast import Config, Pair
from rgfast.config import defaults
from rgfast.model.pretrained import resolve_config

CPU, GPU = torch.device("cpu"), torch.device("cuda")


def test_paper_preset_has_section_4_3s_settings(tiny_bert):
    config = resolve_config(Config("paper", bert=tiny_bert), CPU)
    assert (config.k, config.search_band, config.eta) == (2, (0.5, 0.9), 0.2)
    assert (config.alignment_width, config.dropout) == (5, 0.3)
    assert (config.encoder_width, config.encoder_feed_forward) == (512, 1024)
    assert (config.batch_size, config.epochs) == (512, 30)


def test_an_override_beats_the_preset_and_the_device(tiny_bert):
    config = Config(eta=0.5, bert=tiny_bert, batch_size=7)
    resolved = resolve_config(config, GPU, [Pair("你好", "好")])
    assert (resolved.eta, resolved.bert, resolved.batch_size) == (0.5, tiny_bert, 7)
    assert (resolved.encoder_width, resolved.restraint) == (256, 1)
    assert None not in vars(resolved).values()
    assert pickle.loads(pickle.dumps(resolved)) == resolved


def test_a_new_preset_replaces_the_old_one_and_keeps_the_overrides(tiny_bert):
    config = Config(bert=tiny_bert, dropout=0.1)  # which is also the default preset's value
    for original in (config, resolve_config(config, CPU)):
        paper = original.with_settings(preset="paper")
        assert paper == Config("paper", bert=tiny_bert, dropout=0.1)
        assert (paper.writer, paper.k, paper.dropout) == ("one_pass", 2, 0.1)


def test_a_small_corpus_gets_more_epochs():
    epochs = [defaults.resolve_epoch_count(count, 100) for count in (50, 15_000, 10**6)]
    assert epochs == [30, 10, 1]


def test_the_default_is_all_of_bert_base():
    names = [defaults.resolve_language_defaults(is_chinese)["bert"] for is_chinese in (False, True)]
    assert names == ["google-bert/bert-base-uncased", "google-bert/bert-base-chinese"]
    assert Config().layers == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "best"},
        {"band": (0.9, 0.5)},
        {"k": 0},
        {"k": 1.5},
        {"eta": math.nan},
        {"writer": ""},
        {"keyword_scorer": "unregistered"},
    ],
    ids=str,
)
def test_an_invalid_setting_is_named(settings):
    with pytest.raises(ValueError, match=f"^{next(iter(settings))} must be"):
        Config(**settings)


def test_an_unknown_setting_is_named():
    with pytest.raises(TypeError, match="epoch is not a setting"):
        Config(epoch=3)


def test_the_command_line_loads_no_torch():
    script = (
        "import sys, rgfast.cli; rgfast.Config, rgfast.Index; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
