"""tfraw with its default settings, fed by its own pipeline."""

from dataclasses import replace

from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import Workload
from tfraw.training.network import Network
from tfraw.training.runner import StepRunner
from tfraw.training.scoring import Evaluator


def trainers(work: Workload, plain: bool = False) -> Ways:
    settings = replace(work.settings, plain=True, mode="graph") if plain else work.settings
    runner = StepRunner(Network(settings, work.dataset.preprocessing))
    assert runner.network.parameters == work.parameters
    batches = runner.batches(work.dataset.train)
    yield f"{settings.mode} mode", lambda steps: runner.run(batches, steps)


def predictors(work: Workload, count: int, plain: bool = False) -> Ways:
    evaluator = Evaluator(Network(replace(work.settings, plain=plain), work.dataset.preprocessing))
    inputs = work.dataset.train.inputs[:count]
    yield "graph mode", repeatedly(lambda: evaluator.logits(inputs))
