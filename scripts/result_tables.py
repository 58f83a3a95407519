"""The tables and figures that the pages take from the experiments' committed results. See update_docs.py."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

import pandas as pd

from crossres.reporting import fgsd
from crossres.reporting.published import CELLS, KOKE_2024
from crossres.reporting.section import Table, mean_and_spread
from crossres.reporting.style import label, with_looks

RESULTS = Path(__file__).parents[1] / "docs/results"
SCORED = ["dataset", "model", "variant", "train", "infer", "seed"]
BASELINES = "model=" + ",".join(model for model in KOKE_2024 if not model.startswith("ltf"))
Line = dict[str, object]


def read(name: str, *conditions: str) -> pd.DataFrame:
    """The rows of a result that meet conditions such as ``model=gcn,gat``, ``variant=`` and ``model!=fgsd``."""
    text = dict.fromkeys(["variant", "train", "infer"], str)
    rows = pd.read_csv(RESULTS / f"{name}.csv", dtype=text, keep_default_na=False, na_values={"value": ""})
    if (facts := RESULTS / f"{name}_facts.csv").exists():
        rows = rows.merge(pd.read_csv(facts, dtype=text).fillna({"variant": ""}), "left", SCORED, validate="m:1")
    for condition in conditions:
        column, _, values = condition.partition("=")
        rows = rows[rows[column.removesuffix("!")].astype(str).isin(values.split(",")) != column.endswith("!")]
    if rows.empty:
        raise ValueError(f"{name}.csv has no rows with {' '.join(conditions)}")
    return rows


def scores(name: str, *conditions: str) -> pd.Series:
    """One score for each seed."""
    rows = read(name, *conditions)
    if rows["seed"].duplicated().any():
        raise ValueError(f"{name}.csv has several rows for one seed with {' '.join(conditions)}")
    return rows["value"]


@cache
def _report(experiment: str, name: str, *conditions: str) -> list[Table]:
    rows = read(name, *conditions).assign(family="", standing="", chosen="")
    return import_module(f"crossres.reporting.{experiment}").section(with_looks(rows)).tables


def reported(name: str, table: str, *conditions: str) -> list[Line]:
    """The first table of the result's report whose name begins with ``table``, such as ``cliques-cora``."""
    tables = _report(table.partition("-")[0], name, *conditions)
    return next(each for each in tables if each.name.startswith(table)).cells.to_dict("records")


def headline() -> Iterator[Line]:
    names = {"gcn": "GCN", "atom_counts": "Least squares on atom counts, no graph"}
    names |= {"ltf_res": "LTF-Res", "ltf_exp": "LTF-Exp"}
    names |= {"ltf_sharp": "**LTF-Sharp**", "ltf_sharp_large": "**LTF-Sharp, large** ({} seeds)"}
    for model, name in names.items():
        same, other = (
            scores("table1", f"model={model}", "variant=", "train=high", f"infer={level}", "metric=mae")
            for level in ("high", "low")
        )
        cell = "**{:.2f}**" if name.startswith("**") else "{:.1f}"
        published = KOKE_2024.get(model)
        yield {
            "QM7, test MAE in kcal/mol": name.format(len(same)),
            "Same resolution": cell.format(same.mean(skipna=False)),
            "Other resolution": cell.format(other.mean(skipna=False)),
            "Paper": f"{published[1][0]:.1f}, {published[0][0]:.1f}" if published else "",
        }


def table1_tuning() -> Iterator[Line]:
    """Each model's best setting, by its mean validation error at the two training resolutions."""
    for model, rows in read("table1_tuning").query("train == infer").groupby("model", sort=False):
        settings = [
            rows["variant"].str.extract(f"trainer.{key}=(\\S+)")[0].fillna(usual)
            for key, usual in (("lr", "0.01"), ("max_epochs", "40"))
        ]
        errors = rows.groupby([*settings, "train"])["value"].mean().unstack()
        best = errors.mean(axis=1).idxmin()
        yield {"Model": label(str(model)), "Rate": best[0], "Epochs": best[1]} | {
            level.title(): f"{errors[level]['0.01', '40']:#.3g} → {errors[level][best]:#.3g}"
            for level in ("high", "low")
        }


