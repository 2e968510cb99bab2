import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """A network between client and server, whose present connections can be cut or frozen."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.port, self._fates = port, []
        self._ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def finish_request(self, near, address):
        self._fates.append(fate := [])
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            while not fate:
                for end in select.select([near, far], [], [], 0.01)[0]:
                    if fate:
                        break
                    if not (data := end.recv(2**16)):
                        return
                    (far if end is near else near).sendall(data)
            if fate[0] == "freeze":
                self._ended.wait()

    def disturb(self, how):
        for fate in self._fates:
            fate.append(how)

    def server_close(self):
        self._ended.set()
        self.shutdown()
        super().server_close()
