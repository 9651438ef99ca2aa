import pytest

from acclimate.deep.collapse import find_degraded_metrics


def make_metrics(source_ap50=0.6, agreement=0.9, candidates=300, **counts):
    found = {f"found/{name}": count for name, count in counts.items()}
    return {"source_ap50": source_ap50, "agreement": agreement, "candidates": candidates, **found}


HEALTHY = make_metrics(person=100, car=50)
ACCEPTED = {
    "one class loses its false positives while source AP triples": [
        make_metrics(0.2, person=24, car=30),
        make_metrics(0.6, person=0, car=35),
    ],
    "the only detected class loses its false positives while source AP triples": [
        make_metrics(0.1, person=24, car=0),
        make_metrics(0.3, agreement=0, person=0, car=0),
    ],
    "the dominant class falls at constant source AP": [
        make_metrics(person=400, car=5),
        make_metrics(person=0, car=5),
    ],
    "source AP rises over several checks": [
        make_metrics(0.2, 0.9, person=200),
        make_metrics(0.28, 0.6, person=90),
        make_metrics(0.39, 0.4, person=30),
        make_metrics(0.39, 0.4, person=30),
    ],
    "agreement was measured on two detections": [
        make_metrics(agreement=1, person=2),
        make_metrics(agreement=0.4, person=60),
    ],
    "nothing was ever detected": [make_metrics(0, 0, 0, person=0)] * 2,
}
REJECTED = {
    "source_ap50 fell from 0.6 to 0.25": [
        HEALTHY,
        make_metrics(0.4, person=100, car=50),
        make_metrics(0.25, person=100, car=50),
    ],
    "agreement fell from 0.9 to 0.2": [HEALTHY, make_metrics(0.65, 0.2, person=100, car=50)],
    "target detections fell from 150 to 12": [HEALTHY, make_metrics(person=9, car=3)],
    "target detections fell from 100 to 5": [make_metrics(person=100), make_metrics(person=5)],
    "no target detection reaches a score of 0.1": [
        make_metrics(0.2, person=100, car=50),
        make_metrics(0.6, 0, candidates=0, person=0, car=0),
    ],
}


@pytest.mark.parametrize("checks", ACCEPTED.values(), ids=ACCEPTED)
def test_improvement_is_not_a_collapse(checks):
    for index, current in enumerate(checks):
        assert find_degraded_metrics(checks[:index], current) == []


@pytest.mark.parametrize(("expected", "checks"), REJECTED.items(), ids=REJECTED)
def test_collapse_names_the_degraded_metric(expected, checks):
    assert find_degraded_metrics(checks[:-1], checks[-1]) == [expected]
