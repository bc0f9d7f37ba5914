"""The options that say how a user's own records are read."""

from typing import TYPE_CHECKING

from streamlearn.cli.options import option

if TYPE_CHECKING:
    from streamlearn.mail.mapping import RecordFormat

field_option = option(
    "--field",
    "fields",
    multiple=True,
    metavar="NAME=PATH",
    help="Where your own records have the id, body, sender, user, label or features.NAME, as in "
    "body=comment.text. A NAME such as feedback.id is for feedback alone. Repeatable.",
)
decoder_option = option(
    "--decoder",
    metavar="MODULE:FUNCTION",
    help="Turns a record's bytes into a dict, for Avro, Protobuf or anything else.",
)


def record_format(
    fields: tuple[str, ...], decoder: str | None, feedback_decoder: str | None = None
) -> "RecordFormat":
    """The format that the options' values describe."""
    from streamlearn.mail.mapping import RecordFormat, import_decoder

    decoders = (import_decoder(path) if path else None for path in (decoder, feedback_decoder))
    return RecordFormat(fields, *decoders)


RECORD_OPTIONS = (
    field_option,
    decoder_option,
    option("--feedback-decoder", metavar="MODULE:FUNCTION", help="If feedback needs another one."),
)
