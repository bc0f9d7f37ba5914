"""The spam filter: its verdicts, its scoreboard, its model file, and the models that it takes."""

from typing import TYPE_CHECKING

from streamlearn.lazy import lazy_names

if TYPE_CHECKING:
    from streamlearn.filter.compiling import compile_kernels
    from streamlearn.filter.model_file import ModelFileError
    from streamlearn.filter.receipt import Receipt, Served
    from streamlearn.filter.spam_filter import SpamFilter
    from streamlearn.models.adapter import AddedModel, as_added_model
    from streamlearn.models.builtin import BuiltinScorer
    from streamlearn.models.experience import Experience
    from streamlearn.models.scorer import Scorer
    from streamlearn.models.versions import VERSIONS, Versions
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "compiling": "compile_kernels",
            "model_file": "ModelFileError",
            "receipt": "Receipt Served",
            "spam_filter": "SpamFilter",
            ".models.adapter": "AddedModel as_added_model",
            ".models.builtin": "BuiltinScorer",
            ".models.experience": "Experience",
            ".models.scorer": "Scorer",
            ".models.versions": "VERSIONS Versions",
        },
    )

__all__ = [
    "VERSIONS",
    "AddedModel",
    "BuiltinScorer",
    "Experience",
    "ModelFileError",
    "Receipt",
    "Scorer",
    "Served",
    "SpamFilter",
    "Versions",
    "as_added_model",
    "compile_kernels",
]
