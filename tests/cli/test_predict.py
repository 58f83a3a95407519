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
from torch_geometric.data import Batch, Data

import crossres
from crossres.cli import main
from crossres.datasets.splits import Split

pytestmark = pytest.mark.usefixtures("undrawn")
EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture(scope="module")
def trained(quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert main(["run", *quick, "model=ltf_sharp", "protocol=low", f"output_dir={out}"]) == 0
    return next(out.rglob("*.ckpt")), pd.read_csv(out / "results.csv")


def test_predictions_give_the_stored_error(trained, small_file, capsys):
    checkpoint, results = trained
    assert torch.load(checkpoint, weights_only=True)["format"] == 2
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
    torch.save({"format": 3}, tmp_path / "future.ckpt")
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
    assert error.count(f"{trained[0]}: 3 epochs on small, validation score") == 2 and not out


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


def test_another_yaml_or_edited_code_is_refused_and_starts_new_runs(run, small_file, tmp_path):
    own = shutil.copytree(EXAMPLES, tmp_path / "own")
    (own / "model/wrapped.yaml").write_text("name: wrapped\n_target_: wrapped.MyNet\nhidden_channels: 8\n")
    (own / "wrapped.py").write_text(
        (own / "my_net.py").read_text() + "\n\ndef later():\n    from helpers import gain\n"
    )
    (own / "helpers.py").write_text("gain = 1\n")
    arguments = [f"--config-dir={own}", "model=wrapped", "protocol=high", "trainer.max_epochs=1"]
    run(*arguments)
    checkpoint = next(tmp_path.rglob("*.ckpt"))
    (own / "model/other.yaml").write_text("name: wrapped\n_target_: wrapped.MyNet\nhidden_channels: 9\n")
    with pytest.raises(ValueError, match="hidden_channels: 9, but 8 was trained"):
        crossres.predict(checkpoint, small_file, model=own / "model/other.yaml")
    (own / "helpers.py").write_text("gain = 2\n")
    with pytest.raises(ValueError, match="has changed since training"):
        crossres.predict(checkpoint, small_file, model=own / "model/wrapped.yaml")
    assert run(*arguments)["variant"].nunique() == 2


def test_a_resolution_that_was_not_shown_to_work_is_refused(run, small_file, tmp_path):
    run("model=gcn", "protocol=low")
    checkpoint = next(tmp_path.rglob("*.ckpt"))
    with pytest.raises(ValueError, match=r"molecule 1 is at the high resolution.*add --resolution low"):
        crossres.predict(checkpoint, small_file)
    assert crossres.predict(checkpoint, small_file, resolution="low").shape == (60,)


def test_atoms_and_graphs_predict_as_their_file_does(trained, small_file):
    frames, expected = ase.io.read(small_file, ":3"), crossres.predict(trained[0], small_file)[:3]
    graphs = [Data(z=torch.tensor(atoms.numbers), pos=torch.tensor(atoms.positions)) for atoms in frames]
    for given in (frames, graphs, Batch.from_data_list(graphs)):
        np.testing.assert_allclose(crossres.predict(trained[0], given), expected, rtol=1e-6)
    np.testing.assert_allclose(crossres.predict(trained[0], frames[0]), expected[:1], rtol=1e-6)
    frames[1].info["charge"] = 2
    with pytest.raises(ValueError, match=r"molecule 2 has a net charge of \+2"):
        crossres.predict(trained[0], frames)


def test_copies_of_a_molecule_do_not_straddle_the_split(run, small_file, tmp_path):
    frames, rng = [], np.random.default_rng(0)
    for atoms, noise in zip(ase.io.read(small_file, ":30"), rng.normal(size=30), strict=True):
        for _ in range(4):
            frames.append(ase.Atoms(atoms.numbers, atoms.positions, info={"noise": noise}))
            frames[-1].rotate(rng.uniform(0, 360), "x")
            frames[-1].rattle(0.002, rng=rng)
    ase.io.write(tmp_path / "copies.extxyz", frames)
    data = [f"data.path={tmp_path / 'copies.extxyz'}", "data.target=noise"]
    assert run(*data, "model=fgsd_sharp", "protocol=high")["value"].min() > 0.3


def test_pygs_schnet_joins_table_1_by_one_file(run):
    results = run(f"--config-dir={EXAMPLES}", "model=schnet", "protocol=high", "trainer.max_epochs=1")
    assert results["value"].notna().all() and results["value"].nunique() == 3
