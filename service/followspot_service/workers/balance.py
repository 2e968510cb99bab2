"""Which sessions to move, so that the workers are equally loaded."""

from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

WorkerT = TypeVar("WorkerT", bound=Hashable)
SessionT = TypeVar("SessionT", bound=Hashable)

_IDLE = 0.01
_BUSY = 0.6
"""Below this, a worker's sessions hardly wait for each other."""
_UNEVEN = 0.25
"""A smaller gap, as a share of the highest load, is not worth pausing a session for."""
_LARGEST_MOVE = 0.75
"""Of the gap. A move that is as large as the gap would only swap the two loads."""


def moves(
    demands: Mapping[WorkerT, Mapping[SessionT, float]],
) -> Iterator[tuple[SessionT, WorkerT]]:
    """A session's demand is the share of time in which it had work running or waiting.

    Unlike time spent working, that tells five streams on a saturated worker from one.
    """
    movable = {worker: dict(sessions) for worker, sessions in demands.items()}
    loads = {worker: sum(sessions.values()) for worker, sessions in demands.items()}
    for _ in demands:
        busiest, idlest = max(loads, key=loads.__getitem__), min(loads, key=loads.__getitem__)
        gap, sessions = loads[busiest] - loads[idlest], movable[busiest]
        fitting = [one for one, demand in sessions.items() if _IDLE < demand < _LARGEST_MOVE * gap]
        if loads[busiest] < _BUSY or gap < _UNEVEN * loads[busiest] or not fitting:
            return
        session = min(fitting, key=lambda one: abs(gap - 2 * sessions[one]))
        demand = sessions.pop(session)
        loads[busiest] -= demand
        loads[idlest] += demand
        yield session, idlest