def lanczos() -> Iterator[Line]:
    for name, variant in [
        ("Four times the epochs", "trainer.max_epochs=256"),
        ("Muon in place of AdamW", "trainer.max_epochs=64 trainer.optimizer=muon"),
        ("A sum as read-out, in place of the mean", "readout=sum trainer.max_epochs=64"),
    ]:
        yield {"Change": name, "Validation MAE": mean("lanczos", f"variant={variant}")}


def ablation() -> Iterator[Line]:
    names = {
        "": "LTF-Sharp",
        "operator=coulomb shells=[]": "Coulomb Laplacian in place of all operators",
        "shells=[]": "No shell operators",
        "times=[0.5]": "One time, 0.5, on the bond operator",
        "readout=mean": "Mean read-out",
        "count_baseline=false": "No fit on atom counts",
    }
    for variant, name in names.items():
        own = "model=ltf_sharp", f"variant={variant}", "metric=mae"
        yield {"Model": name} | {
            level.title(): mean_and_spread(scores("ablation", *own, f"infer={level}")) for level in ("low", "high")
        }


def rival() -> Iterator[Line]:
    for name, protocol, *own in [
        ("High resolution", "low", "variant=", "infer=high"),
        ("High resolution, coarsened first", "coarsen_first", "variant=coarsen_first=true", "infer=high"),
        ("The closest two heavy atoms merged", "merge_heavy", "variant=", "infer=merged"),
    ]:
        yield {"Trained low, tested on": name, "Protocol": f"`{protocol}`"} | {
            label(model): f"{scores('ablation', f'model={model}', 'metric=mae', *own).mean(skipna=False):.2f}"
            for model in ("ltf_sharp", "ltf_res", "gcn")
        }


def surfaces() -> Iterator[Line]:
    for name, *own in [
        ("**LTF-Surface, in stages**", "model=ltf_surface", "train!=0.05"),
        ("**LTF-Surface**", "model=ltf_surface", "variant="),
        ("LTF-Surface, small", "model=ltf_surface_small"),
        ("LTF-Surface, sum rule", "model=ltf_surface", "variant=coarsening.rule=sum"),
        ("GraphSAGE", "model=sage_surface"),
        ("GCN", "model=gcn_surface"),
    ]:
        rows = read("rna", *own)
        values = rows.groupby(["metric", "infer"])["value"]
        line: Line = {
            "Model": name,
            "Trained on": rows["train"].iloc[0].replace(">", ", "),
            "Seeds": seeds("rna", *own),
        }
        line["Original"] = mean_and_spread(values.get_group(("accuracy", "high")))
        line["Original, unseen entries"] = mean_and_spread(values.get_group(("accuracy_unseen", "high")))
        means = values.mean()["accuracy"].map("{:.2f}".format)
        yield line | {level: means.get(level, "not run") for level in ("0.2", "0.05", "0.02")}


def qm9() -> Iterator[Line]:
    ours, few = (
        ("model=ltf_sharp_moments", "dataset=qm9"),
        "variant=data.val_size=500 data.train_size={} trainer.max_epochs=60 trainer.batch_size=64",
    )
    for name, molecules, *own in [
        ("**LTF-Sharp with moments**", 110_000, *ours, "variant="),
        ("The same", 10_000, *ours, few.format(10_000)),
        ("The same", 1000, *ours, few.format(1000)),
        ("The same, for 16 epochs", 110_000, *ours, "variant=trainer.max_epochs=16"),
        ("SchNet, for 2 epochs", 110_000, "model=schnet_qm9"),
        ("LTF-Sharp with moments, for 8 epochs", 110_000, "dataset=qm9:gap"),
    ]:
        rows = read("qm9", *own, "metric=mae").set_index("infer")
        first = rows.iloc[0]
        yield {
            "Target": f"{first['dataset'].partition(':')[2] or 'U0'}, {first['unit']}",
            "Model": name,
            "Trained on": f"{molecules:,}, {first['train']}",
            "Minutes": f"{first['seconds'] / 60:.0f}",
        } | {level.title(): f"{rows['value'][level]:#.3g}".removesuffix(".") for level in ("high", "low")}


