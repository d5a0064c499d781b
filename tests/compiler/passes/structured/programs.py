"""Two ways to run a program that is written with `repeat`, `branch` and `write`.

`Plain` runs it in Python, and shares no code with the compiler. `Regions` writes its graph.
"""

import math
from dataclasses import replace

import numpy as np

from microbp.compiler.api import building
from microbp.compiler.ir import graph, strided
from microbp.compiler.ir.control import EXACT, Branch, Pullback, Repeat, result_shapes
from microbp.compiler.ir.program import Buffers
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.traced import Traced, traced


class Plain:
    def repeat(self, most, body, *state):
        """`body(counter, *state)` gives whether to go on, and the next state."""
        counter = 0
        while counter < most:
            goes_on, *state = body(counter, *state)
            counter += 1
            if not goes_on:
                break
        return state

    def branch(self, condition, then, otherwise):
        return then() if condition else otherwise()

    def exact(self, op, *operands):
        return int(op.kernel(*(np.array(int(x), object) for x in operands)))

    def read(self, x, i, length=None):
        i = range(len(x) - (length or 1) + 1)[int(i)]
        return x[i] if length is None else x[i : i + length]

    def write(self, x, i, part):
        x, i = np.array(x), range(len(x) - np.size(part) + 1)[int(i)]
        x[i : i + np.size(part)] = part
        return x

    def put(self, x, positions, entries):
        x = np.array(x)
        for position, entry in zip(positions, entries, strict=True):
            x[int(position)] = entry
        return x

    def gather(self, x, positions):
        return x[np.asarray(positions).astype(int)]


class Regions:
    def __init__(self, *shapes):
        self.recorder, (_, *self.inputs) = new_trace((0,), *shapes)
        self._calls = {}  # each region and its operands, by its results

    def record(self, op, shape, *operands, detail=None):
        places = tuple(traced(x, self.recorder).place for x in operands)
        place = self.recorder.record(self.recorder.form(op, shape, detail), places)
        return Traced(self.recorder, place, shape)

    def _bodies(self, functions, given):
        """A graph for each function, and what they use from outside, which they take last."""
        recorder, start, traces = self.recorder, len(self.recorder.instructions), []
        for function in functions:
            known = dict(recorder._places)
            firsts = [traced(x, recorder) for x in given]
            inputs = [Traced(recorder, recorder.placeholder(x.place), x.shape) for x in firsts]
            first = len(recorder.instructions)
            outputs = [traced(y, recorder).place for y in function(*inputs)]
            order = [
                k for k in range(first, len(recorder.instructions)) if k not in recorder.cut_out
            ]
            traces.append(([x.place for x in inputs], outputs, order))
            recorder.cut_out.update(order)
            recorder._places = known
        used = [x for _, outputs, _ in traces for x in outputs]
        used += [x for *_, order in traces for k in order for x in recorder.instructions[k][1]]
        free = sorted({x for x in used if 0 <= x < start})
        graphs = [
            graph.extract(recorder.instructions, recorder.constants, inputs + free, outputs, order)
            for inputs, outputs, order in traces
        ]
        return graphs, [Traced(recorder, x, recorder.shape(x)) for x in free]

    def _region(self, region, operands):
        operands = [traced(x, self.recorder) for x in operands]
        whole = self.record(graph.REGION, (), *operands, detail=region)
        shapes = result_shapes(region, [x.shape for x in operands])
        results = [self.record(graph.PICK, x, whole, detail=k) for k, x in enumerate(shapes)]
        self._calls[results[0].place] = region, operands
        return results

    def repeat(self, most, body, *state):
        (inner,), free = self._bodies([body], [0.0, *state])
        return self._region(Repeat(inner, len(state)), [most, *state, *free])

    def branch(self, condition, then, otherwise):
        sides, free = self._bodies([then, otherwise], [])
        return self._region(Branch(*sides), [condition, *free])

    def call(self, function, *xs):
        """A function as a region of its own, whose operands are 1 and then `xs`."""
        (inner,), free = self._bodies([function], xs)
        return self._region(Branch(inner, inner), [1.0, *xs, *free])

    def pullback(self, results, adjoints, count):
        """For the first `count` arguments of a `call`, or of the call behind a pullback."""
        region, operands = self._calls[results[0].place]
        pullback = Pullback(region, tuple(range(len(results))), tuple(range(1, count + 1)))
        return self._region(pullback, [*operands, *adjoints])

    def exact(self, op, *operands):
        return self.record(op, (), *operands, detail=EXACT)

    def _index(self, i, n):
        return self.record(graph.INDEX, (), i, float(n))

    def read(self, x, i, length=None):
        if length is None:
            return self.record(graph.GATHER, (), x, self._index(i, len(x)))
        start, strides = self._index(i, len(x) - length + 1), strided.contiguous((length,)).strides
        return self.record(graph.WINDOW, (length,), x, start, detail=strides)

    def write(self, x, i, part):
        shape = getattr(part, "shape", ())
        start, strides = (
            self._index(i, len(x) - math.prod(shape) + 1),
            strided.contiguous(shape).strides,
        )
        return self.record(graph.UPDATE, x.shape, x, start, part, detail=strides)

    def put(self, x, positions, entries):
        return self.record(graph.PUT, x.shape, x, positions, entries)

    def gather(self, x, positions):
        return self.record(graph.GATHER, positions.shape, x, positions)

    def program(self, outputs, rows=0, stacked=False):
        """The last `rows` inputs have one for each row."""
        places = [traced(y, self.recorder).place for y in outputs]
        found = self.recorder.graph(1 + len(self.inputs), places)
        sizes = [0, *(x.size for x in self.inputs)]
        shared, outputs = len(sizes) - rows, [math.prod(found.shape(y)) for y in found.outputs]
        return replace(found, buffers=Buffers(sizes[:shared], sizes[shared:], outputs, stacked))


def built(program, backend):
    """A function from the inputs to the outputs."""
    kernel, _ = building._with_regions(program, backend, 1)

    def run(*inputs, rows=1, divisor=1):
        leading = (rows,) * program.buffers.stacked
        outputs = [np.full(leading + program.shape(y), np.nan) for y in program.outputs]
        assert kernel.fill(b"", *(np.array(x, float) for x in inputs), *outputs, rows, divisor)
        return outputs

    return run


def compiled(f, *examples, backend, order=0):
    """`f(flow, *xs)` gives a list. With `order`, it is one number, and the function gives that and
    its gradient. At each further order, the last result's inner product with `xs` held constant is
    differentiated, so that order 2 adds the Hessian times the point."""
    flow = Regions(*map(np.shape, examples))
    xs = flow.inputs
    outputs = results = flow.call(lambda *xs: f(flow, *xs), *xs)
    for k in range(order):
        results = flow.pullback(results, xs if k else [1.0], len(xs))
        outputs = outputs + results
    return built(flow.program(outputs), backend)


def differences(f, xs, step=1e-6):
    """The gradient of a function of arrays, by central differences."""
    xs = [np.array(x, float) for x in xs]
    found = [np.empty_like(x) for x in xs]
    for x, slopes in zip(xs, found, strict=True):
        for k in np.ndindex(x.shape):
            middle, sides = x[k], []
            for x[k] in (middle + step, middle - step):
                sides.append(f(*(y if y.ndim else y[()] for y in xs)))
            x[k], slopes[k] = middle, (sides[0] - sides[1]) / (2 * step)
    return found
