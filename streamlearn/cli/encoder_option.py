"""The option --encoder. A command gets it as `encoder`, a dict that is empty unless it is given."""

from typing import Any

from streamlearn.cli.options import option, option_group

encoder_option = option(
    "--encoder",
    metavar="NAME",
    help="Add a sentence encoder's view: Xenova/all-MiniLM-L6-v2, NAME@COMMIT on the model hub, a "
    "folder, or `off`. It needs the extra `streamlearn[encoder]`.",
)


def chosen_encoder(encoder: str | None) -> dict[str, Any]:
    """Load the encoder, and give its id as a field of `Settings` or a parameter of a filter."""
    if encoder is None:
        return {}
    if encoder.lower() == "off":
        return {"encoder": None}
    from streamlearn.mail.encoder import SentenceEncoder

    return {"encoder": SentenceEncoder(encoder).id}


encoder_options = option_group("encoder", chosen_encoder, encoder_option)
