"""How far to believe a label that contradicts the filter.

The share of wrong labels is estimated from how often labels contradict a sure filter. That
says nothing of reports, which are made because the filter was wrong, and so are believed.
"""

from streamlearn.jit import step
from streamlearn.models.rule.state import CLOCK, State

SURE = 3.0  # true labels contradict a margin of this size well under 1% of the time
FADING = 1 - 1 / 500
LEAST_TRUST = 0.03  # so that a label that keeps coming wins in the end
# Fading counts of the labels of mail that it was sure of, and of those that went against it.
_LABELS, _CONTRADICTIONS = range(2)
REPORT_FADING, MOSTLY = 0.1, 0.5
# The fading share of labels that look like reports, and the clock of silence at the last label.
_SHARE, _LAST = range(2)


@step
def note_agreement(state: State, agreement: float) -> None:
    """Count a label, given the filter's margin toward it: negative if they disagree."""
    is_report = agreement < SURE and state.silence[CLOCK] > state.reports[_LAST]
    state.reports[_SHARE] += REPORT_FADING * (is_report - state.reports[_SHARE])
    state.reports[_LAST] = state.silence[CLOCK]
    if abs(agreement) > SURE:
        state.noise[_LABELS] = state.noise[_LABELS] * FADING + 1
        state.noise[_CONTRADICTIONS] = state.noise[_CONTRADICTIONS] * FADING + (agreement < 0)


@step
def are_reports(state: State) -> bool:
    """Whether most labels of late were for doubtful or misjudged mail, amid unlabelled mail."""
    return bool(state.reports[_SHARE] > MOSTLY)


@step
def trust_in(state: State, chance: float) -> float:
    """How likely a label is to be true, if the filter gave it this chance."""
    # A few contradictions are the filter's own mistakes.
    share: float = (state.noise[_CONTRADICTIONS] - 2) / (state.noise[_LABELS] + 100) - 0.005
    # Over a third is not noise: the mail has changed, or only mistakes are being reported.
    doubt = 8 * share * (1 - 3 * share)
    if doubt <= 0 or are_reports(state):
        return 1.0
    return max(LEAST_TRUST, chance / (chance + (1 - chance) * doubt))
