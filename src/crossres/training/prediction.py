"""Predictions of a checkpoint, for molecules, a mesh or PyG graphs."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch_geometric.data import Data

from crossres.datasets.graph_set import GraphList, GraphSet
from crossres.datasets.ladder import Level
from crossres.datasets.meshes import read_graph
from crossres.datasets.molecule_files import MoleculeFile, from_ase, read_molecules
from crossres.datasets.molecules import Molecules, bead_count
from crossres.datasets.user_graphs import as_list, checked
from crossres.graph import coarsen
from crossres.nn.checks import check_choice
from crossres.nn.model import Model
from crossres.nn.user_code import look_in
from crossres.training.checkpoint import Checkpoint
from crossres.training.predictor import infer
from crossres.training.prepared import check_fit
from crossres.training.trust import first_distrusted

MESH_NODES = 100_000  # no mesh is coarsened below this size


def predict(
    checkpoint: str | Path, molecules: Any, resolution: str = "given", model: str | Path | None = None
) -> np.ndarray:
    """One prediction for each molecule, graph or node, in order: a class, a value, or a row of values.

    Args:
        checkpoint: A ``.ckpt`` file that ``crossres run`` wrote.
        molecules: An xyz, extxyz, sdf or PDB file; ASE ``Atoms`` or a list of them; or, for a checkpoint that was
            trained on graphs, a PyG graph, batch, list or data set. One trained on meshes also takes a mesh file.
        resolution: ``"given"``, or ``"low"`` to merge hydrogens into their heavy atoms first. For graphs, it may
            name the level that they are at, which is otherwise judged from their node weights and sizes.
        model: The YAML file of your own model, if the checkpoint holds one. Its code is imported and run.
    """
    trained = Checkpoint.load(Path(checkpoint))
    if trained.diverged:
        raise ValueError(f"the run that wrote {checkpoint} diverged")
    blueprint = trained.blueprint
    if model and "_target_" not in blueprint.model:
        raise ValueError(f"this checkpoint holds the built-in {blueprint.model['name']}, not the model of {model}")
    predictor = trained.restore(read_model_file(Path(model)) if model else None)
    read = _graphs if blueprint.elements is None else _molecules
    graphs = read(molecules, resolution, trained, predictor.network)
    level = _everywhere(graphs, blueprint.per_node, bool(blueprint.classes))
    level = _without_excess(level, trained) if trained.mesh_areas and len(graphs.sizes) == 1 else level
    check_fit(predictor.network, blueprint.model["name"], level.graphs)
    predictions = infer([predictor], level, [np.unique(level.item)])[0].numpy()
    if (predictions < 0).any() if blueprint.classes else not np.isfinite(predictions).all():
        raise ValueError("the model's outputs are not finite, so these inputs lie far outside its training data")
    if blueprint.classes:
        return np.array(blueprint.classes)[predictions]
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


def read_model_file(path: Path) -> dict[str, Any]:
    """A model's YAML file. Its module may lie beside the file, one folder up, or in the working directory."""
    from omegaconf import OmegaConf

    try:
        options: Any = OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    options = options.get("model", options) if isinstance(options, dict) else {}  # a file may set the trainer too
    if "_target_" not in options:
        raise ValueError(f"{path} names no class under `_target_`")
    look_in([path.parent, path.absolute().parent.parent, "."])
    return options


def _everywhere(graphs: GraphSet, per_node: bool, classify: bool) -> Level:
    """A level with a blank target on each graph or node."""
    sizes = graphs.sizes
    blanks = torch.zeros(sizes.sum() if per_node else len(sizes), dtype=torch.long if classify else torch.float64)
    if not per_node:
        return Level.of_graphs(graphs, blanks)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    node = np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner]
    return Level(graphs, blanks, owner if len(sizes) > 1 else node, node)


def _without_excess(level: Level, trained: Checkpoint) -> Level:
    """A huge mesh, coarsened as far as leaves it twice as fine as any training mesh."""
    finest = min(trial.node_weights[0] for trial in trained.trials.values())
    keep = max(MESH_NODES, 2 * level.graphs.masses[0] / finest) / level.graphs.sizes[0]
    if keep > 0.5:
        return level
    coarse = coarsen(level.graphs.pyg(np.arange(1))[0], keep=float(keep))
    return level.merged(GraphList([coarse.graph]), coarse.cluster.numpy())


def _check_unit(graphs: GraphSet, trained: Checkpoint) -> None:
    """Refuse meshes that are over twice or under half as long as the median, unless training saw such sizes."""
    least, median, greatest = trained.mesh_areas
    for area in graphs.masses:
        if not min(median / 4, least / 1.5) <= area <= max(4 * median, 1.5 * greatest):
            raise ValueError(
                f"the mesh has an area of {area:.3g}, but the training meshes had {least:.3g} to {greatest:.3g}; "
                f"if it is in another unit, scale its positions by about {np.sqrt(median / area):.2g}"
            )


