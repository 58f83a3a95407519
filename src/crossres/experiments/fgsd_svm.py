"""Cross-validation of a support vector machine on precomputed kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.svm import SVC
from sklearn.utils.parallel import Parallel, delayed

Split = tuple[np.ndarray, np.ndarray]


class Choice(NamedTuple):
    """A point of the grid: a key of the matrices, a relative RBF ``gamma`` if any, and the SVM's ``C``."""

    matrix: Any
    gamma: float | None
    cost: float


@dataclass(frozen=True)
class KernelSVM:
    """An SVM with a grid to choose from.

    Attributes:
        matrices: Between all graphs, for each setting of the features: kernels, or else squared distances.
        labels: Each graph's class.
        costs: Values of ``C``.
        gammas: If given, the matrices are squared distances ``d`` and the kernels are ``exp(-gamma d / m)``,
            where ``m`` is the median of ``d`` between distinct training graphs.
    """

    matrices: Mapping[Any, np.ndarray]
    labels: np.ndarray
    costs: Sequence[float]
    gammas: Sequence[float | None] = (None,)

    def kernel(self, matrix: Any, gamma: float | None, known: np.ndarray) -> np.ndarray:
        values = self.matrices[matrix]
        if gamma is None:
            return values
        sample = values[np.ix_(known, known)]
        return np.exp(values * (-gamma / (np.median(sample[sample > 0]) if sample.any() else 1)))

    def hits(self, kernel: np.ndarray, costs: Sequence[float], splits: Sequence[Split]) -> np.ndarray:
        """For each ``C``, the share of held-out graphs that are classified correctly, in percent."""
        correct = np.zeros(len(costs))
        for train, test in splits:
            seen, held_out = kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]
            for i, cost in enumerate(costs):
                svm = SVC(C=cost, kernel="precomputed").fit(seen, self.labels[train])
                correct[i] += np.sum(svm.predict(held_out) == self.labels[test])
        return 100 * correct / sum(len(test) for _, test in splits)

    def choose(self, known: np.ndarray, folds: int, repeats: int, seed: int) -> tuple[Choice, float]:
        """The best point of the grid and its accuracy, by cross-validation within the known graphs."""
        splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=seed)
        splits = [(known[train], known[test]) for train, test in splitter.split(known, self.labels[known])]

        def validate(matrix: Any, gamma: float | None) -> np.ndarray:
            return self.hits(self.kernel(matrix, gamma, known), self.costs, splits)

        kernels = product(self.matrices, self.gammas)  # libsvm releases the GIL
        scores = np.ravel(Parallel(-1, prefer="threads")(delayed(validate)(*point) for point in kernels))
        grid = list(product(self.matrices, self.gammas, self.costs))
        return Choice(*grid[scores.argmax()]), float(scores.max())

    def splits(self, folds: int, seed: int) -> list[Split]:
        """The same for every model, so that their accuracies pair up."""
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(self.labels, self.labels))

    def plain(self, choice: Choice, folds: int, seed: int) -> float:
        """The accuracy of one pass of cross-validation with given settings."""
        kernel = self.kernel(choice.matrix, choice.gamma, np.arange(len(self.labels)))
        return float(self.hits(kernel, [choice.cost], self.splits(folds, seed))[0])

    def nested(self, folds: int, inner_folds: int, seed: int) -> tuple[float, float]:
        """Test and validation accuracy when the settings are chosen anew within each training set."""
        tested, validated, sizes = [], [], []
        for train, test in self.splits(folds, seed):
            choice, accuracy = self.choose(train, inner_folds, 1, seed)
            kernel = self.kernel(choice.matrix, choice.gamma, train)
            tested.append(self.hits(kernel, [choice.cost], [(train, test)])[0])
            validated.append(accuracy)
            sizes.append(len(test))
        return float(np.average(tested, weights=sizes)), float(np.mean(validated))
