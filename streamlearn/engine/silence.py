"""Decides when mail that nobody has labelled is taught to the model, and which of it."""

from xxhash import xxh3_64_intdigest

from streamlearn.engine.answers import Answers
from streamlearn.engine.join import Join
from streamlearn.engine.ledger import Ledger
from streamlearn.journal.clock import LONGEST_STEP_MS
from streamlearn.journal.snapshot_format import block_id
from streamlearn.mail import Excerpt

MAILS_PER_SECOND = 32  # of the journal. What goes unused is saved up for a minute
DUE_AT_ONCE = 5000  # blocks, so that the loop goes on when a shorter setting makes many due
RECENT_BLOCKS = 1000  # remembered for a model that is on its way through the journal


class Silence:
    """Picks the blocks of stored mail that give silent lessons.

    The choice rests on the journal's mail and times alone, so every fold makes the same one,
    whichever labels it has.
    """

    def __init__(self, ledger: Ledger, join: Join, answers: Answers) -> None:
        self._ledger, self._state, self._join = ledger, ledger.silence, join
        self._answers = answers

    def advance(self, earlier: int) -> None:
        """Follow the ledger to its next record, from the time of its last."""
        ledger, state = self._ledger, self._state
        if self._is_on:
            earned = (ledger.time - earlier) * MAILS_PER_SECOND
            state.allowance = min(state.allowance + earned, LONGEST_STEP_MS * MAILS_PER_SECOND)
            state.clock.advance(earlier, ledger.time)
        else:
            state.next_block = block_id(ledger.offset, 0)

    def take_due(self, leaving: int) -> list[int]:
        """The blocks to teach at the end of this record. Those up to `leaving` are about to go."""
        ledger, state = self._ledger, self._state
        if not self._is_on:
            return []
        now, settings = ledger.time, ledger.settings
        came_by = state.clock.ago(int(settings.silence * 1000), now)
        window = int(settings.label_window * 1000)
        state.clock.forget_before(min(now - LONGEST_STEP_MS, max(came_by, now - window)))
        if leaving >= 0 and (
            state.clock.stopped_lately(now) or ledger.clock.is_catching_up(window)
        ):
            leaving = -1  # their reports may be unread, so their silence means nothing
        due = self._join.mails.blocks_from(state.next_block, came_by, leaving, DUE_AT_ONCE)
        if not due:
            return []
        state.next_block = due[-1] + 1
        chosen = self._sample(due)
        state.recent += [(ledger.offset, block) for block in chosen]
        del state.recent[:-RECENT_BLOCKS]
        return chosen

    def unlabelled_in(self, block: int) -> tuple[list[Excerpt], list[str | None]]:
        """The served mails of a block of which the model knows no label or answer, on any copy.

        It also gives the users for whom the block's mail was served.
        """
        stored = self._join.mails.block(block)
        if stored is None:
            return [], []
        marks = [mail.fingerprint for mail in stored.mails]
        labelled = self._join.labels.labelled_among(marks) | self._answers.taught_among(marks)
        pairs = zip(stored.mails, stored.excerpts(), strict=True)
        texts = [text for mail, text in pairs if mail.served and mail.fingerprint not in labelled]
        return texts, [mail.user for mail in stored.mails if mail.served]

    @property
    def _is_on(self) -> bool:
        # Mail that format 1 served came with the promise that silence teaches nothing.
        return self._ledger.settings.silence > 0 and self._ledger.release.format > 1

    def _sample(self, due: list[int]) -> list[int]:
        """As many whole blocks as the allowance covers, drawn by lot, in their order."""
        state, now, chosen = self._state, self._ledger.time, []
        for place in sorted(range(len(due)), key=lambda n: xxh3_64_intdigest(b"%d" % n, now)):
            if state.allowance <= 0:
                break
            block = self._join.mails.block(due[place])
            # Mail that came with its label was not served, and so was never silent.
            if block and any(mail.served for mail in block.mails):
                state.allowance -= 1000 * len(block.mails)
                chosen.append(due[place])
        return sorted(chosen)
