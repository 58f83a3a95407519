"""The graph-level training that a config describes. Experiments that agree on it share its checkpoints."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from crossres.datasets.task import Split
from crossres.experiments.job import Config, NotApplicable, flatten, without
from crossres.experiments.tasks import load_task
from crossres.nn.closed_form import ClosedForm
from crossres.nn.network import Network, check_choice, check_count
from crossres.nn.pyg_module import locate
from crossres.store import digest, file_name, intact
from crossres.training.checkpoint import Blueprint
from crossres.training.graph_level import Training
from crossres.training.settings import Settings

REVISION = 1  # raise it when the same settings would give other numbers
SPLIT = ("test_size", "val_size", "split_seed")
INCIDENTAL = ("accelerator", "cuda_graphs", "max_stack", "save_seconds")  # these change only the rounding


def model_settings(model: Config) -> Config:
    """A model's settings and, for a user's own module, a digest of its source file."""
    if not isinstance(model.get("name"), str):
        raise ValueError("the model's YAML file needs a `name`")
    settings = flatten(without(model, ["name"]), "model.")
    if "_target_" in model and (module := inspect.getmodule(locate(model["_target_"]))):
        settings["code"] = digest(inspect.getsource(module))
    return settings


class Setup:
    """A config's task, split and training, checked. ``settings`` holds what determines a seed's checkpoint."""

    def __init__(self, config: Config) -> None:
        data, resolution = config["data"], config["protocol"]["train"]
        check_choice("protocol.train", resolution, ["high", "low"])
        self.task = task = load_task(data)
        if missing := [key for key in SPLIT if key not in data]:
            raise ValueError(f"the config of {task.name} needs {', '.join(missing)}, as in configs/data/qm7.yaml")
        check_count("data.split_seed", data["split_seed"], least=0)
        if resolution not in task.views:
            raise NotApplicable(f"{task.name} has merged hydrogens, so it cannot train at high resolution")
        self.split = Split.draw(len(task.targets), *(data[key] for key in SPLIT))
        graphs, trainer = task.views[resolution], Settings(**config["trainer"])
        self.settings = model_settings(config["model"]) | {"data.checksum": task.checksum, "revision": REVISION}
        self.settings |= flatten({"data": {key: data[key] for key in SPLIT}})
        blueprint = Blueprint(config["model"], graphs.num_features, task.num_outputs, task.elements)
        predictor = blueprint.build()
        solved = isinstance(predictor.network, ClosedForm)
        if not solved:
            self.settings |= flatten(without(asdict(trainer), [*INCIDENTAL, "patience"]), "trainer.")
        if not task.targets.is_floating_point() and (solved or predictor.baseline):
            raise NotApplicable(f"{config['model']['name']} is a regression, so it cannot classify {task.name}")
        if getattr(predictor.network, "readout", "") == "none":
            raise ValueError("model.readout=none predicts for nodes, but this task needs one value a graph")
        if predictor.baseline and not isinstance(predictor.network, Network):
            raise ValueError("model.count_baseline works with the built-in networks only")
        known = task.targets[self.split.known]
        self.training = Training(blueprint, graphs, known, self.split, trainer, resolution, task.unit)
        identity = [config["model"]["name"], resolution, task.unit, self.settings]
        self.folder = Path("checkpoints", file_name(config["model"]["name"], resolution, digest(identity)))

    def checkpoints(self, seeds: Sequence[int], output_dir: Path, reuse: Path | None = None) -> Iterator[Path]:
        """Each seed's checkpoint: from the output folder ``reuse`` if it is there, else from ``output_dir``."""
        found = {seed: reuse / self.folder / f"seed-{seed}.ckpt" for seed in seeds} if reuse else {}
        found = {seed: path for seed, path in found.items() if intact(path)}
        yield from found.values()
        yield from self.training.checkpoints([seed for seed in seeds if seed not in found], output_dir / self.folder)
