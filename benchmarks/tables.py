"""The `table` recipe beside scikit-learn's default models, on the same splits and encoding.

python -m benchmarks.tables penguins.csv winequality-red.csv:regress ...
"""

import argparse
import statistics
import tempfile
import warnings

from sklearn import ensemble, linear_model, neural_network

import tfraw
from benchmarks.workloads import standardised

PEERS = {
    "classify": (
        linear_model.LogisticRegression,
        neural_network.MLPClassifier,
        ensemble.HistGradientBoostingClassifier,
    ),
    "regress": (
        linear_model.Ridge,
        neural_network.MLPRegressor,
        ensemble.HistGradientBoostingRegressor,
    ),
}


def scores(path: str, task: str, seed: int) -> list[float]:
    """On the test split, accuracy or R2: ours, then each peer's."""
    with tempfile.TemporaryDirectory() as folder:
        result = tfraw.train(folder, dataset=path, task=task, inputs="features", seed=seed)
    train, test = standardised(path, seed, task=task)
    peers = [peer(random_state=seed).fit(*train).score(*test) for peer in PEERS[task]]
    return [result.test_r2 if task == "regress" else result.test_accuracy, *peers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    warnings.simplefilter("ignore")  # scikit-learn's, of not converging
    print("| Table | `table` | Linear | MLP | Boosted trees |")
    for table in parser.parse_args().tables:
        path, _, task = table.partition(":")
        columns = zip(*(scores(path, task or "classify", seed) for seed in range(5)), strict=True)
        cells = (f"{statistics.mean(c):.3f} ±{statistics.stdev(c):.3f}" for c in columns)
        print(f"| {path.rpartition('/')[2]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
