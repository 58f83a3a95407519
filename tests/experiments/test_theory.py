from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress

from crossres.analysis import diffusion_curve, diffusion_distance
from crossres.cli import main
from crossres.experiments.theory_cases import CASES, clique_pair, subgraph_pair
from crossres.reporting.theory import section


@cache
def measured(name):
    scales, values = zip(*CASES[name].measure(7), strict=True)
    return pd.DataFrame(values, index=scales, dtype=float)


@pytest.mark.parametrize(("name", "series"), [(name, series) for name in CASES for series in CASES[name].slopes])
def test_slopes_are_as_predicted(name, series):
    curve = measured(name)[series]
    fit = linregress(np.log(curve.index) if CASES[name].log_scale else curve.index, np.log(curve))
    assert fit.slope == pytest.approx(CASES[name].slopes[series], abs=0.1)


def test_edge_deletion_has_its_closed_form():
    t = np.array([0.01, 0.1, 1])
    np.testing.assert_allclose(diffusion_curve(clique_pair(9), t), np.exp(-7 * t) - np.exp(-9 * t))


def test_a_subgraph_without_a_way_back_is_similar_one_way_only():
    assert diffusion_distance(subgraph_pair(0)) < 1e-9
    assert diffusion_distance(subgraph_pair(0).reversed()) == pytest.approx(np.sqrt(0.5), abs=1e-4)


def test_estimates_on_the_torus_match_fourier_analysis():
    """Averaging mixes the wave ``k = 1`` with its alias only, which leaves a 2 x 2 problem."""
    for size, value in measured("torus")["resolvent"].items():
        fine = (2 * size / np.pi * np.sin(np.pi * np.array([1, 1 + size]) / (2 * size))) ** 2
        coarse = (size / np.pi * np.sin(np.pi / size)) ** 2
        mix = np.array([np.cos(np.pi / (2 * size)), np.sin(np.pi / (2 * size))])
        block = np.diag(1 / (1 + fine)) - np.outer(mix, mix) / (1 + coarse)
        assert value == pytest.approx(np.linalg.norm(block, 2), rel=0.01)


def test_the_command_stores_and_judges_a_case(tmp_path, capsys):
    command = ["run", "experiment=theory", "experiment.case=directed", "seed=0", "logger=none"]
    assert main([*command, f"output_dir={tmp_path}"]) == 0
    assert "Holds: Directed coarsening" in capsys.readouterr().out
    assert (tmp_path / "figures/theory.png").exists()
    results = pd.read_csv(tmp_path / "results.csv")
    assert not section(results.assign(value=results["value"] ** 2)).verdicts[0].holds
