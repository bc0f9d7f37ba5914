"""Smaller learning steps during a long streak of labels of one class.

Only mail of the other class can show that the model has moved too far. Without this, a folder of
spam taught in one go, or spam padded with ordinary text, makes all mail look like spam.
"""

from streamlearn.jit import step
from streamlearn.models.rule.state import State

PATIENCE = 3.0  # a streak's summed error at which its steps are halved
ESTABLISHED = 20  # lessons of a class, followed by one of the other
# For each class: the error summed over its present streak, and its labels when the last one ended.
_ERRORS, _LABELS = range(2)


@step
def interrupt_streak(state: State, y: int) -> None:
    """Let class `y` take full steps again, since mail of the other class has been seen."""
    state.streaks[_ERRORS, y] = 0.0


@step
def end_streak(state: State, y: int) -> None:
    """End the streak of class `y`, at a label of the other class."""
    interrupt_streak(state, y)
    state.streaks[_LABELS, y] = state.labels[y]


@step
def extend_streak(state: State, y: int, error: float, trust: float) -> None:
    """Add a lesson's error to the streak of class `y`, weighted by the trust in its label."""
    # Even a small error adds a whole mail to the counts.
    state.streaks[_ERRORS, y] += trust * (max(error, 0.5) if is_established(state, y) else error)


@step
def is_established(state: State, y: int) -> bool:
    """Whether class `y` had `ESTABLISHED` lessons before the other class's last label."""
    return bool(state.streaks[_LABELS, y] >= ESTABLISHED)


@step
def step_scale(state: State, y: int) -> float:
    """The share of a full step that class `y` may take: 1 at first, then falling toward 0."""
    errors: float = state.streaks[_ERRORS, y]
    square = errors * errors / (PATIENCE * PATIENCE)
    return 1 / (1 + square * square)
