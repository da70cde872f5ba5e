"""tfraw with its default settings, fed by its own pipeline."""

from dataclasses import replace

from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import Workload
from tfraw.training.building import build_network, count_parameters
from tfraw.training.runner import StepRunner
from tfraw.training.scoring import Evaluator


def trainers(work: Workload, plain: bool = False) -> Ways:
    settings = replace(work.settings, plain=True, mode="graph") if plain else work.settings
    runner = StepRunner(build_network(settings, work.dataset.preprocessing))
    assert count_parameters(runner.network.model) == work.parameters
    batches = runner.batches(work.dataset.train)
    yield f"{settings.mode} mode", lambda steps: runner.run(batches, steps)


def predictors(work: Workload, count: int, plain: bool = False) -> Ways:
    evaluator = Evaluator(
        build_network(replace(work.settings, plain=plain), work.dataset.preprocessing)
    )
    inputs = work.dataset.train.inputs[:count]
    yield "graph mode", repeatedly(lambda: evaluator.logits(inputs))
