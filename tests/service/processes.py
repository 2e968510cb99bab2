"""The worker processes of a server that runs in this process."""

from contextlib import contextmanager


def workers_of(server):
    return [worker.system_process for worker in server.service.pool.workers]


def worker_of(server, remote):
    return server.service.replica.held[remote.id].remote.worker.system_process


@contextmanager
def workers_held_up(server):
    workers = workers_of(server)
    for worker in workers:
        worker.suspend()
    try:
        yield
    finally:
        for worker in workers:
            worker.resume()
