import json
import shutil

import pytest

import rgfast


@pytest.fixture
def directory(trained_model_directory, tmp_path):
    return shutil.copytree(trained_model_directory, tmp_path / "copy")


@pytest.mark.parametrize(
    "name", ["config.json", "model.safetensors", "tokenizer.json", "style.json", "manifest.json"]
)
def test_a_damaged_or_missing_file_is_named(directory, name):
    (directory / name).write_bytes((directory / name).read_bytes()[:50])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        rgfast.Responder.from_pretrained(directory)
    (directory / name).unlink()
    with pytest.raises(FileNotFoundError, match=f"is missing {name}"):
        rgfast.Responder.from_pretrained(directory)


def test_a_newer_format_is_refused(directory):
    (directory / "config.json").write_text(json.dumps({"rgfast_format": 3}))
    with pytest.raises(ValueError, match="newer rgfast"):
        rgfast.Model.from_pretrained(directory)


def test_another_librarys_model_is_neither_loaded_nor_replaced(
    directory, tiny_bert, help_desk_index
):
    with pytest.raises(ValueError, match="not an rgfast model"):
        rgfast.Model.from_pretrained(tiny_bert)
    with pytest.raises(FileExistsError, match="holds another model"):
        rgfast.Model.from_pretrained(directory).save_pretrained(tiny_bert, index=help_desk_index)
