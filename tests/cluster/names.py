"""Stands in for Docker's name server, so that HAProxy finds replicas as it does under compose."""

import socket
import struct
from socketserver import BaseRequestHandler, UDPServer

HEADER = struct.Struct("!6H")
ANSWER_FLAGS = 0x8580
TYPE_A = 1
QUESTION_NAME = 0xC000 | HEADER.size


class NameServer(UDPServer):
    """Answers every IPv4 question with `addresses`."""

    def __init__(self, addresses):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.addresses = addresses


class _Answer(BaseRequestHandler):
    def handle(self):
        query, sender = self.request
        question = query[HEADER.size : query.index(0, HEADER.size) + 5]
        wanted_type, _ = struct.unpack("!2H", question[-4:])
        records = [
            struct.pack("!3HIH", QUESTION_NAME, TYPE_A, 1, 600, 4) + socket.inet_aton(address)
            for address in (self.server.addresses if wanted_type == TYPE_A else [])
        ]
        header = HEADER.pack(HEADER.unpack_from(query)[0], ANSWER_FLAGS, 1, len(records), 0, 0)
        sender.sendto(header + question + b"".join(records), self.client_address)
