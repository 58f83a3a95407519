"""Composes and checks every job of a command before any of them runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from crossres.experiments.job import Config, flatten
from crossres.store import Job


def plain(config: DictConfig, complete: bool = True) -> Config:
    """A composed config as resolved dictionaries, without Hydra's own part."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(own, resolve=complete, throw_on_missing=complete)
    return values


class Grid:
    """The configs that Hydra will launch for some overrides."""

    def __init__(self, overrides: Sequence[str], multirun: bool = False, config_dir: str | None = None) -> None:
        search_path = create_config_search_path("pkg://crossres.configs")
        if config_dir:
            if not Path(config_dir).is_dir():
                raise ValueError(f"there is no config folder {config_dir}")
            search_path.prepend("command-line", f"file://{config_dir}", SearchPathQuery(provider="schema"))
        self.loader = Hydra.create_main_hydra2("crossres", search_path).config_loader
        GlobalHydra.instance().clear()
        self._compose = cache(self._compose_uncached)
        root = self._compose(tuple(overrides), RunMode.MULTIRUN)
        self.points = [list(overrides)]
        if multirun or root.hydra.mode == RunMode.MULTIRUN:
            sweep = [f"{key}={value}" for key, value in (root.hydra.sweeper.get("params") or {}).items()]
            parsed = OverridesParser.create(self.loader).parse_overrides([*sweep, *overrides])
            self.points = BasicSweeper.split_arguments(parsed, None)[0]

    def config(self, point: Sequence[str]) -> Config:
        try:
            return plain(self._compose(tuple(point), RunMode.RUN))
        except MissingMandatoryValue as error:
            raise ValueError(f"this command needs {error.full_key}=...") from error
        except OmegaConfBaseException as error:
            raise ValueError(str(error).splitlines()[0]) from error

    def with_changes(self, job: Job, point: Sequence[str]) -> Job:
        """The job, knowing which of its settings differ from its model's and its experiment's defaults."""
        chosen = self._compose(tuple(point), RunMode.RUN).hydra.runtime.choices
        choices = {group: chosen[group] for group in ("experiment", "data", "model")}
        for group, name in (("experiment", job.experiment), ("model", job.model)):
            if name in self.loader.get_group_options(group):  # a config that extends another is a variant of it
                choices[group] = name
        defaults = self._compose(tuple(f"{group}={choice}" for group, choice in choices.items()), RunMode.RUN)
        default = flatten(plain(defaults, complete=False))
        own = flatten(self.config(point))
        return replace(job, changed=[key for key in job.settings if key in own and own[key] != default.get(key)])

    def _compose_uncached(self, overrides: tuple[str, ...], mode: RunMode) -> DictConfig:
        try:
            return self.loader.load_configuration("config", list(overrides), mode)
        except (HydraException, OmegaConfBaseException) as error:
            raise ValueError(self._explain(error, overrides, mode)) from error

    def _explain(self, error: Exception, overrides: tuple[str, ...], mode: RunMode) -> str:
        """Hydra's message in one line, with the valid choices."""
        message = str(error).strip().splitlines()[0]
        if isinstance(error, MissingConfigException) and error.options:
            return f"there is no {error.missing_cfg_file}; choose from {', '.join(error.options)}"
        if message.startswith("You must specify 'experiment'"):
            return f"give experiment=NAME; choose from {', '.join(self.loader.get_group_options('experiment'))}"
        if isinstance(error, ConfigCompositionException) and (key := getattr(error.__cause__, "full_key", None)):
            others = tuple(override for override in overrides if not override.startswith(key))
            if others != overrides:
                config = self._compose(others, mode)
                parent = OmegaConf.select(config, key.rpartition(".")[0]) if "." in key else config
                if isinstance(parent, DictConfig):
                    where = f" for {parent.name}" if "name" in parent and parent.name else ""
                    return f"there is no setting {key}{where}; choose from {', '.join(map(str, parent))}"
        return message
