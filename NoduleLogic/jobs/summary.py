"""How a job ended."""

from dataclasses import dataclass

SUCCESS, SOME_FAILED, REFUSED = 0, 1, 2


@dataclass(frozen=True)
class Summary:
    """`lines` is for the user. `empty` means that the input held no nodule."""

    lines: list[str]
    failed: int = 0
    empty: bool = False

    @property
    def exit_status(self) -> int:
        return REFUSED if self.empty else SOME_FAILED if self.failed else SUCCESS
