"""A pulled network computes what its files say, and anything else is refused."""

import json
import os
import signal
import socket

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from scipy import special

import tfraw
from tests.published import tiny
from tfraw import TfrawError
from tfraw.runs.checkpoints import Checkpoints

IDS = np.int32([[0, 1, 259, 7, 7, 100, 33]])


def pulled(tmp_path, architecture, **changes):
    folder = tiny.write(tmp_path / "hub", architecture, **changes)
    return folder, tfraw.open_run(tfraw.pull(folder, tmp_path / "run"))


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("gpt2", {}),
        ("llama", {}),
        ("llama", {"tie_word_embeddings": True, "num_key_value_heads": 4}),
    ],
)
def test_a_language_model_s_logits_are_right(tmp_path, architecture, changes):
    folder, run = pulled(tmp_path, architecture, **changes)
    np.testing.assert_allclose(run.model(IDS)[0], tiny.logits(folder, IDS[0]), atol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"layer_type": "bottleneck", "hidden_sizes": [8, 12]}])
def test_a_resnet_resizes_scales_and_names_as_published(tmp_path, changes):
    folder, run = pulled(tmp_path, "resnet", **changes)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, [50, 100, 3], np.uint8))
    image.save(tmp_path / "photo.png")
    cropped = np.asarray(image.resize((50, 25), Image.Resampling.BICUBIC))[2:22, 15:35]
    expected = special.softmax(tiny.logits(folder, (cropped / 255 - tiny.MEAN) / tiny.DEVIATION))
    names = ["crane (0)", "ant, emmet", "crane (2)", "bee"]
    for each in tfraw.predict(run, tmp_path / "photo.png", np.asarray(image)[None], top=4):
        np.testing.assert_allclose([each.guesses[name] for name in names], expected, atol=1e-4)


def test_shards_of_bfloat16_with_a_copy_of_the_tied_embedding(tmp_path):
    folder = tiny.write(tmp_path / "hub", "gpt2")
    weights = load_file(folder / "model.safetensors")
    weights = {name: value.astype(ml_dtypes.bfloat16) for name, value in weights.items()}
    save_file(weights, folder / "model.safetensors")
    expected = tiny.logits(folder, IDS[0])
    (folder / "model.safetensors").unlink()
    shards = {
        "a.safetensors": {f"transformer.{name}": value for name, value in weights.items()},
        "b.safetensors": {"lm_head.weight": weights["wte.weight"]},
    }
    for name, shard in shards.items():
        save_file(shard, folder / name)
    index = {"weight_map": {key: name for name, shard in shards.items() for key in shard}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    run = tfraw.open_run(tfraw.pull(folder, tmp_path / "run"))
    np.testing.assert_allclose(run.model(IDS)[0], expected, atol=1e-4)


def test_the_command_names_the_folder_the_revision_and_the_licence(command, tmp_path):
    folder = tiny.write(tmp_path / "snapshots" / "abc-123", "gpt2")
    ran = command("pull", folder)
    assert "licence: mit" in ran.out
    assert os.listdir("runs") == ["abc-123-1"]
    assert tfraw.open_run("runs/abc-123-1").settings.pulled_from == f"{folder}@abc-123"
    assert (tmp_path / "runs/abc-123-1/model_card.md").is_file()
    assert "is not empty" in command("pull", folder, "--run_dir=runs/abc-123-1").err
    assert "give a --dataset" in command("evaluate", "runs/abc-123-1").err
    assert "--init_from=runs/abc-123-1" in command("--run_dir=runs/abc-123-1", "--resume").err
    assert "comes from pull" in command("--model=gpt2").err


def assert_refused(tmp_path, message, name="hub", **options):
    with pytest.raises(TfrawError, match=message):
        tfraw.pull(tmp_path / name if name == "hub" else name, tmp_path / "run", **options)
    assert set(os.listdir(tmp_path)) <= {"hub"}


@pytest.mark.parametrize(
    ("architecture", "changes", "message"),
    [
        ("gpt2", {"model_type": "bert"}, "is bert; tfraw has gpt2, llama, resnet"),
        ("gpt2", {"activation_function": "relu"}, "activation_function to relu"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "does not implement"),
        ("gpt2", {"auto_map": {"AutoModel": "mine.Net"}}, "auto_map"),
        ("gpt2", {"n_layer": 4}, "missing: h.3.ln_1.weight"),
        ("gpt2", {"n_layer": 2}, "left over.*h.2."),
        ("gpt2", {"n_positions": 91}, r"wpe.weight .* \[90, 12\], not \[91, 12\]"),
        ("gpt2", {"n_embd": "wide"}, "n_embd"),
        ("gpt2", {"n_head": 5}, "5 heads"),
        ("gpt2", {"vocab_size": 200}, "257 tokens"),
        ("gpt2", {"n_embd": 3 * 2**20}, "GB of memory"),
        ("llama", {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "rope_type to yarn"),
        ("llama", {"tie_word_embeddings": True}, "left over.*lm_head"),
        ("resnet", {"downsample_in_bottleneck": True}, "downsample_in_bottleneck"),
        ("resnet", {"depths": [1]}, "2 hidden_sizes and 1 depths"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, architecture, changes, message):
    tiny.edit_json(tiny.write(tmp_path / "hub", architecture) / "config.json", **changes)
    assert_refused(tmp_path, message)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_or_missing_is_named(tmp_path, file):
    path = tiny.write(tmp_path / "hub", "gpt2") / file
    path.write_bytes(path.read_bytes()[:-9])
    assert_refused(tmp_path, file.partition(".")[0])
    path.unlink()
    assert_refused(tmp_path, f"has no {file}")


def test_no_network_is_explained(tmp_path, monkeypatch):
    with socket.socket() as closed:  # bound, so it is ours; not listening, so it refuses
        closed.bind(("127.0.0.1", 0))
        options = {
            "endpoint": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "cache_dir": tmp_path / "hub",
        }
        download = huggingface_hub.snapshot_download
        monkeypatch.setattr(
            huggingface_hub, "snapshot_download", lambda *a, **k: download(*a, **k, **options)
        )
        assert_refused(tmp_path, "check the name and the network", "some/model")
        assert_refused(tmp_path, "neither a folder nor a name", "./no/such/folder")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_pull_leaves_nothing(tmp_path, monkeypatch, number):
    folder, save = tiny.write(tmp_path / "hub", "gpt2"), Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda *a: (save(*a), signal.raise_signal(number)))
    with pytest.raises(KeyboardInterrupt):
        tfraw.pull(folder, tmp_path / "run")
    assert os.listdir(tmp_path) == ["hub"]
