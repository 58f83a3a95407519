import io
import shutil
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem

import crossres
from crossres.cli import main
from crossres.datasets.splits import Split

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture(scope="module")
def trained(quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert main(["run", *quick, "model=ltf_sharp", "protocol=low", f"output_dir={out}"]) == 0
    return next(out.rglob("*.ckpt")), pd.read_csv(out / "results.csv")


def test_predictions_give_the_stored_error(trained, small_file, capsys):
    checkpoint, results = trained
    assert torch.load(checkpoint, weights_only=True)["format"] == 1
    assert main(["predict", str(checkpoint), str(small_file)]) == 0
    predictions = pd.read_csv(io.StringIO(capsys.readouterr().out))["prediction"].to_numpy()
    energies = np.array([atoms.get_potential_energy() for atoms in ase.io.read(small_file, ":")])
    error = np.abs(predictions - energies)[Split.draw(60, 0.2, 0.1, 0).test].mean()
    assert error == pytest.approx(results.query("infer == 'high'")["value"].item(), rel=1e-5)


def test_sdf_with_implicit_hydrogens_is_the_low_resolution(trained, tmp_path):
    molecules = [Chem.AddHs(Chem.MolFromSmiles(smiles)) for smiles in ("CCO", "C", "c1cc[nH]c1")]
    with Chem.SDWriter(tmp_path / "full.sdf") as full, Chem.SDWriter(tmp_path / "heavy.sdf") as heavy:
        for molecule in molecules:
            AllChem.EmbedMolecule(molecule, randomSeed=0)
            full.write(molecule)
            heavy.write(Chem.RemoveHs(molecule))
    merged = crossres.predict(trained[0], tmp_path / "full.sdf", resolution="low")
    np.testing.assert_allclose(crossres.predict(trained[0], tmp_path / "heavy.sdf"), merged, rtol=1e-6)
    np.testing.assert_allclose(crossres.predict(trained[0], tmp_path / "full.sdf"), merged, atol=0.1)
    assert len(set(merged)) == 3


def test_refusals_name_their_cause(trained, small_file, tmp_path, capsys):
    (tmp_path / "salt.xyz").write_text("1\n\nC 0 0 0\n2\n\nCl 0 0 0\nH 0 0 1.3\n")
    torch.save({"format": 1, "payload": Path("x")}, tmp_path / "pickled.ckpt")
    torch.save({"format": 2}, tmp_path / "future.ckpt")
    for checkpoint, molecules, message in [
        (trained[0], tmp_path / "salt.xyz", "molecule 2 holds Cl"),
        (trained[0], tmp_path / "absent.xyz", "absent.xyz"),
        (small_file, small_file, "is not a checkpoint"),
        (tmp_path / "pickled.ckpt", small_file, "not a crossres checkpoint"),
        (tmp_path / "future.ckpt", small_file, "upgrade crossres"),
    ]:
        assert main(["predict", str(checkpoint), str(molecules)]) == 1
        out, error = capsys.readouterr()
        assert message in error and not out


def test_a_pattern_that_matches_several_checkpoints_tells_them_apart(trained, small_file, capsys):
    assert main(["predict", str(trained[0]), str(trained[0]), str(small_file)]) == 1
    out, error = capsys.readouterr()
    assert error.count(f"{trained[0]}: 3 epochs, validation score") == 2 and not out


def test_own_model_trains_and_predicts_only_with_its_yaml(run, small_file, tmp_path, capsys):
    own = shutil.copytree(EXAMPLES, tmp_path / "own")
    results = run(f"--config-dir={own}", "model=my_net", "protocol=high", "seed=[0,1]")
    assert set(results["model"]) == {"my_net"} and results["value"].nunique() == 6
    checkpoint = str(next(tmp_path.rglob("*.ckpt")))
    assert main(["predict", checkpoint, str(small_file)]) == 1
    assert "give its YAML file" in capsys.readouterr().err
    command = ["predict", checkpoint, small_file, "--model", own / "model/my_net.yaml"]
    printed = subprocess.run([sys.executable, "-m", "crossres", *command], capture_output=True, text=True, check=True)
    assert pd.read_csv(io.StringIO(printed.stdout))["prediction"].nunique() == 60


def test_own_graphs_are_classified(run):
    base = ["experiment=table1", "data=graphs", "data.source=my_graphs.rings", "data.task=classification"]
    results = run(
        f"--config-dir={EXAMPLES}",
        "model=ltf_res,atom_counts",
        "protocol=low",
        "seed=[0,1]",
        "logger=none",
        "trainer.batch_size=32",
        base=base,
    )
    assert set(results["model"]) == {"ltf_res"} and set(results["unit"]) == {"%"}
    assert results.query("metric == 'accuracy'")["value"].min() > 90
