"""The forms in which a log and a target may be given."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


class Table(Protocol):
    """A frame of pandas, Polars, PyArrow or any library with Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Dataset(Protocol):
    """A Minari dataset."""

    def iterate_episodes(self) -> Iterator[object]: ...


class PolicyFunction(Protocol):
    """A target that gives each state's action, its actions' probabilities, or the `(mean, std)` of a Gaussian."""

    def __call__(self, states: "pd.DataFrame", /) -> "ArrayLike | pd.DataFrame | tuple[ArrayLike, ArrayLike]": ...


class PolicyClassifier(Protocol):
    """A target that is a fitted classifier of actions."""

    classes_: Any

    def predict_proba(self, states: Any, /) -> "ArrayLike": ...


class PolicyPredictor(Protocol):
    """A target that is a model of the one action to take."""

    def predict(self, states: Any, /) -> Any: ...


Source: TypeAlias = "str | PathLike[str] | Table | pd.DataFrame | Dataset"
# None stands for the log's own target columns.
TargetForm: TypeAlias = (
    "str | PathLike[str] | Table | pd.DataFrame | PolicyFunction | PolicyClassifier | PolicyPredictor | None"
)
Targets: TypeAlias = "TargetForm | Sequence[TargetForm] | Mapping[str, TargetForm]"
