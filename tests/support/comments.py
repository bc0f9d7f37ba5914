"""Comments as an application of their own would publish them."""

import csv
import json

FIELDS = ["id=comment_id", "body=comment.text", "sender=comment.author.name", "label=decision"]
MAPPED = [f"--field={field}" for field in FIELDS]


def real_comments(folder):
    """The (text, is spam) of the `messages` corpus's comments, in its order."""
    with (folder / "comments-id.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"] == "1") for row in csv.DictReader(file)]


def comment(number, text, **more):
    said = {"text": text, "author": {"name": f"viewer{number}"}}
    return json.dumps({"comment_id": f"c{number}", "comment": said, **more}, ensure_ascii=False)


def decision(number, is_spam):
    return json.dumps({"comment_id": f"c{number}", "decision": "spam" if is_spam else "ham"})
