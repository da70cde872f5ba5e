"""scikit-learn's neural network, with its defaults."""

import time

from sklearn.neural_network import MLPClassifier

from benchmarks.workloads import standardised


def table(seed: int, path: str, stops_early: str = "") -> tuple[float, float]:
    train, test = standardised(path, seed)
    start = time.perf_counter()
    model = MLPClassifier(random_state=seed, early_stopping=bool(stops_early)).fit(*train)
    return time.perf_counter() - start, model.score(*test)
