"""tfraw with its default settings, fed by its own pipeline."""

from dataclasses import replace

from benchmarks.peers import Ways, repeatedly
from benchmarks.workloads import Workload
from tfraw.training.network import Network
from tfraw.training.runner import Trainer
from tfraw.training.scoring import Evaluator


def trainers(work: Workload, plain: bool = False) -> Ways:
    settings = replace(work.settings, plain=True, mode="graph") if plain else work.settings
    trainer = Trainer(Network(settings, work.dataset.preprocessing))
    assert trainer.network.parameters == work.parameters
    trainer.feed(work.dataset.train)

    def train(steps: int) -> None:
        assert trainer.run(steps).totals[0] == steps

    yield f"{settings.mode} mode", train


def predictors(work: Workload, count: int, plain: bool = False) -> Ways:
    evaluator = Evaluator(Network(replace(work.settings, plain=plain), work.dataset.preprocessing))
    inputs = work.dataset.train.inputs[:count]
    yield "graph mode", repeatedly(lambda: evaluator.logits(inputs))