def beads() -> Iterator[Line]:
    """A score at a level that the model never saw is in italics."""
    rows, levels = read("beads", "metric=mae"), ["high", "low", "0.7", "0.5"]
    rows["place"] = rows["train"].map(["+".join(levels), *levels].index)
    rows = rows.sort_values(["place", "model"], ascending=[True, False])
    for (model, train), own in rows.groupby(["model", "train"], sort=False):
        errors = own.groupby("infer")["value"].mean()
        yield {"Model": label(model), "Trained on": train.replace("+", ", ")} | {
            level: ("{:.2f}" if level in train.split("+") else "*{:.2f}*").format(errors[level]) for level in levels
        }


def fgsd_classes() -> Iterator[Line]:
    """The report's two tables, side by side."""
    plain, nested = (reported("fgsd", f"fgsd-{protocol}") for protocol in fgsd.PROTOCOLS)
    for one, other in zip(plain, nested, strict=True):
        yield {
            "Data set": str(one["Data set"]).replace("DD", "D&D"),
            "Model": one["Model"],
            "Published": one["Published"],
            "Plain": one["Accuracy"],
            "Plain, minus counts": one["Minus counts"],
            "Nested": other["Accuracy"],
            "Nested, minus counts": other["Minus counts"],
        }


def fgsd_across() -> Iterator[Line]:
    for model, variant, operator in [
        ("fgsd", "", "Coulomb"),
        ("fgsd_sharp", "operator=sharp", "LTF-Sharp's bonds"),
        ("fgsd_sharp_counts", "operator=sharp add_counts=true", "the same, on top of least squares on atom counts"),
    ]:
        own = "model=fgsd", f"variant={variant}", "metric=mae"
        yield {"Model": f"`{model}`", "Operator": operator} | {
            f"{train} → {infer}": mean_and_spread(scores("table1", *own, f"train={train}", f"infer={infer}"))
            for train, infer in CELLS
        }


def mean(name: str, *conditions: str) -> str:
    """The mean of one score over the seeds, to three digits."""
    return f"{scores(name, *conditions).mean(skipna=False):#.3g}".removesuffix(".")


def seeds(name: str, *conditions: str) -> str:
    return str(read(name, *conditions)["seed"].nunique())


def _same_and_other(models: str) -> tuple[pd.Series, pd.Series]:
    """Table 1's mean errors at the training resolution and at the other, by model and training resolution."""
    rows = read("table1", models, "variant=", "metric=mae")
    means = rows.groupby([rows["train"] == rows["infer"], "model", "train"])["value"].mean(skipna=False)
    return means[True], means[False]


def ltf_change() -> str:
    same, other = _same_and_other("model=ltf_res,ltf_exp")
    return f"{(other / same - 1).abs().max():.1%}"


def baseline_growth() -> str:
    same, other = _same_and_other(BASELINES)
    return "{:.0f} to {:.0f}".format(*(other / same).agg(["min", "max"]))


def ltf_advantage() -> str:
    ratios = _same_and_other(BASELINES)[1] / _same_and_other("model=ltf_res,ltf_exp")[1].max()
    return "{:.0f} to {:.0f}".format(*ratios.agg(["min", "max"]))


def _by_clique(*conditions: str) -> pd.DataFrame:
    return read("cliques", "metric=accuracy", *conditions).pivot_table("value", ["dataset", "model"], "k")


def clique_loss(*conditions: str) -> str:
    """The range of the points lost between the smallest cliques and the largest."""
    means = _by_clique("variant=", *conditions)
    return "{:.1f} to {:.1f}".format(*(means.iloc[:, 0] - means.iloc[:, -1]).agg(["min", "max"]))


def clique_transfer() -> str:
    """The most that the accuracy of the network trained at ``k = 1`` moves."""
    means = _by_clique("model=resolvnet", "variant!=")
    return f"{(means.max(axis=1) - means.min(axis=1)).max():.1f}"


TABLES: dict[str, Callable] = {
    table.__name__: table
    for table in (
        reported,
        headline,
        table1_tuning,
        lanczos,
        ablation,
        rival,
        surfaces,
        qm9,
        beads,
        fgsd_classes,
        fgsd_across,
    )
}
FIGURES: dict[str, Callable[..., str]] = {
    figure.__name__: figure
    for figure in (
        mean,
        seeds,
        ltf_change,
        baseline_growth,
        ltf_advantage,
        clique_loss,
        clique_transfer,
    )
}
