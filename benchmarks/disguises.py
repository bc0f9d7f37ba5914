"""How much of the unseen spam that is caught when plain gets through in each disguise.

python -m benchmarks.disguises
"""

from tests.support.corpora import labelled_mail, unpacked
from tests.support.disguises import DISGUISES, VISIBLE_PADDING, points_lost

CORPORA = ["enron1", "enron2", "enron3", "spamassassin"]


def main():
    names = DISGUISES | VISIBLE_PADDING
    results = [points_lost(labelled_mail(unpacked(corpus)), names) for corpus in CORPORA]
    print(f"{'% lost (of spam caught when plain)':36}" + "".join(f"{c:>15}" for c in CORPORA))
    for name in names:
        cells = (f"{result[name][1]:.1f} ({result[name][0]})" for result in results)
        print(f"{name:36}" + "".join(f"{cell:>15}" for cell in cells))


if __name__ == "__main__":
    main()
