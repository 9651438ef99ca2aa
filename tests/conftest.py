import pytest
from hypothesis import settings

from acclimate.demo import write_scenes
from acclimate.forest import ForestDetector

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each file in one process, and the files that share the robot's build directory too."""
    for item in items:
        builds_robot = item.path.name in ("test_robot.py", "test_benchmarks.py")
        item.add_marker(pytest.mark.xdist_group("robot" if builds_robot else item.path.stem))


@pytest.fixture(scope="session")
def day(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("day"), "day", 40, seed=1)


@pytest.fixture(scope="session")
def day_test(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("day-test"), "day", 20, seed=2)


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("night"), "night", 10, seed=3)


@pytest.fixture(scope="session")
def night_test(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("night-test"), "night", 20, seed=4)


@pytest.fixture(scope="session")
def forest_detector(day):
    return ForestDetector.train(day, trees=16, rounds=2)
