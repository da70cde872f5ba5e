"""One module for each framework. Each builds a workload's network from the same plan.

`trainers(work)` and `predictors(work, count)` yield a name and a function for each way of running
that may be the framework's fastest. The function does the work a given number of times, and
returns when it is done.
"""

from collections.abc import Callable, Iterator

Ways = Iterator[tuple[str, Callable[[int], object]]]


def repeatedly(function: Callable[[], object]) -> Callable[[int], object]:
    return lambda times: [function() for _ in range(times)]
