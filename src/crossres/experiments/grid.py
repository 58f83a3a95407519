"""Composes and checks every job of a command before any of them runs."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from hydra import initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from crossres.experiments.job import Config, Plan, flatten

ALWAYS_READ = ("seed", "output_dir", "logger.", "trainer.accelerator", "experiment.name")
OPEN_GROUPS = ("data.", "model.", "trainer.")  # these may take keys that their files lack; the experiment checks them
ABSENT = object()


def plain(config: DictConfig, complete: bool = True) -> Config:
    """A composed config as resolved dictionaries, without Hydra's own part."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(own, resolve=complete, throw_on_missing=complete)
    return values


def _covers(reads: Iterable[str], key: str) -> bool:
    """Whether a key is one of ``reads``, lies below one, or is a group that holds one."""
    return any(f"{key}.".startswith(read.rstrip(".") + ".") or read.startswith(f"{key}.") for read in reads)


def decisive(overrides: Iterable[str], plan: Plan) -> list[str]:
    """Those of a job's overrides that it takes to repeat it, seeds aside."""
    reads = (*plan.reads, "experiment.name")

    def matters(override: str) -> bool:
        if "." not in (key := _key(override)):
            return key not in ("seed", "output_dir", "logger")
        return override.startswith("~") or _covers(reads, key)

    return list(filter(matters, overrides))


