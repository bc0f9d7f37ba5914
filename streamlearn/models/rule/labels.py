"""What a label teaches: a first one, a correction or a retraction."""

from streamlearn.jit import stage, step
from streamlearn.linear.kernels import sigmoid
from streamlearn.models.rule.passages import judge, likely_pitch
from streamlearn.models.rule.silence import earn_credit, remember_report
from streamlearn.models.rule.state import (
    CLOCK,
    EARLIER,
    ERRORS,
    HAM,
    SPAM,
    Floats,
    State,
    Weighed,
    end_run,
    lessons,
)
from streamlearn.models.rule.weighing import count, descend, weigh_again

NOISE_MEMORY, REPORTS_MEMORY = 500, 10  # labels
LEAST_TRUST = 0.03  # so that a label that keeps coming wins in the end
CORRECTED_ERROR = 0.25  # a correction steps until the mail's error is below this
MAX_CORRECTION_STEPS = 50

# `state.noise` has fading counts of the labels on what was surely ham, and of those that said spam.
_SURE, _CONTRADICTED = range(2)
# `state.reports` has the fading share of labels on mail that the rule was wrong or unsure of, and
# the clock of silence at the last label.
_SHARE, _LAST = range(2)


@stage
def learn_first_label(table: Floats, state: State, mail: Weighed, margin: float, y: int) -> None:
    """Count the mail and take a logistic step, both smaller for a doubted label or a run of spam.

    `margin` is what `judge` gives for the mail.
    """
    agreement = mail.margin if y else -mail.margin
    is_report = y == SPAM and _is_amid_silence(state)
    if y == HAM:
        end_run(state)
    elif state.silence[CLOCK]:
        earn_credit(state)
    misjudged, passage = _misjudged_passage(table, state, mail, margin, y)
    if misjudged:
        chance = sigmoid(passage.margin if y else -passage.margin)
        _step(table, state, passage, y, (1 - chance) * _trust_in(state, chance))
    # Until it knows some spam, the rule cannot tell which ham is easy. The converse would let the
    # first user who junks good mail decide what spam is.
    if agreement < state.enough or (y == HAM and lessons(state, SPAM) < state.least):
        chance = sigmoid(agreement)
        trust = _trust_in(state, chance)
        error, amount = trust * (1 - chance), trust * (1 + state.surprise * (1 - chance))
        if y == SPAM and state.run[EARLIER] >= state.least:
            amount *= _run_share(state)
        if lessons(state, 1 - y) >= state.least / 2:
            _step(table, state, mail, y, error * (state.report if is_report else 1.0))
        count(table, state, mail.rows, y, amount)
        if y == SPAM and lessons(state, HAM) >= state.least:
            state.run[ERRORS] += error
        if agreement < 0 and trust > 0.5:
            remember_report(state, mail, y)
    _note_label(state, mail.margin, y)


@stage
def retract(table: Floats, state: State, mail: Weighed, y: int) -> None:
    """Undo a lesson as nearly as can be done without a record of what it changed."""
    # If the mail was never counted, one of its features almost surely was not either.
    counted = min(1.0, state.counted[y])
    for row in mail.rows:
        counted = min(counted, table[row, y])
    if counted > 0:
        count(table, state, mail.rows, y, -counted)
        mail = weigh_again(table, state, mail)
        descend(table, state, mail.rows, mail.values, counted * (sigmoid(mail.margin) - y))


@stage
def correct(table: Floats, state: State, mail: Weighed, y: int) -> None:
    """Apply a correction: step until the mail scores on the new label's side."""
    count(table, state, mail.rows, y, 1.0)
    remember_report(state, mail, y)
    for _ in range(MAX_CORRECTION_STEPS):
        wrong = weigh_again(table, state, mail)
        error = y - sigmoid(wrong.margin)
        if abs(error) < CORRECTED_ERROR and not y:
            margin, wrong = judge(table, state, wrong)
            error = -sigmoid(margin)
        if abs(error) < CORRECTED_ERROR:
            return
        descend(table, state, wrong.rows, wrong.values, error)


@stage
def _misjudged_passage(
    table: Floats, state: State, mail: Weighed, margin: float, y: int
) -> tuple[bool, Weighed]:
    """The passage that made spam of a ham, or the likely pitch of a long spam that got by."""
    if y and margin < 0:
        return likely_pitch(table, state, mail)
    if not y and mail.margin < state.decisive <= margin:
        return True, judge(table, state, mail)[1]
    return False, mail


@stage
def _step(table: Floats, state: State, mail: Weighed, y: int, error: float) -> None:
    values, share = mail.values, _run_share(state)
    if y == SPAM and share < 1:
        # Features that no ham has keep their step, so reports alone still teach a new campaign.
        values, is_known = values.copy(), state.run[EARLIER] >= state.least
        for i in range(len(values)):
            values[i] *= share if table[mail.rows[i], HAM] or not is_known else 1.0
    descend(table, state, mail.rows, values, error if y else -error)


@step
def _run_share(state: State) -> float:
    """How much a spam label counts, from 1 down to 0 in a long run of them.

    Only ham can show that the rule has moved too far. Without this, a folder of spam that is taught
    in one go, or spam that is padded with ordinary text, makes all mail look like spam.
    """
    errors: float = state.run[ERRORS] / state.patience
    return 1 / (1 + errors * errors)


@step
def _trust_in(state: State, chance: float) -> float:
    """How likely a label is to be true, if the rule gave it this chance.

    Labels that keep contradicting the rule are no noise: they are reports, or the mail has changed.
    Nor is a label doubted amid silence, which would otherwise overrule it.
    """
    wrong: float = state.doubt * state.noise[_CONTRADICTED] / (state.noise[_SURE] + 100)
    if wrong <= 0 or state.reports[_SHARE] > 0.5 or _is_amid_silence(state):
        return 1.0
    return max(LEAST_TRUST, chance / (chance + (1 - chance) * wrong))


@step
def _is_amid_silence(state: State) -> bool:
    return bool(state.silence[CLOCK] > state.reports[_LAST])


@step
def _note_label(state: State, margin: float, y: int) -> None:
    """Estimate the share of wrong labels.

    It is taken from sure ham alone, so that rescues are believed where only they contradict.
    """
    if margin < -state.sure:
        is_noise = y == SPAM and state.reports[_SHARE] <= 0.5
        state.noise[_SURE] += 1 - state.noise[_SURE] / NOISE_MEMORY
        state.noise[_CONTRADICTED] += is_noise - state.noise[_CONTRADICTED] / NOISE_MEMORY
    is_news = (margin if y else -margin) < state.sure
    state.reports[_SHARE] += (is_news - state.reports[_SHARE]) / REPORTS_MEMORY
    state.reports[_LAST] = state.silence[CLOCK]
