"""A slow network, as a relay on the loopback interface."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def slow_relay(address, delay=0.3):
    """Yields an address that leads to `address`. A server's last words and its hang-up arrive in one packet."""
    host, port = address.split(":")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            with socket.create_connection((host, port)) as server, suppress(OSError):
                while True:
                    if client in select.select([client, server], [], [])[0]:
                        if not (asked := client.recv(2**16)):
                            return
                        server.sendall(asked)
                        continue
                    answer, hung_up = b"", False
                    while not hung_up and select.select([server], [], [], delay)[0]:
                        answer += (more := server.recv(2**16))
                        hung_up = not more
                    client.sendall(answer, socket.MSG_MORE if hung_up else 0)
                    if hung_up:
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield f"127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()