class Grid:
    """The configs that Hydra will launch for some overrides.

    Attributes:
        sampled: Whether the sweeper draws its own points. ``points`` then holds each value, and each interval's ends.
    """

    def __init__(self, overrides: Sequence[str], multirun: bool = False, config_dir: str | None = None) -> None:
        if config_dir and not Path(config_dir).is_dir():
            raise ValueError(f"there is no config folder {config_dir}")
        running = GlobalHydra.instance().is_initialized()
        with nullcontext() if running else initialize_config_module("crossres.configs", "crossres", "1.3"):
            self.loader = GlobalHydra.instance().config_loader()
        folder = QuotedString(f"file://{config_dir}", Quote.single).with_quotes()
        self._search = [f"hydra.searchpath=[{folder}]"] if config_dir else []
        self._compose, self._options = cache(self._compose_uncached), cache(self._options_uncached)
        root = self._compose(tuple(overrides), RunMode.MULTIRUN)
        self.points, self.sampled = [list(overrides)], False
        if multirun or root.hydra.mode == RunMode.MULTIRUN:
            sweep = [f"{key}={value}" for key, value in (root.hydra.sweeper.get("params") or {}).items()]
            parsed = OverridesParser.create(self.loader).parse_overrides([*sweep, *overrides])
            self.sampled = root.hydra.runtime.choices["hydra/sweeper"] != "basic"
            axes = list({one.get_key_element(): _alternatives(one, self.sampled) for one in parsed}.values())
            points = _one_at_a_time(axes) if self.sampled else product(*axes)
            self.points = [list(point) for point in points]

    def config(self, point: Sequence[str]) -> Config:
        try:
            return plain(self._compose(tuple(point), RunMode.RUN))
        except MissingMandatoryValue as error:
            raise ValueError(f"this command needs {error.full_key}=...") from error
        except OmegaConfBaseException as error:
            raise ValueError(str(error).splitlines()[0]) from error

    def check_keys(self, point: Sequence[str]) -> None:
        """Refuse keys that ``+`` made up, or that ``~`` took away."""
        own, usual = self._with_and_without_values(point)
        for key in sorted(own.keys() ^ usual.keys()):
            group = key[: key.rfind(".") + 1]
            if key.startswith(OPEN_GROUPS) or _covers(usual if key in own else own, key):
                continue
            if key in usual:
                raise ValueError(f"the setting {key} cannot be removed")
            known = dict.fromkeys(k.removeprefix(group).partition(".")[0] for k in usual if k.startswith(group))
            raise ValueError(f"there is no setting {key}" + (f"; choose from {', '.join(known)}" if known else ""))

    def check_effect(self, planned: Sequence[tuple[Sequence[str], Plan]]) -> None:
        """Refuse a changed setting, or a chosen group, that none of the jobs reads."""
        reads = {*ALWAYS_READ, *(read for _, plan in planned for read in plan.reads)}
        for point, plan in planned:
            own, usual = self._with_and_without_values(point)
            keys = [key for key in own | usual if own.get(key, ABSENT) != usual.get(key, ABSENT)]
            keys += [key for key in map(_key, point) if self._options(key) and _covers(own, key)]
            if unread := [key for key in keys if not _covers(reads, key)]:
                models = ", ".join(dict.fromkeys(plan.job.model for _, plan in planned))
                where = f"{plan.job.experiment} with {models} on {plan.job.dataset}"
                raise ValueError(f"{unread[0]} has no effect on {where}; leave it out")

    def with_changes(self, plan: Plan, point: Sequence[str]) -> Plan:
        """The plan, whose job knows which settings differ from its model's and its experiment's defaults."""
        job, chosen = plan.job, self._compose(tuple(point), RunMode.RUN).hydra.runtime.choices
        choices = {group: chosen[group] for group in ("experiment", "data", "model")}
        for group, name in (("experiment", job.experiment), ("model", job.model)):
            if name in self._options(group):  # a config that extends another is a variant of it
                choices[group] = name
        default, own = self._flat(f"{group}={choice}" for group, choice in choices.items()), flatten(self.config(point))
        unset = [key for key, value in own.items() if (value is None or value is False) and _covers(plan.reads, key)]
        changed = [key for key in dict.fromkeys([*job.settings, *unset]) if key in own and own[key] != default.get(key)]
        return replace(plan, job=replace(job, changed=changed))

    def _flat(self, overrides: Iterable[str]) -> Config:
        return flatten(plain(self._compose(tuple(overrides), RunMode.RUN), complete=False))

    def _with_and_without_values(self, point: Sequence[str]) -> tuple[Config, Config]:
        """The flat config, and what it would be with only the groups chosen."""
        harmless = ("seed=", "output_dir=", "hydra.")  # keeping these spares most commands a second composition
        groups = [override for override in point if override.startswith(harmless) or self._options(_key(override))]
        return self._flat(point), self._flat(groups)

    def _options_uncached(self, group: str) -> list[str]:
        return self.loader.get_group_options(group, config_name="config", overrides=self._search)

    def _compose_uncached(self, overrides: tuple[str, ...], mode: RunMode) -> DictConfig:
        try:
            return self.loader.load_configuration("config", [*self._search, *overrides], mode)
        except (HydraException, OmegaConfBaseException) as error:
            raise ValueError(self._explain(error, overrides, mode)) from error

    def _explain(self, error: Exception, overrides: tuple[str, ...], mode: RunMode) -> str:
        """Hydra's message in one line, with the valid choices."""
        message = str(error).strip().splitlines()[0]
        if isinstance(error, MissingConfigException) and error.missing_cfg_file == "hydra/sweeper/optuna":
            return "hydra/sweeper=optuna needs the extra `optuna`: pip install 'hydra-optuna-sweeper>=1.3,<1.4'"
        if isinstance(error, MissingConfigException) and error.options:
            return f"there is no {error.missing_cfg_file}; choose from {', '.join(error.options)}"
        if message.startswith("You must specify 'experiment'"):
            return f"give experiment=NAME; choose from {', '.join(self._options('experiment'))}"
        if isinstance(error, ConfigCompositionException) and (key := getattr(error.__cause__, "full_key", None)):
            others = tuple(override for override in overrides if not override.startswith(key))
            if others != overrides:
                config = self._compose(others, mode)
                parent = OmegaConf.select(config, key.rpartition(".")[0]) if "." in key else config
                if isinstance(parent, DictConfig):
                    where = f" for {parent.name}" if "name" in parent and parent.name else ""
                    return f"there is no setting {key}{where}; choose from {', '.join(map(str, parent))}"
        return message


def _key(override: str) -> str:
    return override.partition("=")[0].partition("@")[0].lstrip("+~")


def _one_at_a_time(axes: list[list[str]]) -> Iterable[tuple[str, ...]]:
    first = [values[0] for values in axes]
    return dict.fromkeys((*first[:i], value, *first[i + 1 :]) for i, values in enumerate(axes) for value in values)


def _alternatives(override: Override, sampled: bool) -> list[str]:
    """One override for each value of a sweep, or for each end of an interval."""
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if isinstance(interval := override.value(), IntervalSweep):
        if not sampled:
            raise ValueError(f"{override.input_line} needs a sweeper that samples, such as hydra/sweeper=optuna")
        return [f"{override.get_key_element()}={end}" for end in (interval.start, interval.end)]
    return [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]
