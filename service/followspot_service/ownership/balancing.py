"""Moves sessions between workers while their load is uneven."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from time import monotonic

from followspot_protocol import ProtocolError
from followspot_service.ownership.held import HeldSession
from followspot_service.workers.balance import moves
from followspot_service.workers.pool import Pool
from followspot_service.workers.process import WorkerLost
from followspot_service.workers.remote import Worker

_PERIOD_S = 1.0


async def keep_balanced(pool: Pool, sessions: Collection[HeldSession]) -> None:
    """`sessions` is a live view. The time that moves take is left out of every measurement."""
    earlier: dict[HeldSession, float] = {}
    while True:
        started_at = monotonic()
        for held in sessions:
            held.remote.claimed_s = 0.0
        await asyncio.sleep(_PERIOD_S)
        elapsed_s = monotonic() - started_at
        latest = {held: min(held.remote.claimed_s / elapsed_s, 1.0) for held in sessions}
        demands: dict[Worker, dict[HeldSession, float]] = {worker: {} for worker in pool.workers}
        for held, demand in latest.items():
            # Only what lasts for two periods counts: a burst is over before a move could help.
            demands.get(held.remote.worker, {})[held] = min(demand, earlier.get(held, 0.0))
        earlier = latest
        for held, worker in moves(demands):
            earlier = {}
            with suppress(ProtocolError, WorkerLost):  # no memory for it, or a worker died
                await held.move_to(pool.session_on(worker))
