"""Running tasks as the runner does."""

from gnnx.graphs.space import Features, GraphSpace
from gnnx.workers.solve import solve_tasks
from gnnx.workers.tasks import Task
from tests.support.networks import margin_problem, random_network


def answers_to(task, backend, **more):
    answers = {}
    assert not solve_tasks([task], backend, lambda _, goal, answer: answers.update({goal: answer}), **more)
    return [answers[goal] for goal in range(len(task.problem.goals))]


def long_search():
    """A search of many shards that lasts long enough to be interrupted, and whose answer no warm start gives away."""
    space = GraphSpace(9, Features.constant())
    network = random_network(space, 1, ("sum", "attention", "sum"), width=24, act="tanh")
    return Task(margin_problem(network, space, [0]), "search", 600, threads=1, improve=False)
