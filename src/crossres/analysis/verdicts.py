"""What checking a theorem can give: a bound, or the hypothesis that fails."""

from dataclasses import dataclass

# The filters' own accuracy, below which a bound cannot be told from its error.
TOLERANCE = 1e-6


class HypothesisError(ValueError):
    """The theorem does not cover this input."""


@dataclass(frozen=True)
class Bound:
    """An error that was measured, beside what a theorem allows.

    Attributes:
        theorem: Its number in Koke et al. 2024.
        observed: The measured error.
        bound: The largest error that the theorem allows; infinite where its constant overflows.
        estimated: Whether the figures rest on iterative norm estimates, and so guarantee nothing.
    """

    theorem: str
    observed: float
    bound: float
    estimated: bool = False

    @property
    def holds(self) -> bool:
        """Whether the error is within the bound, up to the filters' accuracy."""
        return bool(self.observed <= self.bound + TOLERANCE * max(1.0, self.bound))

    def __str__(self) -> str:
        relation, label = "<=" if self.holds else ">", " (estimate)" if self.estimated else ""
        return f"Theorem {self.theorem}: {self.observed:.4g} {relation} {self.bound:.4g}{label}"
