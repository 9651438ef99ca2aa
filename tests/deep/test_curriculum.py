from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from acclimate import Detections, read_images
from acclimate.deep import curriculum, resolve_config
from acclimate.deep.config import CurriculumConfig
from acclimate.deep.lessons import Opinion
from acclimate.deep.measures import choose_measure
from acclimate.deep.session import Session
from acclimate.scoring import easy_to_hard
from helpers import sample


def squares(name, count, side, size=(600, 600), **options):
    return sample(name, [[0, 0, side, side]] * count, size=size, **options)


def order(*samples):
    measure = choose_measure(resolve_config("cpu", {"model": {"max_side": 600}}), None, None)
    return [[samples[i].name for i in batch] for batch in easy_to_hard(measure(samples), 3)]


def test_few_large_objects_come_first_and_none_last():
    samples = [squares("none", 0, 0), squares("many", 9, 20), squares("large", 1, 200)]
    samples += [squares(f"tie{i}", 1, 50) for i in range(3)]
    assert order(*samples) == [["large", "tie0"], ["tie1", "tie2"], ["many", "none"]]


def test_neither_resolution_nor_uncertain_boxes_pass_for_ease():
    huge, plain = squares("huge", 1, 300, (6000, 6000)), squares("plain", 1, 50)
    unsure = squares("unsure", 1, 500, ignored=[True])
    assert order(unsure, huge, plain) == [["plain"], ["huge"], ["unsure"]]


def test_the_papers_schedule():
    rounds = curriculum.rounds(resolve_config("paper").curriculum)
    assert rounds[0][1] == 50_000
    assert [(k, end - start) for k, start, end in rounds] == [(1, 50), (2, 50), *[(3, 100)] * 4]


@given(st.integers(10, 3000), st.integers(1, 10), st.integers(1, 999), st.integers(1, 999))
def test_any_schedule_takes_every_step_and_reaches_every_batch(steps, batches, stage, relabel):
    config = CurriculumConfig(
        steps=steps, batches=batches, stage_steps=stage, relabel_every=relabel
    )
    stages, starts, ends = np.transpose(curriculum.rounds(config))
    lengths = ends - starts
    assert sum(lengths) == steps
    assert max(lengths) <= relabel
    assert list(stages) == sorted(stages)
    assert set(stages) == set(range(1, batches + 1))


def pools_taught(source, target, opinions):
    """The target images that each of three rounds would train on."""
    taught = []
    config = resolve_config("cpu", {"curriculum": {"warmup_steps": 0, "steps": 3}})

    def train(_name, mixture, until):
        taught.append(mixture[0][0])
        trainer.step = until

    averaged = SimpleNamespace(eval=lambda: None)
    trainer = SimpleNamespace(
        session=Session(config), averaged=averaged, step=0, extra_state={}, train=train
    )
    measure, monitor = choose_measure(config, source, target), SimpleNamespace(check=lambda: None)
    curriculum.self_paced_learning(trainer, source, target, opinions, measure, monitor)
    return taught


def test_with_a_labeller_an_image_is_drawn_once_for_each_label_up_to_six(day, night, monkeypatch):
    def with_objects(image, count):
        boxes = np.array([[20.0 * i, 0, 20 * i + 10, 10] for i in range(count)]).reshape(-1, 4)
        scores, labels = np.ones(count), np.zeros(count, int)
        return image.with_detections(Detections(boxes, scores, labels, day.classes))

    target = read_images(night)
    found = [with_objects(image, count) for count, image in enumerate(target.samples)]
    monkeypatch.setattr(curriculum, "detect_all", lambda *_: found)
    pool = pools_taught(day, target, [Opinion(s, np.array([0.75, 0.75])) for s in found])[-1]
    names = [s.name for s in pool]
    assert [names.count(s.name) for s in found] == [0, 1, 2, 3, 4, 5, 6, 6, 6, 6]


def test_the_loop_widens_from_easy_images_to_all_with_fresh_labels(day, night, monkeypatch):
    calls = iter(range(999))

    def detect():
        """Later images get larger boxes, and the first gets nothing confident."""
        call = next(calls)
        side, best = 10 + call % 10 + call // 10 / 10, 0.9 if call % 10 else 0.3
        boxes, scores = np.array([[0, 0, side, side]] * 3), np.array([best, 0.5, 0.05])
        return Detections(boxes, scores, np.zeros(3, int), day.classes)

    def detect_all(_session, _detector, images):
        return [s.with_detections(detect().above(0.2)) for s in images]

    monkeypatch.setattr(curriculum, "detect_all", detect_all)
    taught = pools_taught(day, read_images(night), None)

    numbers = [[int(s.name[:4]) for s in lessons] for lessons in taught]
    assert numbers == [[9, 8, 7, 6], [9, 8, 7, 6, 5, 4, 3], [9, 8, 7, 6, 5, 4, 3, 2, 1]]
    assert [lessons[0].boxes[0, 2] for lessons in taught] == [19, 19.1, 19.2]
    assert taught[0][0].ignored.tolist() == [False, True]
