import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC
from torch_geometric.utils import from_networkx

from crossres.cli import main
from crossres.experiments.fgsd_kernels import count_distances, fgsd_distances, grakel_kernels
from crossres.experiments.fgsd_svm import KernelSVM
from crossres.reporting.fgsd import section

QUICK = ["logger=none", "experiment.folds=3", "experiment.tuning_passes=1", "experiment.costs=[25]"]


def test_histogram_distances_equal_those_of_counted_path_lengths():
    trees = [nx.random_labeled_tree(4 + seed % 5, seed=seed) for seed in range(40)] + [nx.path_graph(15)]
    lengths = [nx.floyd_warshall_numpy(tree).astype(int).ravel() for tree in trees]
    matrices = fgsd_distances([from_networkx(tree) for tree in trees], "harmonic", 0.5, [1, 4], False, 100)
    for width in (0.5, 2):
        counts = [np.bincount((row // width).astype(int), minlength=30) for row in lengths]
        np.testing.assert_array_equal(matrices[width], cdist(counts, counts, "sqeuclidean"))


def test_the_control_sees_only_sizes():
    graphs = [from_networkx(graph) for graph in (nx.path_graph(4), nx.star_graph(3), nx.cycle_graph(5))]
    assert count_distances(graphs)["linear"][0].tolist() == [0, 0, 1 + 4]


def test_grakel_gets_degrees_as_labels():
    pytest.importorskip("grakel")
    graphs = [from_networkx(nx.path_graph(size)) for size in (3, 4)]
    (kernel,) = grakel_kernels(graphs, "VertexHistogram", [{}]).values()
    assert kernel[0, 1] == pytest.approx((2 * 2 + 1 * 2) / np.sqrt(5 * 8))


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    labels = np.arange(48) % 2
    return rng.normal(size=(48, 3)) + labels[:, None], labels


def test_both_protocols_equal_scikit_learn(points):
    x, y = points
    costs, outer, inner = [0.001, 0.1, 10], *(StratifiedKFold(k, shuffle=True, random_state=7) for k in (4, 3))
    svm = KernelSVM({"linear": x @ x.T}, y, costs)
    search = GridSearchCV(SVC(kernel="linear"), {"C": costs}, cv=inner)
    assert svm.nested(4, 3, 7)[0] == pytest.approx(100 * np.mean(cross_val_predict(search, x, y, cv=outer) == y))
    choice, accuracy = svm.choose(np.arange(48), 3, 1, 7)
    assert accuracy == pytest.approx(100 * search.fit(x, y).best_score_)
    predicted = cross_val_predict(SVC(kernel="linear", C=choice.cost), x, y, cv=outer)
    assert svm.plain(choice, 4, 7) == pytest.approx(100 * np.mean(predicted == y))


def test_the_choice_ignores_held_out_graphs(points):
    x, y = points
    other_x, other_y = np.r_[x[:30], 100 * x[30:]], np.r_[y[:30], 1 - y[30:]]
    first, second = (
        KernelSVM({"d": cdist(x, x, "sqeuclidean")}, y, [1, 25], [0.1, 10]).choose(np.arange(30), 3, 1, 0)
        for x, y in ((x, y), (other_x, other_y))
    )
    assert first == second


@pytest.fixture
def folder(tmp_path):
    """Paths and stars of equal sizes, which counts cannot tell apart."""
    graphs = [graph for size in range(8, 17) for graph in (nx.path_graph(size), nx.star_graph(size - 1))]
    folder = tmp_path / "shapes"
    folder.mkdir()
    np.savetxt(folder / "S_A.txt", np.array(nx.disjoint_union_all(graphs).edges) + 1, "%d", ", ")
    np.savetxt(folder / "S_graph_indicator.txt", np.repeat(np.arange(18), list(map(len, graphs))) + 1, "%d")
    np.savetxt(folder / "S_graph_labels.txt", [1, -1] * 9, "%d")
    return folder


def test_a_folder_runs_from_the_command_line(folder, tmp_path):
    grid = ["model=svm/harmonic,svm/counts", "model.gammas=[0.5]", "seed=[0,3]", f"output_dir={tmp_path / 'out'}"]
    assert main(["run", "experiment=fgsd", "data=tu", f"data.path={folder}", *grid, *QUICK]) == 0
    results = pd.read_csv(tmp_path / "out/results.csv").query("metric == 'accuracy'")
    assert set(results["dataset"]) == {"shapes"}
    assert set(zip(results["protocol"], results["seed"], strict=True)) == {("plain", 0), ("plain", 3), ("nested", 0)}
    accuracy = results.groupby("model")["value"]
    assert accuracy.min()["fgsd_harmonic"] > 90
    assert accuracy.max()["size_counts"] <= 60


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=gcn"], "choose model=svm/NAME"),
        (["model=svm/counts", "experiment.folds=10"], "classes of [9, 9]"),
        (["model=svm/harmonic", "model.merge=[0.5]"], "positive whole numbers"),
        (["model=svm/counts", "data.path=null"], "data.name=NAME or data.path=FOLDER"),
    ],
)
def test_bad_settings_are_named(folder, tmp_path, capsys, overrides, message):
    path = [] if "data.path=null" in overrides else [f"data.path={folder}"]
    assert main(["run", "experiment=fgsd", "data=tu", f"output_dir={tmp_path}", *path, *overrides]) == 1
    assert message in capsys.readouterr().err


def test_the_report_pairs_shuffles_and_judges_default_models_only():
    rows = [
        ("fgsd_harmonic", "", 0, 88.0),
        ("fgsd_harmonic", "", 1, 90.0),
        ("fgsd_harmonic", "normalized=true", 1, 92.0),
        ("size_counts", "", 1, 87.0),
        ("size_counts", "", 0, 85.0),
        ("size_counts", "", 2, 50.0),
    ]
    frame = pd.DataFrame(rows, columns=["model", "variant", "seed", "value"])
    report = section(frame.assign(dataset="MUTAG", protocol="plain", metric="accuracy", unit="%", standing=""))
    cells = report.tables[0].cells
    assert cells["Minus counts"].tolist() == ["+3.00 ± 0.00", "+5.00", ""]
    assert cells["Published"].tolist() == ["92.12", "", ""]
    assert [(verdict.holds, verdict.evidence) for verdict in report.verdicts] == [(False, "89.00 against 92.12")]
