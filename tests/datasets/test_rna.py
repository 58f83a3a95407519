"""The RNA surfaces' download, check and split, on a small archive of the same layout."""

import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from crossres.datasets import rna
from crossres.datasets.shapes import fish
from crossres.experiments.ladders import splits_of

TRAIN, TEST = [f"{entry}ABC_{chain}" for entry in range(5) for chain in "AB"], ["0ABC_C", "9XYZ_A"]


def off(pos, face):
    rows = [["OFF"], [len(pos), face.shape[1], 0], *pos, *([3, *corners] for corners in face.T)]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Offers the archive, with some files changed, on a loopback server."""
    files = {"train.txt": ".off\n".join([*TRAIN, ""]), "test.txt": ".off\n".join([*TEST, ""])}
    for seed, name in enumerate(TRAIN + TEST):
        files |= {f"off/{name}.off": off(*fish(40 + seed, seed)[:2]), f"labels/{name}.txt": "-1\n" * 40 + "7\n" * seed}

    def serve(changed):
        with zipfile.ZipFile(tmp_path / "served.zip", "w") as archive:
            for name, text in (files | changed).items():
                archive.writestr(f"Dataset-commit/{name}", text)

    monkeypatch.setattr(rna, "CONTENT", rna.content_digest({name: text.encode() for name, text in files.items()}))
    monkeypatch.setenv("CROSSRES_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(rna, "URLS", [f"http://127.0.0.1:{server.server_port}/served.zip"])
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield serve
        server.shutdown()


def test_validation_takes_whole_entries_from_the_training_list(serve):
    serve({"README.md": "other files do not count"})
    ladder = rna.load_rna()
    assert ladder.classes == [-1, 7] and ladder.original.graphs.sizes.tolist() == list(range(40, 52))
    names = np.array(TRAIN + TEST)
    for split_seed in range(5):
        (split,), _ = splits_of(ladder, {"val_size": 0.4, "split_seed": split_seed})
        train, val = ({name[:4] for name in names[part]} for part in split.train_val(0))
        assert names[split.test].tolist() == TEST and len(val) == 2 and len(train) == 3 and not train & val


def test_an_archive_with_another_label_is_not_kept(serve, tmp_path):
    serve({f"labels/{TRAIN[0]}.txt": "-1\n" * 39 + "7\n"})
    with pytest.raises(OSError, match="not those of the RNA surfaces"):
        rna.load_rna()
    assert not list((tmp_path / "data").glob("*.zip"))


def test_unseen_entries_are_scored_apart(serve, run, tmp_path):
    serve({})
    small = ["model.hidden_channels=8", "model.num_layers=1", "trainer.max_epochs=3", "trainer.accelerator=cpu"]
    base = ["experiment=rna", "logger=none", "seed=0", "protocol.train=0.5", *small]
    tuning = run("experiment.test=false", base=base, out="tuning")
    assert set(tuning["metric"]) == {"val_accuracy"} and set(tuning["infer"]) == {"high", "0.5"}
    scores = run(base=base).query("infer == 'high'").set_index("metric")["value"]
    with np.load(next((tmp_path / "out").rglob("seed-0.npz"))) as seen:
        right = (seen["truth"] == seen["prediction"]).sum()
    assert scores["accuracy"] * (50 + 51) == pytest.approx(100 * right + 51 * scores["accuracy_unseen"])
