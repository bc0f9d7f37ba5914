from msgspec.structs import replace

from streamlearn.admin.overview import plain_figures


def rescued(report, mails, labelled_ham):
    counts = {
        "verdicts": {"ham": mails - 2, "spam": 2, "unsure": 0},
        "labelled": {"ham": labelled_ham, "spam": 0},
        "mistakes": {"ham_lost": 2, "spam_missed": 0},
    }
    _, _, figure, _ = plain_figures(replace(report, **counts))
    return f"{figure.name} {figure.number}{figure.words.removeprefix('blocked, then labelled ham')}"


def test_a_share_is_given_only_where_the_labels_support_it(site):
    report = site().report()
    assert rescued(report, 2, 2) == "Rescued 2"
    assert rescued(report, 4000, 2) == "Rescued 2; 0.5 in 1,000 mails"
    assert rescued(report, 4000, 2000) == "Rescued 2; 0.5 in 1,000 mails"
    assert rescued(report, 4000, 4000) == "Rescued 2; 0.5 in 1,000 mails; 0.05% of all ham"
