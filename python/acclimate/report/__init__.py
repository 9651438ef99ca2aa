"""The verdict of an adaptation, and self-contained HTML reports."""

from acclimate.report.adaptation import assess_adaptation
from acclimate.report.evaluation import write_evaluation_report
from acclimate.report.verdict import Outcome, Verdict

__all__ = ["Outcome", "Verdict", "assess_adaptation", "write_evaluation_report"]
