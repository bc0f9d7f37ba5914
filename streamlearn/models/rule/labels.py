"""What a label teaches: a first one, a correction or a retraction."""

from streamlearn.jit import stage
from streamlearn.linear.kernels import sigmoid
from streamlearn.models.rule.mix import note_class
from streamlearn.models.rule.noise import note_agreement, trust_in
from streamlearn.models.rule.passages import decisive_margin, judge, likely_pitch
from streamlearn.models.rule.reported import remember_report
from streamlearn.models.rule.state import Floats, State, Weighed
from streamlearn.models.rule.streaks import end_streak, extend_streak, is_established, step_scale
from streamlearn.models.rule.table import count, descend, descend_novelty
from streamlearn.models.rule.weighing import weigh_again

ENOUGH = 5.2  # mail that is right by this margin teaches nothing: faster, and more accurate too
SURPRISE = 0.5  # a mail is counted as one, and this much more for each unit of its error
HAM_STEP = 1.08  # times a step toward spam
HARMLESS_STEP = 0.25  # the least share of a step for a feature never seen in the other class
CORRECTED_ERROR = 0.25  # a correction steps until the mail's error is below this
MAX_CORRECTION_STEPS = 50


@stage
def learn_first_label(table: Floats, state: State, mail: Weighed, margin: float, y: int) -> None:
    """Count the mail and take a logistic step, both smaller for a doubted label or a streak.

    `margin` is what `judge` gives for the mail.
    """
    sign = 1.0 if y else -1.0
    agreement = sign * mail.combined
    end_streak(state, 1 - y)
    scale = step_scale(state, y)
    misjudged, passage = _misjudged_passage(table, state, mail, margin, y)
    if misjudged:
        chance = sigmoid(sign * passage.combined)
        _step(table, state, passage, y, (1 - chance) * trust_in(state, chance), scale)
    if agreement < ENOUGH:
        chance = sigmoid(agreement)
        trust = trust_in(state, chance)
        extend_streak(state, y, 1 - chance, trust)
        amount = trust * (1 + SURPRISE * (1 - chance))
        count(table, state, mail.rows, y, amount * scale if is_established(state, y) else amount)
        _step(table, state, mail, y, (1 - chance) * trust, scale)
        if agreement < 0 and trust > 0.5:
            remember_report(state, mail, y)
    elif not is_established(state, y):  # it is too early to tell which mail is easy
        count(table, state, mail.rows, y, 1.0)
    note_agreement(state, agreement)
    note_class(state, y, agreement)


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
        descend(table, mail.rows, mail.values, counted * (sigmoid(mail.combined) - y))


@stage
def correct(table: Floats, state: State, mail: Weighed, y: int) -> None:
    """Apply a correction: step until the mail scores on the new label's side."""
    count(table, state, mail.rows, y, 1.0)
    remember_report(state, mail, y)
    for _ in range(MAX_CORRECTION_STEPS):
        wrong = weigh_again(table, state, mail)
        error = y - sigmoid(wrong.combined)
        if abs(error) < CORRECTED_ERROR and not y:
            margin, wrong = judge(table, state, wrong)
            error = -sigmoid(margin)
        if abs(error) < CORRECTED_ERROR:
            return
        descend(table, wrong.rows, wrong.values, error)


@stage
def _misjudged_passage(
    table: Floats, state: State, mail: Weighed, margin: float, y: int
) -> tuple[bool, Weighed]:
    """The passage that got a ham blocked, or the likely pitch of a long spam that got by."""
    if y and margin < 0:
        return likely_pitch(table, state, mail)
    if not y and mail.combined < decisive_margin(state) <= margin:
        return True, judge(table, state, mail)[1]
    return False, mail


@stage
def _step(table: Floats, state: State, mail: Weighed, y: int, error: float, scale: float) -> None:
    values, error = mail.values, error if y else -HAM_STEP * error
    descend_novelty(state, mail, scale * error)
    if scale < HARMLESS_STEP and is_established(state, y):
        # Even if only spam is ever reported, a new campaign has to be learned.
        values = values.copy()
        for i in range(len(values)):
            values[i] *= scale if table[mail.rows[i], 1 - y] else HARMLESS_STEP
        scale = 1.0
    descend(table, mail.rows, values, scale * error)
