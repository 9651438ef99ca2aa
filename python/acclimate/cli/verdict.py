"""The last step of each `adapt` command: print the verdict, and exit with its status."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from acclimate.cli.tables import escape_unprintable, percent, print_table

if TYPE_CHECKING:
    from acclimate.metrics import Evaluation
    from acclimate.report import Verdict


def exit_with_verdict(
    verdict: "Verdict",
    model: Path,
    report: Path | None,
    *,
    as_json: bool = False,
    title: str = "Adapted",
) -> NoReturn:
    """Print `verdict` to stdout, and exit with `verdict.exit_status`.

    Args:
        verdict: The result of the adaptation.
        model: The path of the saved model.
        report: The path of the HTML report, or None if none was written.
        as_json: Print one JSON object in place of text.
        title: The text before `model`, such as "Adapted by Blend-Adapt", if the model changed.

    Raises:
        typer.Exit: Always.
    """
    from acclimate.report import Outcome

    if as_json:
        paths = {"model": str(model), "report": report and str(report)}
        print(json.dumps(verdict.as_dict() | paths, indent=2))
    else:
        print(f"{'Saved unchanged' if verdict.outcome is Outcome.UNCHANGED else title}: {model}")
        if report is not None:
            print(f"Report: {report}")
        if verdict.after is not None:
            _print_ap50_table(verdict.before, verdict.after)
        for note in verdict.notes:
            print(escape_unprintable(note))
        print(verdict.message)
    raise typer.Exit(verdict.exit_status)


def _print_ap50_table(before: "Evaluation | None", after: "Evaluation") -> None:
    from acclimate.report.verdict import format_change

    def list_ap50(evaluation: "Evaluation") -> list[float]:
        return [metrics.ap50 for metrics in (*evaluation.per_class.values(), evaluation)]

    columns = {"class": [*after.per_class, "mean"]}
    if before is not None:
        columns["AP50 % before"] = [percent(value) for value in list_ap50(before)]
    columns["AP50 % after"] = [percent(value) for value in list_ap50(after)]
    if before is not None:
        pairs = zip(list_ap50(before), list_ap50(after), strict=True)
        columns["change"] = [format_change(*pair) for pair in pairs]
    print_table(list(columns), zip(*columns.values(), strict=True))
