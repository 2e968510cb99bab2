"""The insides of a server that runs in this process: its workers, and its waits."""

from contextlib import contextmanager


def workers_of(server):
    return [worker.system_process for worker in server.service.pool.workers]


def worker_of(server, remote):
    return server.service.replica.held[remote.id].remote.worker.system_process


def leave_idle(server, remote):
    """As if it had had no call for longer than the time-out."""
    server.service.replica.held[remote.id].used_at -= server.service.settings.idle_timeout_s


def change_settings(server, **settings):
    """A short time-out would also hit the calls that set a test up."""
    vars(server.service.settings).update(settings)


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
