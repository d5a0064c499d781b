"""The error for a call whose derivative is not known."""


class NoRule(TypeError):
    """Raised before anything is done, so that whoever catches it may try another way."""

    def __init__(self, call: str, elementwise: bool = False) -> None:
        super().__init__(call, elementwise)

    def __str__(self) -> str:
        call, elementwise = self.args
        maker = "bp.primitive, as it is elementwise" if elementwise else "bp.array_primitive"
        return (
            f"{call} has no derivative rule in microbp. Build it from functions that have one, "
            f"give it one with {maker}, or call it on .data if it needs no gradient."
        )
