"""The result of an adaptation, for either engine: its outcome, message and exit status."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from acclimate.metrics import Evaluation

# The smallest change in AP50, in percentage points, that counts as a gain or as harm.
MIN_CHANGE_POINTS = 1
_MAX_NAMED_CLASSES = 5


class Outcome(StrEnum):
    """What an adaptation did to the model."""

    IMPROVED = "improved"
    NEUTRAL = "neutral"
    HARMED = "harmed"
    UNMEASURED = "unmeasured"
    UNCHANGED = "unchanged"


_SUMMARIES = {
    Outcome.IMPROVED: "It helped",
    Outcome.NEUTRAL: "Little changed",
    Outcome.HARMED: "It hurt",
    Outcome.UNMEASURED: "The gain on new images is unmeasured",
}


@dataclass(frozen=True)
class Verdict:
    """The result of an adaptation.

    Attributes:
        outcome: "improved", "neutral" or "harmed" by the change in mean AP50 on the check set,
            "unmeasured" if there is no valid comparison, or "unchanged" if the weights are.
        message: The outcome in one or two sentences.
        before: The initial model's metrics on the check set. None with no check set, or for a kit.
        after: The adapted model's metrics on the check set. None with no check set.
        notes: Qualifications, such as rounds that were rolled back or classes that lost AP50.
        check_image_count: The number of images in the check set.
        overlap_image_count: The number of check images that the model was also adapted to.
    """

    outcome: Outcome
    message: str
    before: Evaluation | None = None
    after: Evaluation | None = None
    notes: tuple[str, ...] = ()
    check_image_count: int = 0
    overlap_image_count: int = 0

    @property
    def exit_status(self) -> int:
        """3 if the model is unchanged, 4 if it is harmed, and otherwise 0."""
        return {Outcome.UNCHANGED: 3, Outcome.HARMED: 4}.get(self.outcome, 0)

    def as_dict(self) -> dict[str, Any]:
        """Return the fields and `exit_status` as JSON values."""
        return vars(self) | {
            "outcome": self.outcome.value,
            "before": self.before and self.before.as_dict(),
            "after": self.after and self.after.as_dict(),
            "notes": list(self.notes),
            "exit_status": self.exit_status,
        }


def classify_change(before: float, after: float) -> Outcome:
    """Return "improved", "neutral" or "harmed" for two AP50 fractions."""
    points = round(100 * (after - before), 9)  # 0.58 - 0.57 is under 0.01 in floating point.
    if abs(points) < MIN_CHANGE_POINTS:
        return Outcome.NEUTRAL
    return Outcome.IMPROVED if points > 0 else Outcome.HARMED


def format_change(before: float, after: float) -> str:
    """Return the difference of two fractions in percentage points, with its sign."""
    return f"{100 * (after - before):+z.1f}"


def build_verdict(
    before: Evaluation | None,
    after: Evaluation | None,
    *,
    changed: bool = True,
    notes: Sequence[str] = (),
    check_image_count: int = 0,
    overlap_image_count: int = 0,
    supervised: bool = False,
) -> Verdict:
    """Decide the outcome of an adaptation from its metrics on the check set.

    Args:
        before: The initial model's metrics, or None if it cannot detect.
        after: The adapted model's metrics, or None if there is no check set.
        changed: Whether the adapted model differs from the initial one.
        notes: The engine's own notes.
        check_image_count: The number of images in the check set.
        overlap_image_count: The number of those that the model was adapted to.
        supervised: Whether adaptation used the labels of its images.

    Returns:
        The verdict, whose notes also name each class that lost AP50.
    """
    if not changed:
        outcome, message = Outcome.UNCHANGED, "The model is unchanged: adaptation had no effect."
        if after is not None:
            message += f" AP50 on the check set is {after.ap50:.1%}."
    elif after is None:
        outcome = Outcome.UNMEASURED
        message = "No labelled check set was given (--check), so the gain is unmeasured."
    elif before is None:
        outcome = Outcome.UNMEASURED
        message = (
            f"AP50 on the check set is {after.ap50:.1%}. The gain is unmeasured, "
            "because a kit cannot detect before it is adapted."
        )
    else:
        outcome = classify_change(before.ap50, after.ap50)
        is_training_set = supervised and overlap_image_count == check_image_count > 0
        if is_training_set and outcome is not Outcome.HARMED:
            outcome = Outcome.UNMEASURED
        message = (
            f"{_SUMMARIES[outcome]}: AP50 on the check set went from {before.ap50:.1%} "
            f"to {after.ap50:.1%}."
        )
        notes = [*notes, *_describe_harmed_classes(before, after)]
    if changed and overlap_image_count:
        message += (
            f" The model was adapted to {overlap_image_count} of these {check_image_count} images, "
            "so its AP50 on new images may be lower."
        )
    return Verdict(
        outcome, message, before, after, tuple(notes), check_image_count, overlap_image_count
    )


def _describe_harmed_classes(before: Evaluation, after: Evaluation) -> list[str]:
    """Return a note on the classes that lost most AP50, or `[]` if the mean already shows it."""
    pairs = {name: (before.per_class[name].ap50, m.ap50) for name, m in after.per_class.items()}
    harmed = [
        f"{name} ({format_change(*pair)})"
        for name, pair in sorted(pairs.items(), key=lambda item: item[1][1] - item[1][0])
        if classify_change(*pair) is Outcome.HARMED
    ]
    if not harmed or len(pairs) == 1:
        return []
    names = ", ".join(harmed[:_MAX_NAMED_CLASSES])
    suffix = ", ..." if len(harmed) > _MAX_NAMED_CLASSES else "."
    return [f"AP50 fell for {len(harmed)} of {len(pairs)} classes: {names}{suffix}"]
