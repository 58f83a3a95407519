"""Which levels a job has, trains on and is tested on."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from crossres.datasets import coarse_levels
from crossres.datasets.citation import clique_level
from crossres.datasets.ladder import Ladder, Level
from crossres.datasets.molecules import Molecules
from crossres.experiments.job import Config, NotApplicable, flatten, without
from crossres.experiments.ladders import load_ladder
from crossres.nn.checks import check_choice, check_count, check_number

DEFAULT_KEEP = (0.5, 0.2)  # for data that has one level
CLIQUES_REVISION = 2
_GENERATED: WeakValueDictionary[tuple, Level] = WeakValueDictionary()  # shared by the jobs of a sweep


@dataclass(frozen=True)
class Arrangement:
    """
    Attributes:
        stages: The levels of each stage of training, with its share of the epochs.
        shown: For each level that is reported, the one that the model is shown.
        axes: What the job fixes; ``column`` is where a result's row names its level, and ``values`` what it says.
        training, testing: The settings that determine the weights; and those that determine only the scores.
        validates_all: Whether validation scores stand at every reported level, and not where training ended.
    """

    ladder: Ladder
    model: Config
    stages: list[tuple[tuple[str, ...], float]]
    shown: dict[str, str]
    axes: Config
    training: Config
    testing: Config
    reads: list[str]
    column: str = "infer"
    values: Config = field(default_factory=dict)
    validates_all: bool = False

    @property
    def label(self) -> str:
        return ">".join("+".join(levels) for levels, _ in self.stages)


def arrange(config: Config) -> Arrangement:
    ladder = load_ladder(config["data"])
    return (_cliques if "k" in config["experiment"] else _resolutions)(config, ladder)


def _resolutions(config: Config, ladder: Ladder) -> Arrangement:
    protocol, coarsening = config["protocol"], config["coarsening"]
    train, infer = _names("protocol.train", protocol["train"]), _names("protocol.infer", protocol["infer"], True)
    kept = _names("coarsening.keep", coarsening["keep"], True)
    for name in kept:
        if not _is_share(name):
            raise ValueError(f"coarsening.keep holds shares of the nodes, between 0 and 1, not {name}")
    if coarsening["keep"] is None and "high" in ladder.levels and len(ladder.levels) == 1:
        kept = [] if infer or any(map(_is_share, train)) else list(map(str, DEFAULT_KEEP))
    shares = sorted({*filter(_is_share, kept + train + infer)} - set(ladder.levels), key=float, reverse=True)
    levels = ladder.levels | {name: _generated(ladder, float(name), coarsening) for name in shares}
    low = levels["low"].graphs if "low" in levels else None
    if "merged" in infer and isinstance(low, Molecules):
        levels["merged"] = replace(levels["low"], graphs=low.merge_closest_pair())
    if "high" in train and "high" not in levels:
        raise NotApplicable(f"{ladder.name} has merged hydrogens, so it cannot train at high resolution")
    for key, names in (("protocol.train", train), ("protocol.infer", infer)):
        if unknown := [name for name in names if name not in (*levels, "high", "low", "merged")]:
            raise ValueError(f"{key} holds {unknown[0]}; choose from {', '.join(levels)}, or a share between 0 and 1")
    if absent := [name for name in train if name not in levels]:
        raise NotApplicable(f"{ladder.name} has no level {absent[0]}; train on {', '.join(levels)} or a share of nodes")
    tested = [name for name in infer or levels if name in levels]
    if not tested:
        raise NotApplicable(f"{ladder.name} has none of the levels {', '.join(infer)}")
    coarsen_first = bool(protocol.get("coarsen_first"))
    shown = {name: train[-1] if coarsen_first and name in ladder.levels else name for name in tested}
    generating = flatten(without(coarsening, ["keep"]), "coarsening.") if shares else {}
    reads = [
        "protocol.train",
        "protocol.infer",
        "protocol.stages",
        "protocol.coarsen_first",
        *(["coarsening.keep"] if shares or coarsening["keep"] is not None else []),
        "experiment.test",
        *generating,
    ]
    generating |= {"coarsening.revision": coarse_levels.REVISION} if shares else {}
    testing = {} if config["experiment"].get("test", True) else {"experiment.test": False}
    training = flatten({"protocol.stages": protocol["stages"]}) if protocol.get("stages") else {}
    arranged = Arrangement(
        replace(ladder, levels=levels),
        config["model"],
        _stages(train, protocol.get("stages")),
        shown,
        {},
        training | (generating if set(train) & set(shares) else {}),
        generating | {"infer": tested, "protocol.coarsen_first": coarsen_first or None} | testing,
        reads,
        validates_all=bool(testing),
    )
    return replace(arranged, axes={"train": arranged.label})


def _names(key: str, given: Any, optional: bool = False) -> list[str]:
    """One level or a list of them, with shares in their shortest spelling."""
    names = [] if given is None else [str(name) for name in (given if isinstance(given, list) else [given])]
    names = [f"{float(name):g}" if _is_share(name) else name for name in names]
    if not (names or optional) or len(set(names)) < len(names):
        raise ValueError(f"{key} must be a level, or a list of different ones, not {given!r}")
    return names


def _is_share(name: str) -> bool:
    try:
        return 0 < float(name) < 1
    except ValueError:
        return False


def _generated(ladder: Ladder, keep: float, coarsening: Config) -> Level:
    check_choice("coarsening.rule", coarsening["rule"], ["flux", "sum", "beads"])
    check_count("coarsening.seed", seed := coarsening.get("seed", 0), least=0)
    beads, jitter = coarsening["rule"] == "beads", coarsening.get("jitter", 0)
    key = ladder.checksum, keep, coarsening["rule"], jitter if beads else seed
    if (level := _GENERATED.get(key)) is None:
        level = _beads(ladder, keep, jitter) if beads else coarse_levels.generated_level(ladder, *key[1:])
        _GENERATED[key] = level
    return level


def _beads(ladder: Ladder, keep: float, jitter: float) -> Level:
    check_number("coarsening.jitter", jitter, high=10)
    low = ladder.levels.get("low")
    if not (low and isinstance(low.graphs, Molecules)):
        raise ValueError(f"coarsening=beads merges atoms, and {ladder.name} holds no molecules")
    redraw = partial(low.graphs.beads, keep, jitter) if jitter else None
    return replace(low, graphs=low.graphs.beads(keep), redraw=redraw)


def _stages(train: list[str], shares: Any) -> list[tuple[tuple[str, ...], float]]:
    if shares is None:
        return [(tuple(train), 1)]
    if not isinstance(shares, list) or len(shares) != len(train):
        raise ValueError(f"protocol.stages needs a share of the epochs for each of {', '.join(train)}, not {shares!r}")
    for share in shares:
        check_number("each of protocol.stages", share, low=1e-6)
    return [((name,), share) for name, share in zip(train, shares, strict=True)]


def _cliques(config: Config, ladder: Ladder) -> Arrangement:
    """A level for each clique size. A model's setting that maps sizes to values takes that of the nearest size."""
    experiment = config["experiment"]
    if config["data"]["kind"] != "citation":
        raise ValueError("cliques needs a citation graph; choose data from cora, citeseer, cora_2708")
    trained, transfer = experiment["k"], experiment["transfer_to"]
    if not isinstance(transfer, list | None):
        raise ValueError(f"experiment.transfer_to must be a list of clique sizes, not {transfer!r}")
    for k in (sizes := [trained, *(transfer or [])]):
        check_count("experiment.k", k)
    model = dict(config["model"])
    for name, value in model.items():
        if value and isinstance(value, dict) and all(isinstance(key, int) for key in value):
            model[name] = value[min(value, key=lambda key: abs(key - trained))]
    return Arrangement(
        replace(ladder, levels={f"k{k}": clique_level(ladder.original, k, bool(transfer)) for k in sizes}),
        model,
        [((f"k{trained}",), 1)],
        {f"k{k}": f"k{k}" for k in transfer or [trained]},
        {} if transfer else {"k": trained},  # with transfer, the rows hold the k that was tested
        {"revision": CLIQUES_REVISION} | ({"experiment.k": trained} if transfer else {}),
        {"experiment.test": experiment["test"], "experiment.transfer_to": transfer},
        ["experiment.k", "experiment.test", "experiment.transfer_to"],
        "k",
        {f"k{k}": k for k in sizes},
        validates_all=bool(transfer),
    )
