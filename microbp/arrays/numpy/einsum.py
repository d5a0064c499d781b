"""`np.einsum`, as diagonals, sums and matrix products. It needs no rule of its own."""

import math
from collections import Counter
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays.convert import numeric
from microbp.arrays.numpy import products, reductions, shapes
from microbp.arrays.numpy.registry import Rules
from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of

RULES = Rules()
_LETTERS = ascii_uppercase + ascii_lowercase


class _Term(NamedTuple):
    x: Number
    letters: str  # one for each axis

    def summed_to(self, kept: str) -> "_Term":
        axes = [k for k, letter in enumerate(self.letters) if letter not in kept]
        x = reductions.sum(self.x, axes) if axes else self.x
        return _Term(x, "".join(letter for letter in self.letters if letter in kept))

    def ordered(self, letters: str) -> Number:
        if letters == self.letters:
            return self.x
        return shapes.transpose(self.x, [self.letters.index(letter) for letter in letters])


@RULES.of("einsum")
def einsum(*args: Any, optimize: Any = False) -> Any:
    """Whatever `optimize` says, each step multiplies the two terms with the smallest product."""
    subscripts, arrays = (args[0], args[1:]) if isinstance(args[0], str) else _from_sublists(args)
    operands = [numeric(x) for x in arrays]
    # NumPy checks the subscripts, on one entry of each operand.
    np.einsum(subscripts, *(np.ones((1,) * len(shape_of(x))) for x in operands))
    inputs, output = _spelled_out(subscripts.replace(" ", ""), operands)
    sizes = _sizes(inputs, operands)
    terms = [
        _widened(_diagonals(_Term(*pair)), sizes) for pair in zip(operands, inputs, strict=True)
    ]

    def needed_after(pair: tuple[int, int]) -> str:
        return output + "".join(t.letters for k, t in enumerate(terms) if k not in pair)

    def cost(pair: tuple[int, int]) -> int:
        letters = set(terms[pair[0]].letters + terms[pair[1]].letters) & set(needed_after(pair))
        return math.prod(sizes[letter] for letter in letters)

    while len(terms) > 1:
        i, j = min(((i, j) for j in range(len(terms)) for i in range(j)), key=cost)
        terms[i] = _contract(terms[i], terms[j], needed_after((i, j)), sizes)
        del terms[j]
    return terms[0].summed_to(output).ordered(output)


def _from_sublists(args: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    def spell(axes: Any) -> str:
        return "".join("..." if k is ... else _LETTERS[k] for k in axes)

    output = "->" + spell(args[-1]) if len(args) % 2 else ""
    return ",".join(map(spell, args[1::2])) + output, args[: len(args) // 2 * 2 : 2]


def _spelled_out(subscripts: str, operands: list[Number]) -> tuple[list[str], str]:
    """The letters of each input and of the output, with spare letters in place of `...`."""
    left, arrow, output = subscripts.partition("->")
    spare = "".join(letter for letter in _LETTERS if letter not in subscripts)
    inputs, widest = [], 0
    for letters, x in zip(left.split(","), operands, strict=True):
        hidden = len(shape_of(x)) - len(letters.replace("...", ""))
        inputs.append(letters.replace("...", spare[:hidden][::-1]))
        widest = max(widest, hidden)
    if not arrow:
        once = [letter for letter, n in Counter(left).items() if n == 1 and letter in _LETTERS]
        output = "..." + "".join(sorted(once))
    return inputs, output.replace("...", spare[:widest][::-1])


def _sizes(inputs: list[str], operands: list[Number]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for letters, x in zip(inputs, operands, strict=True):
        for letter, n in zip(letters, shape_of(x), strict=True):
            known = sizes.get(letter, 1)
            if (n != known and 1 not in (n, known)) or n != x.shape[letters.index(letter)]:
                raise ValueError(f"einsum: the axis {letter!r} has sizes {known} and {n}")
            sizes[letter] = n if known == 1 else known
    return sizes


def _diagonals(term: _Term) -> _Term:
    x, letters = term
    while repeated := [letter for letter in letters if letters.count(letter) > 1]:
        letter = repeated[0]
        first = letters.index(letter)
        x = shapes.diagonal(x, 0, first, letters.index(letter, first + 1))
        letters = letters.replace(letter, "", 2) + letter
    return _Term(x, letters)


def _widened(term: _Term, sizes: dict[str, int]) -> _Term:
    shape = tuple(sizes[letter] for letter in term.letters)
    if shape == shape_of(term.x):
        return term
    return _Term(shapes.broadcast_to(term.x, shape), term.letters)


def _contract(left: _Term, right: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    left, right = left.summed_to(needed + right.letters), right.summed_to(needed + left.letters)
    batch = "".join(k for k in left.letters if k in right.letters and k in needed)
    inner = "".join(k for k in left.letters if k in right.letters and k not in needed)
    rows = "".join(k for k in left.letters if k not in right.letters)
    columns = "".join(k for k in right.letters if k not in left.letters)

    def matrices(term: _Term, *groups: str) -> Number:
        shape = tuple(math.prod(sizes[letter] for letter in group) for group in groups)
        return moves.reshaped(term.ordered("".join(groups)), shape)

    product = products.matmul(
        matrices(left, batch, rows, inner), matrices(right, batch, inner, columns)
    )
    letters = batch + rows + columns
    return _Term(moves.reshaped(product, tuple(sizes[letter] for letter in letters)), letters)
