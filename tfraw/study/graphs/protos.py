"""The protocol buffers that TensorFlow writes and has no public reader for."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.core.util import event_pb2
from tensorflow.tsl.profiler.protobuf import xplane_pb2


@dataclass(frozen=True)
class Event:
    """Something that the profiler timed. Times are in milliseconds."""

    name: str
    thread: str
    start: float
    end: float
    xla_module: str | None  # set for a kernel that XLA compiled


def optimized_graph(call: Callable[[], object]) -> Any:
    """The GraphDef that the runtime really executes for `call`, a function of `inputs`."""
    with tempfile.TemporaryDirectory() as directory:
        writer = tf.summary.create_file_writer(directory)
        tf.summary.trace_on(graph=True)
        try:
            call()
            with writer.as_default(0):
                tf.summary.trace_export("graph")
        finally:
            tf.summary.trace_off()
            writer.close()
        records = tf.data.TFRecordDataset([str(path) for path in Path(directory).iterdir()])
        events = [event_pb2.Event.FromString(record) for record in records.as_numpy_iterator()]
    (value,) = (value for event in events for value in event.summary.value)
    functions = config_pb2.RunMetadata.FromString(value.tensor.string_val[0]).function_graphs
    # TensorFlow also hands over the graphs of whatever else has run since an earlier trace.
    function = next(f for f in reversed(functions) if _has_inputs(f.pre_optimization_graph))
    graph = max(function.partition_graphs, key=_has_inputs)
    # Unused arguments are dropped and the rest numbered anew, so give each its first number back.
    before = {node.name: node for node in reversed(function.pre_optimization_graph.node)}
    for node in graph.node:
        if node.op == "_Arg" and node.name in before:
            node.attr["index"].i = before[node.name].attr["index"].i
    return graph


def _has_inputs(graph: Any) -> bool:
    return any(node.name == "inputs" for node in graph.node)


def profiled_events(call: Callable[[], object]) -> list[Event]:
    """What ran on the host's threads during `call`, from the profiler's XSpace file."""
    with tempfile.TemporaryDirectory() as directory:
        options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3)
        with tf.profiler.experimental.Profile(directory, options):
            call()
        file = next(Path(directory).rglob("*.xplane.pb"))
        space = xplane_pb2.XSpace.FromString(file.read_bytes())
    events = []
    for plane in (plane for plane in space.planes if plane.name.startswith("/host:CPU")):
        names = {number: metadata.name for number, metadata in plane.event_metadata.items()}
        words = {number: metadata.name for number, metadata in plane.stat_metadata.items()}
        for line in plane.lines:
            for event in line.events:
                start = line.timestamp_ns / 1e6 + event.offset_ps / 1e9
                modules = (
                    s.str_value or words[s.ref_value]
                    for s in event.stats
                    if words[s.metadata_id] == "hlo_module"
                )
                end, thread = start + event.duration_ps / 1e9, f"{line.name} {line.id}"
                name, module = names[event.metadata_id], next(modules, None)
                events.append(Event(name, thread, start, end, module))
    return events
