"""The compose stack without containers: HAProxy, two replicas and Valkey, from docker/'s files."""

import re
import signal
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.names import NameServer
from tests.programs import DOCKER, Process, Valkey, find_program, free_port, wait_until

REPLICA_ADDRESSES = ["127.0.0.2", "127.0.0.3"]
# One client, as making one is slow, and a new connection for each call, as processes come and go.
http = httpx.Client(timeout=60, headers={"Connection": "close"})


class HttpProcess(Process):
    def ready(self):
        try:
            return http.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False


class Replica(HttpProcess):
    def __init__(self, folder, address, port, store, trackers, workers=1):
        self.url, self.workers = f"http://{address}:{port}", workers
        settings = {"HOST": address, "PORT": port, "STORE": store, "PRELOAD": ",".join(trackers)}
        settings["WORKERS"] = workers
        settings["MAX_WAIT_MS"] = 60_000  # a busy machine must not count as an overloaded server
        variables = {f"FOLLOWSPOT_{name}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "followspot_cli", "serve"]
        super().__init__(command, folder / f"replica-{address}-{port}.log", variables)

    def metric(self, name):
        families = text_string_to_metric_families(http.get(f"{self.url}/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(sample.value for sample in samples if sample.name == f"followspot_{name}")

    def stream_count(self):
        return self.metric("streams")


class Proxy(HttpProcess):
    def __init__(self, folder, name_server, replica_port):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        variables = {
            "PROXY_BIND": address,
            "PROXY_DNS": f"127.0.0.1:{name_server.server_address[1]}",
            "PROXY_REPLICAS": f"replica:{replica_port}",
        }
        command = [find_program("haproxy"), "-db", "-f", DOCKER / "haproxy.cfg"]
        super().__init__(command, folder / "haproxy.log", variables)

    def replicas_up(self, backend="replicas"):
        latest = dict(re.findall(rf"Server {backend}/(\w+).*? is (UP|DOWN)", self.log.read_text()))
        return list(latest.values()).count("UP")


class Stack:
    def __init__(self, folder, name_server, trackers):
        port = free_port()
        self.store = Valkey(folder)
        self.replicas = [
            Replica(folder, address, port, self.store.url, trackers)
            for address in REPLICA_ADDRESSES
        ]
        self.proxy = Proxy(folder, name_server, port)
        self.url = self.proxy.url
        self.processes = [self.store, *self.replicas, self.proxy]

    def heal(self):
        """Start whatever is not running, and wait until the proxy uses both replicas."""
        for process in self.processes:
            if process.child:
                process.send(signal.SIGCONT)
            process.start()
        wait_until(lambda: self.proxy.replicas_up() == len(self.replicas))

    def busiest(self):
        return max(self.replicas, key=Replica.stream_count)


def has_spare_loopback_addresses():
    """Linux does; macOS has only 127.0.0.1."""
    try:
        socket.create_server((REPLICA_ADDRESSES[0], 0)).close()
    except OSError:
        return False
    return True


@contextmanager
def running_stack(folder, trackers):
    with ExitStack() as cleanup:
        name_server = cleanup.enter_context(NameServer(REPLICA_ADDRESSES))
        threading.Thread(target=name_server.serve_forever, daemon=True).start()
        cleanup.callback(name_server.shutdown)
        stack = Stack(folder, name_server, trackers)
        for process in stack.processes:
            cleanup.callback(process.stop, signal.SIGKILL)
        stack.heal()
        yield stack
