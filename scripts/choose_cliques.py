"""Write the best settings of a tuning sweep to ``configs/tuned/nodes``: ``choose_cliques.py OUTPUT_DIR``.

Only accuracy on the tuning nodes is read. The smallest ``k`` decides all settings; each other ``k`` that was
swept decides ResolvNet's scale there, and the others keep theirs.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

import yaml

from crossres.store import Job, Store

TUNED = Path(__file__).parents[1] / "configs/tuned/nodes"


def main(store: Store) -> None:
    trials: dict[tuple[str, str], dict[int, list[tuple[float, Job]]]] = defaultdict(lambda: defaultdict(list))
    for job in store.jobs():
        results = store.results(job)
        if "k" in job.axes and len(results) == len(job.seeds) and not any(result.diverged for result in results):
            accuracy = mean(row["value"] for r in results for row in r.rows if row["metric"] == "val_accuracy")
            trials[job.dataset, job.model][job.axes["k"]].append((accuracy, job))
    for (dataset, model), by_k in trials.items():
        best = {k: max(by_k[k], key=lambda trial: trial[0])[1].settings for k in sorted(by_k)}
        first = best[min(best)]
        chosen = {key: first[f"model.{key}"] for key in ("hidden_channels", "dropout")}
        path = TUNED / dataset / f"{model}.yaml"
        if model == "resolvnet":
            scales = yaml.safe_load(path.read_text())["model"]["scale"] if path.exists() else {}
            scales |= {k: own["model.scale"] for k, own in best.items()}
            chosen |= {"shift": first["model.shift"], "scale": scales}
        path.parent.mkdir(parents=True, exist_ok=True)
        text = yaml.safe_dump({"model": chosen, "trainer": {"weight_decay": first["trainer.weight_decay"]}})
        path.write_text(f"# @package _global_\n{text}")
        print(path)


if __name__ == "__main__":
    main(Store(sys.argv[1]))
