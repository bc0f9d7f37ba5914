"""How far to believe a label that contradicts the filter."""

import numpy as np

SURE = 3.0  # on true labels, the filter is wrong about 1 in 500 of the mails with such a margin
MEMORY = 500  # such labels
LEAST_TRUST = 0.03  # so that a label that is repeated wins in the end


class LabelNoise:
    """Estimates the share of wrong labels from how often they contradict a sure filter."""

    def __init__(self) -> None:
        self.state = np.zeros(2)  # fading counts: labels of sure mail, and contradictions

    def trust(self, agreement: float, error: float) -> float:
        """The chance that a label is true, given the margin toward it and the filter's error."""
        sure, contradictions = self.state.tolist()
        share = contradictions / (sure + 100)
        # Over a third is not noise: the mail has changed, or only mistakes are being reported.
        doubt = 8 * max(0.0, share - 0.005) * max(0.0, 1 - 3 * share)
        if abs(agreement) > SURE:
            self.state[0] = sure * (1 - 1 / MEMORY) + 1
            self.state[1] = contradictions * (1 - 1 / MEMORY) + (agreement < 0)
        if not doubt:
            return 1.0
        return max(LEAST_TRUST, (1 - error) / (1 - error + error * doubt))
