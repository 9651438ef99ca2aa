"""The forest of local experts as a scikit-learn classifier."""

from __future__ import annotations

import copy
import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from acclimate import _core
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.forest.saving import write_model
from acclimate.forest.settings import DEFAULT_METHOD, adaptation, whole_number
from acclimate.outputs import OutputKind
from acclimate.threads import thread_count

# The core looks for NaN as it reads the rows, which saves a pass over them.
_TABLE: dict[str, Any] = {
    "dtype": (np.float64, np.float32),
    "order": "C",
    "ensure_all_finite": False,
}
_DEFAULT = _core.Growth()


class LocalExpertForest(ClassifierMixin, BaseEstimator):
    """A random forest whose split nodes are linear SVMs, and which adapts without source data.

    `feature_grid=(rows, cols, channels)` says that a row of X is a row-major grid, so experts see
    rectangles of it. Without it they see random subsets of columns. Each node tries `n_candidates`
    of them, spanning up to `patch_share` of each side, and fits each an SVM with C = `svm_cost`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int = _DEFAULT.max_depth,
        feature_grid: tuple[int, int, int] | None = None,
        n_candidates: int | None = None,
        min_samples_split: int = _DEFAULT.min_samples,
        svm_cost: float = _DEFAULT.svm_cost,
        patch_share: float = _DEFAULT.patch_share,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.feature_grid = feature_grid
        self.n_candidates = n_candidates
        self.min_samples_split = min_samples_split
        self.svm_cost = svm_cost
        self.patch_share = patch_share
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> LocalExpertForest:
        """Grow the forest on source samples."""
        rows, names = validate_data(self, X, y, **_TABLE)
        check_classification_targets(names)
        classes, labels = np.unique(names, return_inverse=True)
        if len(classes) < 2:
            raise AcclimateError("y holds one class only; a forest needs at least two")
        trees = whole_number("n_estimators", self.n_estimators, 1)
        widen = self.n_candidates is None and self.feature_grid is None
        settings = _core.ClassifierTraining(
            self._grid(), len(classes), trees, self._growth(), widen
        )
        weights, threads = _weights(sample_weight, len(rows)), thread_count(self.n_jobs)
        self._model = _core.Classifier.train(rows, labels, weights, settings, self._seed(), threads)
        self.classes_ = classes
        return self

    def adapt(
        self,
        X: ArrayLike,
        y: ArrayLike,
        method: str = DEFAULT_METHOD,
        *,
        sample_weight: ArrayLike | None = None,
        **constants: float,
    ) -> LocalExpertForest:
        """A new forest, adapted to target samples by "blend", "node", "path" or "tree"."""
        check_is_fitted(self, "classes_")
        settings = adaptation(method, constants)
        rows, names = validate_data(self, X, y, reset=False, **_TABLE)
        label_of = {name: label for label, name in enumerate(self.classes_.tolist())}
        if unknown := set(names.tolist()) - label_of.keys():
            raise AcclimateError(
                f"y has classes that the forest was not trained on: {sorted(unknown, key=str)}; "
                f"it knows {list(label_of)}"
            )
        labels = np.array([label_of[name] for name in names.tolist()])
        weights, threads = _weights(sample_weight, len(rows)), thread_count(self.n_jobs)
        adapted = copy.copy(self)
        adapted._model = self._model.adapt(rows, labels, weights, settings, self._seed(), threads)
        return adapted

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The trees' mean posterior, with one column for each of `classes_`."""
        check_is_fitted(self, "classes_")
        rows = validate_data(self, X, reset=False, **_TABLE)
        return self._model.probabilities(rows, thread_count(self.n_jobs))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        predictions: NDArray[Any] = self.classes_[best]
        return predictions

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file, which `acclimate.load` opens.

        Args:
            path: The file to write. An earlier forest is replaced.
            overwrite: Allow replacing a file of another kind.

        Raises:
            AcclimateError: `path` is rejected or cannot be written.
        """
        check_is_fitted(self, "classes_")
        parameters = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        description = {
            "parameters": parameters,
            "classes": self.classes_,
            "class_type": self.classes_.dtype.str,
            "feature_names": getattr(self, "feature_names_in_", None),
        }
        self._model.metadata = json.dumps(description, default=lambda value: value.tolist())
        write_model(path, self._model.encode(), OutputKind.FOREST, overwrite)

    @classmethod
    def _from_core(cls, model: _core.Classifier) -> LocalExpertForest:
        description = json.loads(model.metadata)
        forest = cls(**description["parameters"])
        if forest.feature_grid is not None:
            rows, cols, channels = forest.feature_grid
            forest.feature_grid = (rows, cols, channels)
        forest._model = model
        forest.n_features_in_ = model.columns
        forest.classes_ = np.array(description["classes"], description["class_type"])
        if forest.classes_.shape != (model.classes,):
            raise ValueError("it names the wrong number of classes")
        if description["feature_names"] is not None:
            forest.feature_names_in_ = np.array(description["feature_names"], object)
        return forest

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _grid(self) -> _core.Grid:
        columns = self.n_features_in_
        if self.feature_grid is None:
            return _core.Grid(1, columns, 1, False)
        if np.shape(self.feature_grid) != (3,):
            raise AcclimateError(
                f"feature_grid must be (rows, cols, channels): {self.feature_grid}"
            )
        rows, cols, channels = (whole_number("feature_grid", n, 1) for n in self.feature_grid)
        if rows * cols * channels != columns:
            raise AcclimateError(
                f"feature_grid {self.feature_grid} has {rows * cols * channels} features, "
                f"but X has {columns} columns"
            )
        return _core.Grid(rows, cols, channels, True)

    def _growth(self) -> _core.Growth:
        growth = _core.Growth()
        growth.max_depth = whole_number("max_depth", self.max_depth, 1)
        if self.n_candidates is not None:
            growth.candidates = whole_number("n_candidates", self.n_candidates, 1)
        growth.min_samples = whole_number("min_samples_split", self.min_samples_split, 2)
        growth.svm_cost = float(self.svm_cost)
        growth.patch_share = float(self.patch_share)
        return growth


def _weights(sample_weight: ArrayLike | None, count: int) -> NDArray[Any]:
    if sample_weight is None:
        return np.ones(count)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise AcclimateError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    return np.asarray(weights)
