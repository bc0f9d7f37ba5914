"""A handicap for a filter whose training was nearly all of one class.

A filter that has learned from mostly spam expects more of it, and so loses a larger share of the
ham. One that has learned from little spam lets more of it through. The handicap takes most of that
expectation out of the margin, so that a threshold means much the same for every mailbox. Only
labels that the filter agreed with tell the mix, since reports are nearly all spam whatever it is.
"""

from streamlearn.jit import step
from streamlearn.models.rule.state import HAM, SPAM, State

AGREED = 1.75  # the least margin toward a label that counts
LEAST_OTHERS = 20  # labels of the other class, without which agreeing is no feat
FADING = 1 - 1 / 5000
USUAL_SHARE, USUAL_WEIGHT = 0.28, 200.0  # of spam, assumed until more labels than this tell
LOW_SHARE, HIGH_SHARE = 0.12, 0.4  # between these there is no handicap
LOW_SLOPE, HIGH_SLOPE, MOST_BONUS = 25.0, 2.2, 1.4


@step
def note_class(state: State, y: int, agreement: float) -> None:
    """Count a label, given the filter's margin toward it."""
    if agreement > AGREED and state.labels[1 - y] >= LEAST_OTHERS:
        state.mix[y] = state.mix[y] * FADING + 1
        state.mix[1 - y] *= FADING


@step
def mix_handicap(state: State) -> float:
    """What comes off every mail's margin. It is negative if spam has been rare."""
    ham, spam = state.mix[HAM], state.mix[SPAM]
    share: float = (spam + USUAL_SHARE * USUAL_WEIGHT) / (ham + spam + USUAL_WEIGHT)
    bonus = min(LOW_SLOPE * max(0.0, LOW_SHARE - share), MOST_BONUS)
    return HIGH_SLOPE * max(0.0, share - HIGH_SHARE) - bonus
