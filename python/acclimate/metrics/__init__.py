"""VOC AP, COCO AP and the log-average miss rate."""

from acclimate.data.coco_results import read_coco_results
from acclimate.metrics.by_difficulty import evaluate_by_difficulty
from acclimate.metrics.evaluation import Evaluation, Metrics, evaluate, miss_rate_curve

__all__ = [
    "Evaluation",
    "Metrics",
    "evaluate",
    "evaluate_by_difficulty",
    "miss_rate_curve",
    "read_coco_results",
]
