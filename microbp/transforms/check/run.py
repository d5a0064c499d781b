"""One run of the function on nodes, with what was derived from it."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from microbp.engine import table
from microbp.ops.events import Event, listener
from microbp.ops.steps import kinks_in, serial_of, step_of
from microbp.transforms.check.claim import Claim, Mode, Vector, vector
from microbp.transforms.check.log import Log
from microbp.transforms.invocation import Invocation
from microbp.transforms.jacobian.passes import size_of
from microbp.transforms.recording import Recording, Tree


class RecordingListener:
    """A listener that finds the kinks in a graph by itself."""

    def recorded(self, recording: Recording | None) -> None:
        """A transform has run. It hides its graph if it is not to be checked."""
        raise NotImplementedError


def record(call: Invocation, point: Tree) -> Recording:
    """Record the call, and tell the listener of the kinks that it met."""
    recording = call.record(point)
    listen = listener.get()
    if type(listen) is Log:
        if recording.nonsmooth and (count := sum(map(kinks_in, recording.nonsmooth))):
            listen(Event.KINK, count)
    elif isinstance(listen, RecordingListener):
        listen.recorded(recording)
    return recording


class Run:
    def __init__(self, mode: Mode, recording: Recording, derivative: Tree, log: Log) -> None:
        self.mode, self.recording, self.derivative, self.log = mode, recording, derivative, log

    @cached_property
    def value(self) -> Vector:
        return vector(self.recording.outputs)

    @cached_property
    def claim(self) -> Claim:
        return self.mode.claim(self.derivative, list(map(size_of, self.recording.inputs)))

    @cached_property
    def path(self) -> list[Hashable]:
        """The formula that the run computed: its ops in order, and the choices of each `where`."""
        steps = filter(None, map(step_of, sorted(self.recording.nodes, key=serial_of)))
        return [
            np.not_equal(step.seen[0], 0).tobytes()
            if step.op is table.where
            else (step.op.name, np.shape(step.result))
            for step in steps
        ]