def _graphs(given: Any, resolution: str, trained: Checkpoint, model: Model) -> GraphSet:
    if isinstance(given, str | PathLike) and not trained.mesh_areas:
        raise ValueError("this checkpoint was trained on graphs, not on molecules; give crossres.predict PyG graphs")
    check_choice("resolution", resolution, ["given", *trained.trials])
    given = read_graph(Path(given)) if isinstance(given, str | PathLike) else given
    graphs = checked(as_list(given, "the input"), "the input", trained.blueprint.in_channels)
    if trained.mesh_areas:
        _check_unit(graphs, trained)
    if resolution != "given" and not trained.trials[resolution].trusted:
        raise ValueError(_distrust(trained, f"resolution is {resolution}", resolution, "give graphs at that level"))
    if resolution == "given" and (doubt := first_distrusted(trained.trials, graphs)):
        number, level = doubt
        remedy = "give graphs at that level, name their true level as `resolution`"
        raise ValueError(_distrust(trained, f"graph {number} seems to be at the level {level}", level, remedy))
    return graphs


def _molecules(given: Any, resolution: str, trained: Checkpoint, model: Model) -> GraphSet:
    check_choice("resolution", resolution, ["given", "low"])
    file = _read(given)
    if len(unseen := np.flatnonzero(~np.isin(file.charges, trained.charges))):
        raise ValueError(
            f"molecule {unseen[0] + 1} has a net charge of {file.charges[unseen[0]]:+g}, but the model was trained "
            f"on a net charge of {', '.join(f'{charge:g}' for charge in trained.charges)} only"
        )
    molecules = _with_trained_elements(file.molecules, trained)
    molecules = molecules.merge_hydrogens() if resolution == "low" else molecules
    free = molecules.hosts != np.arange(len(molecules.hosts))  # a molecule without hydrogens is at either resolution
    present = {"high": np.flatnonzero(np.add.reduceat(free, molecules.starts)), "low": molecules.with_merged_atoms}
    present = {level: np.setdiff1d(which, molecules.with_beads) for level, which in present.items()}
    remedies = {"high": "add --resolution low", "low": "give the positions of all atoms, without --resolution low"}
    for level, which in present.items():
        trial = trained.trials.get(level)
        if len(which) and not (trial.trusted if trial else level in trained.val_scores or model.transfers):
            found = f"molecule {which[0] + 1} is at the {level} resolution"
            raise ValueError(_distrust(trained, found, level, remedies[level]))
    _check_beads(molecules, trained)
    return molecules


def _check_beads(molecules: Molecules, trained: Checkpoint) -> None:
    """Each molecule needs as many beads as some trusted level would give it."""
    shares = [name for name, trial in trained.trials.items() if trial.beads and trial.trusted]
    which, heavy, sizes = molecules.with_beads, molecules.heavy_atoms, molecules.sizes
    for share in shares:
        which = which[sizes[which] != bead_count(float(share), heavy[which])]
    if len(which):
        size, atoms = sizes[which[0]], heavy[which[0]]
        known = " or ".join(f"{bead_count(float(share), atoms)} at {share}" for share in shares)
        raise ValueError(
            f"molecule {which[0] + 1} has {atoms} heavy atoms in {size} bead{'s' * int(size > 1)}, but the model was "
            + (f"shown to handle only {known}" if shares else "not shown to handle beads")
            + f"; train with coarsening=beads and {np.floor(100 * size / atoms) / 100:g} in protocol.train"
        )


def _read(given: Any) -> MoleculeFile:
    if isinstance(given, str | PathLike):
        return read_molecules(Path(given))
    entries = [given] if hasattr(given, "positions") or isinstance(given, Data | Mapping) else given
    if not isinstance(entries, Iterable) and not hasattr(entries, "__getitem__"):
        raise ValueError(f"expected a file's path or ASE Atoms, got {type(given).__name__}")
    parts = (as_list(entry, "the input") if isinstance(entry, Data) else [entry] for entry in entries)
    return from_ase(_as_atoms(frame) for part in parts for frame in part)


def _as_atoms(frame: Any) -> Any:
    """A PyG graph stands for the molecule that its ``z`` and ``pos``, in Angstrom, describe."""
    from ase import Atoms

    if not isinstance(frame, Data):
        return frame
    if "z" not in frame or "pos" not in frame:
        raise ValueError("this checkpoint was trained on molecules, so a PyG graph needs z, and pos in Angstrom")
    return Atoms(frame.z.cpu().numpy(), frame.pos.detach().cpu().numpy())


def _distrust(trained: Checkpoint, found: str, level: str, remedy: str) -> str:
    name, home = trained.blueprint.model["name"], next(iter(trained.val_scores))
    evidence = ""
    if level in trained.trials:
        errors = trained.trials[level].error, trained.trials[home].error
        evidence = " (validation error {:.3g} there, against {:.3g})".format(*errors)
    return (
        f"{found}, but this {name} was trained at {trained.resolution} and was not shown to transfer{evidence}; "
        f"{remedy}, or train with protocol.train={level}"
    )


def _with_trained_elements(molecules: Molecules, trained: Checkpoint) -> Molecules:
    from ase.data import chemical_symbols

    elements = trained.blueprint.elements or []
    known = np.array(elements)[trained.trained_features]
    nodes, columns = (molecules.counts * ~np.isin(molecules.elements, known)).nonzero()
    if len(nodes):
        raise ValueError(
            f"molecule {molecules.molecule_of(nodes[0]) + 1} holds {chemical_symbols[molecules.elements[columns[0]]]}, "
            f"but the model was trained on {', '.join(chemical_symbols[number] for number in known)} only"
        )
    return molecules.with_elements(elements)
