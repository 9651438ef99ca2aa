"""Both adaptation QPs, written for cvxpy as the docs state them, against the core's OSQP."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acclimate import AcclimateError, _core


def assert_optimal(problem, variables, values):
    """The objective is strongly convex, so a small gap bounds the distance as well."""
    best = problem.solve(cp.CLARABEL)
    exact = variables[0].value.copy()
    fixed = [variable == value for variable, value in zip(variables, values, strict=True)]
    ours = cp.Problem(problem.objective, problem.constraints + fixed).solve(cp.CLARABEL)
    allowed = 3e-4 * best + 1e-4
    assert ours - best <= allowed
    assert np.sum((values[0] - exact) ** 2) <= 2 * allowed


def node_samples(seed, count, size):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(count) % 3, -1.0, 1.0)
    features = (rng.normal(size=(count, size)) + 0.4 * y[:, None]) / np.sqrt(size)
    return features.astype("f4"), y, rng.normal(size=size).astype("f4")


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([2, 15, 200]),
    size=st.sampled_from([1, 6, 70]),
    source_weight=st.sampled_from([0, 1]),
    cost=st.sampled_from([0.01, 1, 30]),
    warm_start=st.sampled_from([0, 60]),
)
def test_node_adapt(seed, count, size, source_weight, cost, warm_start):
    features, y, source = node_samples(seed, count, size)
    hinges = [(k, y[k], 1, cost) for k in range(count)]
    # With no warm start, OSQP alone finds the solution.
    solution = _core.solve_qp(
        features, hinges, source_weight * source, True, warm_start_epochs=warm_start
    )

    psi, bias, slack = cp.Variable(size), cp.Variable(), cp.Variable(count, nonneg=True)
    objective = cp.sum_squares(psi - source_weight * source) / 2 + cost * cp.sum(slack)
    margins = cp.multiply(y, features @ psi + bias) >= 1 - slack
    assert_optimal(cp.Problem(cp.Minimize(objective), [margins]), (psi, bias), solution)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    depth=st.integers(1, 4),
    cost=st.sampled_from([0.01, 0.1, 3]),
    warm_start=st.sampled_from([0, 60]),
)
def test_path_adapt(seed, depth, cost, warm_start):
    rng, nodes, count = np.random.default_rng(seed), 2**depth - 1, 80
    y = rng.choice([-1.0, 1.0], count)
    scores = rng.normal(size=(count, nodes)) + 0.5 * y[:, None]
    retrained = rng.normal(size=nodes).astype("f4")
    path_weights = np.zeros((nodes - nodes // 2, nodes), "f4")
    for path, last in enumerate(range(nodes // 2 + 1, nodes + 1)):
        path_weights[path, [(last >> up) - 1 for up in range(depth)]] = rng.uniform(0, 1, depth)
    biases = rng.normal(size=len(path_weights))
    fixed = scores @ path_weights.T + biases
    hinges = [(p, y[k], 1 - y[k] * fixed[k, p], cost) for k, p in np.ndindex(fixed.shape)]
    thresholds, _ = _core.solve_qp(
        path_weights, hinges, retrained, False, warm_start_epochs=warm_start
    )

    tau, slack = cp.Variable(nodes), cp.Variable(fixed.shape, nonneg=True)
    margins = [
        cp.multiply(y, scores @ weights + weights @ tau + biases[p]) >= 1 - slack[:, p]
        for p, weights in enumerate(path_weights)
    ]
    objective = cp.sum_squares(tau - retrained) / 2 + cost * cp.sum(slack)
    assert_optimal(cp.Problem(cp.Minimize(objective), margins), (tau,), (thresholds,))


def test_a_solve_that_runs_out_of_iterations_is_an_error():
    features, y, source = node_samples(0, 200, 20)
    hinges = [(k, y[k], 1, 10) for k in range(200)]
    with pytest.raises(AcclimateError, match="not solved"):
        _core.solve_qp(features, hinges, source, True, warm_start_epochs=0, osqp_iterations=1)


def test_a_problem_with_nan_is_an_error():
    features, y, source = node_samples(0, 10, 3)
    features[4, 1] = np.nan
    with pytest.raises(AcclimateError, match="not solved"):
        _core.solve_qp(features, [(k, y[k], 1, 1) for k in range(10)], source, True)


@pytest.mark.parametrize("seed", range(6))
def test_nearly_equal_hinges_on_one_row_converge_in_few_rounds(seed):
    margins = np.random.default_rng(seed).normal(0.05, 0.003, 1000)
    hinges = [(0, -1, margin, 0.02) for margin in margins]
    threshold, _ = _core.solve_qp([[1.25]], hinges, [0], False, rounds=6)

    tau = cp.Variable(1)
    objective = cp.sum_squares(tau) / 2 + 0.02 * cp.sum(cp.pos(margins + 1.25 * tau))
    assert_optimal(cp.Problem(cp.Minimize(objective)), (tau,), (threshold,))
