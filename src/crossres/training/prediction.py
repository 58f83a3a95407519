"""Predictions for the molecules of a file."""

from pathlib import Path

import numpy as np
import torch

from crossres.datasets.molecule_files import read_molecules
from crossres.datasets.molecules import Molecules
from crossres.nn.network import check_choice
from crossres.nn.pyg_module import read_model_file
from crossres.training.checkpoint import Checkpoint

BLOCK = 4096  # molecules whose operators are held at once


def predict(
    checkpoint: str | Path, molecules: str | Path, resolution: str = "given", model: str | Path | None = None
) -> np.ndarray:
    """One prediction for each molecule of an xyz, extxyz or sdf file, in order and in the training target's unit.

    Args:
        checkpoint: A ``.ckpt`` file that ``crossres run`` wrote.
        molecules: The file, with every atom or with heavy atoms and hydrogen counts.
        resolution: ``"given"``, or ``"low"`` to merge hydrogens into their heavy atoms first.
        model: The YAML file of your own model, if the checkpoint holds one. Its code is imported and run.
    """
    check_choice("resolution", resolution, ["given", "low"])
    trained = Checkpoint.load(Path(checkpoint))
    if trained.diverged:
        raise ValueError(f"the run that wrote {checkpoint} diverged")
    predictor = trained.restore(read_model_file(Path(model)) if model else None)
    graphs = _with_trained_elements(read_molecules(Path(molecules)).molecules, trained)
    if resolution == "low":
        graphs = graphs.merge_hydrogens()
    order = graphs.sizes.argsort(kind="stable")
    predictions = np.empty(len(order))
    for index in np.split(order, range(BLOCK, len(order), BLOCK)):
        batches = predictor.batches(graphs, index, torch.device("cpu"))
        predictions[index] = predictor.infer(batches, np.arange(len(index)))[:, 0].numpy()
    return predictions


def _with_trained_elements(molecules: Molecules, trained: Checkpoint) -> Molecules:
    from ase.data import chemical_symbols

    elements = trained.blueprint.elements
    if elements is None:
        raise ValueError("this checkpoint was trained on graphs, not on molecules")
    known = np.array(elements)[trained.trained_features]
    nodes, columns = (molecules.counts * ~np.isin(molecules.elements, known)).nonzero()
    if len(nodes):
        raise ValueError(
            f"molecule {molecules.molecule_of(nodes[0]) + 1} holds {chemical_symbols[molecules.elements[columns[0]]]}, "
            f"but the model was trained on {', '.join(chemical_symbols[number] for number in known)} only"
        )
    return molecules.with_elements(elements)
