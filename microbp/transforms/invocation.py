"""One call of a function, seen as a function of the arguments that are differentiated."""

from collections.abc import Callable, Mapping, Sequence

from microbp import follow
from microbp.transforms.recording import Recording, Tree
from microbp.transforms.wrapper import Function


class Invocation:
    """`function(*args, **kwargs)`, in which the arguments at `argnums` vary.

    Attributes:
        point: The argument that varies, or a tuple of them if `argnums` is one.
        as_output: May refuse or convert the result, as `grad` does with all but one number.
        name: What errors call the point.
    """

    __slots__ = ("argnums", "args", "as_output", "function", "has_aux", "kwargs", "name", "point")

    def __init__(
        self,
        function: Function,
        args: Sequence[Tree],
        kwargs: Mapping[str, Tree],
        argnums: int | tuple[int, ...],
        has_aux: bool,
        as_output: Callable[[Tree], Tree] | None = None,
        name: str = "",
    ) -> None:
        self.function, self.args, self.kwargs, self.argnums = function, args, kwargs, argnums
        self.has_aux, self.as_output = has_aux, as_output
        if isinstance(argnums, int):
            self.point, self.name = args[argnums], name or f"args[{argnums}]"
        else:
            self.point = tuple(args[i] for i in argnums)
            self.name = name or f"the arguments {argnums}"

    def record(self, point: Tree) -> Recording:
        """Run the function on nodes, at a point with the structure of `self.point`."""
        return Recording(self.run_on_nodes, point, self.name, self.has_aux, self.as_output)

    def run_on_nodes(self, nodes: Tree) -> Tree:
        arguments = self.arguments_at(follow.with_labels(nodes, self.point))
        return follow.run(self.function, arguments, self.kwargs, self.has_aux)

    def arguments_at(self, point: Tree) -> list[Tree]:
        arguments = list(self.args)
        if isinstance(self.argnums, int):
            arguments[self.argnums] = point
        else:
            for i, x in zip(self.argnums, point, strict=True):
                arguments[i] = x
        return arguments
