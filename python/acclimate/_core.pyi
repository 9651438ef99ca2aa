from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]
_Labels = Sequence[tuple[_Array, _Array, _Array]]
_Read = Callable[[int], NDArray[np.uint8]]
_Report = Callable[[str, int, int], None] | None

class Growth:
    max_depth: int
    candidates: int
    min_samples: int
    svm_samples: int
    svm_cost: float
    patch_share: float

class Method:
    __members__: ClassVar[dict[str, Method]]
    name: str

class Adaptation:
    method: Method
    source_weight: float
    node_cost: float
    path_cost: float
    tree_share: float

class Grid:
    def __init__(self, rows: int, cols: int, channels: int, spatial: bool, /) -> None: ...

class ClassifierTraining:
    def __init__(
        self, grid: Grid, classes: int, trees: int, growth: Growth, widen_search: bool, /
    ) -> None: ...

class Classifier:
    metadata: str
    @property
    def classes(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @staticmethod
    def train(
        rows: _Array,
        labels: _Array,
        weights: _Array,
        settings: ClassifierTraining,
        seed: int,
        threads: int,
        /,
    ) -> Classifier: ...
    def adapt(
        self,
        rows: _Array,
        labels: _Array,
        weights: _Array,
        adaptation: Adaptation,
        seed: int,
        threads: int,
        /,
    ) -> Classifier: ...
    def probabilities(self, rows: _Array, threads: int, /) -> NDArray[np.float64]: ...
    def encode(self) -> bytes: ...

class DetectorTraining:
    trees: int
    rounds: int
    compact: bool
    growth: Growth

class BoxCount:
    used: int
    too_small: int

class LearntDetector:
    detector: Detector
    boxes: list[BoxCount]

class Detector:
    @property
    def is_kit(self) -> bool: ...
    @property
    def default_method(self) -> Method: ...
    def kit(self) -> Detector: ...
    @property
    def pixel_range(self) -> tuple[float, float] | None: ...
    def with_pixel_range(self, low: float, high: float, /) -> Detector: ...
    def get_min_heights(self, requested_height: float, /) -> list[float]: ...
    @property
    def names(self) -> list[str]: ...
    @staticmethod
    def train(
        labels: _Labels,
        read: _Read,
        names: Sequence[str],
        settings: DetectorTraining,
        seed: int,
        threads: int,
        report: _Report,
        /,
    ) -> LearntDetector: ...
    def adapt(
        self,
        labels: _Labels,
        read: _Read,
        adaptation: Adaptation,
        seed: int,
        threads: int,
        report: _Report,
        /,
    ) -> LearntDetector: ...
    def detect(
        self, pixels: NDArray[np.uint8], threads: int, min_height: float = ...
    ) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64]]: ...
    def encode(self) -> bytes: ...

def decode(data: bytes, /) -> Classifier | Detector: ...
def scatter_rows(
    rows: _Array, index: _Array, weights: _Array, table_rows: int, /
) -> NDArray[np.float32]: ...
def difficulty(
    boxes: _Array,
    offsets: _Array,
    scores: _Array | None,
    threshold: float,
    threads: int,
    single: bool,
    /,
) -> NDArray[np.float64]: ...

# These two exist only in a build with CUDA. Arrays are given by their device addresses.
def difficulty_cuda(
    boxes: int,
    box_count: int,
    offsets: int,
    image_count: int,
    scores: int,
    threshold: float,
    single: bool,
    out: int,
    workspace: int,
    device: int,
    stream: int,
    check: bool,
    /,
) -> None: ...
def difficulty_workspace(box_count: int, /) -> int: ...
def match(
    detection_images: _Array,
    detections: _Array,
    ground_truth_images: _Array,
    ground_truth: _Array,
    ignored: _Array,
    difficult: _Array,
    min_iou: float,
    min_intersection_over_area: float,
    skip_matched: bool,
    /,
) -> NDArray[np.int64]: ...
def stage_seconds() -> list[tuple[str, float]]: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def solve_qp(
    rows: _Array,
    hinges: Sequence[tuple[int, float, float, float]],
    prior: _Array,
    has_bias: bool,
    rounds: int = ...,
    warm_start_epochs: int = ...,
    osqp_iterations: int = ...,
) -> tuple[NDArray[np.float32], float]: ...
def cells(pixels: NDArray[np.uint8], cell_size: int) -> NDArray[np.uint8]: ...
