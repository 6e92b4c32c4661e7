"""A tiny random BERT and the help-desk sample, so that the model's tests need no network."""

import pytest
import torch

import rgfast
from rgfast import sample
from rgfast.index import words
from testkit.data import DATA_DIRECTORY
from testkit.random_bert import save_random_bert
from testkit.settings import ALWAYS_GENERATE


@pytest.fixture(scope="session")
def help_desk():
    return sample.pairs()


@pytest.fixture(scope="session")
def help_desk_index(help_desk):
    return rgfast.Index.build(help_desk)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, help_desk):
    vocabulary = {word for pair in help_desk for word in words(f"{pair.utterance} {pair.response}")}
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 2}
    directory = tmp_path_factory.mktemp("bert")
    return save_random_bert(directory, sorted(vocabulary), num_hidden_layers=2, **sizes)


@pytest.fixture(scope="session")
def make_config(tiny_bert):
    def build_config(**settings):
        small = {"encoder_width": 32, "encoder_feed_forward": 32, "batch_size": 32, "dropout": 0.0}
        return rgfast.Config(
            **{
                "bert": tiny_bert,
                "compile": False,
                "export": False,
                **small,
                **ALWAYS_GENERATE,
                **settings,
            }
        )

    return build_config


@pytest.fixture(scope="session")
def trained_model_directory(tmp_path_factory, help_desk, make_config):
    directory = tmp_path_factory.mktemp("trained") / "model"
    config = make_config(epochs=16, learning_rate=0.006, export=True)
    rgfast.train(help_desk, output=directory, config=config, progress=False)
    return directory


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def dialogue_data():
    if not (DATA_DIRECTORY / "cornell").is_dir():
        pytest.skip("needs the Cornell and LCCC pairs: set RGFAST_DATA to their directory")
    return DATA_DIRECTORY
