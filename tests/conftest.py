from contextlib import nullcontext
from importlib.resources import files

import ase.io
import numpy as np
import pandas as pd
import pytest
import torch
from fake_gpu import fake_gpu

from crossres.cli import main
from crossres.datasets.molecules import Molecules
from crossres.reporting import report


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads or writes the user's folders, or reaches W&B."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CROSSRES_CACHE", "CROSSRES_DATA", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name)))
        patch.setenv("NETRC", str(tmp_path_factory.mktemp("home") / "netrc"))
        patch.delenv("WANDB_API_KEY", raising=False)
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def gpu():
    """A context within which there is a GPU: the machine's own, or else a fake one."""
    return nullcontext if torch.cuda.is_available() else fake_gpu


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are laid out but not drawn, which takes most of a report's time."""
    pixel = report._drawn(report.Figure(figsize=(0.1, 0.1)), "png")
    monkeypatch.setattr(report, "_drawn", lambda *_: pixel)


@pytest.fixture
def molecules():
    """Chains of heavy atoms with hydrogens at a bond's length, in no symmetry; the first is one atom."""
    rng = np.random.default_rng(0)
    numbers, positions, sizes = [], [], []
    for heavy, light in [(1, 0), (1, 2), (2, 1), (3, 3), (3, 3), (5, 4), (12, 12)]:
        chain = np.arange(heavy)[:, None] * [2.7, 0, 0] + rng.normal(0, 0.2, (heavy, 3))
        angles = 2.4 * np.arange(light)
        around = np.stack([rng.normal(0, 0.1, light), 2 * np.cos(angles), 2 * np.sin(angles)], axis=1)
        numbers += [*rng.choice([6, 7, 8], heavy), *[1] * light]
        positions += [chain, chain[np.arange(light) % heavy] + around * rng.uniform(0.97, 1.03, (light, 1))]
        sizes.append(heavy + light)
    return Molecules.from_atoms(np.array(numbers), np.concatenate(positions), np.array(sizes))


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    """60 of the bundled molecules."""
    path = tmp_path_factory.mktemp("molecules") / "small.extxyz"
    ase.io.write(path, ase.io.read(files("crossres.datasets") / "demo_molecules.extxyz.gz", "::33")[:60])
    return path


@pytest.fixture(scope="session")
def quick(small_file):
    """Overrides for a run of a few steps."""
    data = ["data=molecules", f"data.path={small_file}", "data.target=energy", "data.name=small"]
    trainer = ["trainer.max_epochs=3", "trainer.batch_size=16", "trainer.accelerator=cpu"]
    return ["experiment=table1", *data, *trainer, "logger=none", "seed=0"]


@pytest.fixture
def run(quick, tmp_path):
    """Runs a command in this process, and returns its ``results.csv``. Later overrides replace earlier ones."""

    def run(*overrides, out="out", status=0, base=quick):
        chosen = {override.partition("=")[0]: override for override in [*base, *overrides]}
        assert main(["run", *chosen.values(), f"output_dir={tmp_path / out}"]) == status
        path = tmp_path / out / "results.csv"
        return pd.read_csv(path, keep_default_na=False, na_values={"value": ""}) if path.exists() else None

    return run
