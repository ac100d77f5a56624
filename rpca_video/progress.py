"""How long work tells where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]  # Told the stage, and done out of total.


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass
