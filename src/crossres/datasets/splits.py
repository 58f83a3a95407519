"""Dealing items out to training, validation and test."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class Split:
    """One test set for all seeds. Each seed draws ``val_size`` of the ``known`` items to validate on.

    Attributes:
        fixed: Whether all seeds take the first ``val_size`` instead.
    """

    known: np.ndarray
    test: np.ndarray
    val_size: int
    fixed: bool = False

    @classmethod
    def draw(
        cls, count: int, test_size: float, val_size: float, split_seed: int, groups: np.ndarray | None = None
    ) -> Self:
        """Sizes below 1 are shares: of all items for the test set, of the rest for validation."""
        order = np.random.default_rng(split_seed).permutation(count)
        test, known = _deal(order, _resolve("data.test_size", test_size, count), groups)
        return cls.around(known, test, val_size, groups)

    @classmethod
    def folds(
        cls,
        count: int,
        folds: int,
        val_size: float,
        split_seed: int,
        groups: np.ndarray | None = None,
        classes: np.ndarray | None = None,
    ) -> list[Self]:
        """Cross-validation: each item is tested once, and each fold has its share of each of the ``classes``."""
        from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

        labels = np.arange(count) if groups is None else groups
        if folds > (distinct := len(np.unique(labels))):
            raise ValueError(f"data.folds is {folds}, but the data has only {distinct} distinct items")
        dealer = (GroupKFold if classes is None else StratifiedGroupKFold)(folds, shuffle=True, random_state=split_seed)
        with warnings.catch_warnings(action="ignore"):  # about classes too rare to be in every fold
            parts = list(dealer.split(labels, classes, labels))
        rng = np.random.default_rng(split_seed)
        return [cls.around(rng.permutation(known), test, val_size, groups) for known, test in parts if len(test)]

    @classmethod
    def around(cls, known: np.ndarray, test: np.ndarray, val_size: float, groups: np.ndarray | None = None) -> Self:
        """With groups all seeds share one validation set, so that they all train on equally many items."""
        val, train = _deal(known, _resolve("data.val_size", val_size, len(known)), groups)
        if not len(train):
            items = np.concatenate([known, test])
            if groups is not None:
                raise ValueError(
                    f"the {len(items)} items form {len(np.unique(groups[items]))} groups, of copies or by data.group: "
                    "too few to test, validate and train on different ones"
                )
            raise ValueError(f"{len(items)} graphs are too few for these sizes of the test and validation sets")
        return cls(np.concatenate([val, train]), test, len(val), groups is not None)

    def limited(self, train_size: float) -> Self:
        """With fewer items to train on."""
        count = _resolve("data.train_size", train_size, available := len(self.known) - self.val_size)
        if count > available:
            raise ValueError(f"data.train_size is {count}, but only {available} items are left to train on")
        return replace(self, known=self.known[: self.val_size + count])

    def train_val(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        order = self.known if self.fixed else np.random.default_rng([seed, 1]).permutation(self.known)
        return order[self.val_size :], order[: self.val_size]

    def tuning(self, seed: int) -> np.ndarray:
        """The items whose score is reported for choosing settings."""
        return self.train_val(seed)[1]


def joined(*labelings: np.ndarray) -> np.ndarray | None:
    """Labels that agree wherever any of the labelings does, or ``None`` if that is nowhere."""
    count = len(labelings[0])
    firsts = [first[label] for _, first, label in (np.unique(each, True, True) for each in labelings)]
    links = np.tile(np.arange(count), len(firsts)), np.concatenate(firsts)
    distinct, labels = connected_components(coo_array((np.ones(len(links[0])), links), (count, count)), directed=False)
    return labels if distinct < count else None


def _deal(order: np.ndarray, count: int, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """About ``count`` items and the rest. Whole groups are taken as long as they fit, and at least one."""
    if groups is None or not len(order):
        return order[:count], order[count:]
    _, first, label, sizes = np.unique(groups[order], return_index=True, return_inverse=True, return_counts=True)
    taken, room = np.zeros(len(sizes), bool), max(count, sizes.min())
    for group in first.argsort():
        if sizes[group] <= room:
            taken[group], room = True, room - sizes[group]
    return order[taken[label]], order[~taken[label]]


def _resolve(name: str, size: float, count: int) -> int:
    if isinstance(size, bool) or not isinstance(size, int | float) or not size > 0:
        raise ValueError(f"{name} must be a positive count or share, not {size!r}")
    return int(size) if size >= 1 else max(1, round(size * count))
