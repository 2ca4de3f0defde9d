"""A TCP proxy on loopback, for links that break."""
import contextlib
import socket
import threading
import time

from support.ports import LOOPBACK, free_port


class Link:
    def __init__(self, client: socket.socket, server: socket.socket, bytes_per_s: int | None) -> None:
        self.client, self.server = client, server
        self._bytes_per_s = bytes_per_s
        self.server_side_port: int = server.getsockname()[1]
        self.flowing = threading.Event()
        self.flowing.set()

    def start(self) -> None:
        for source, sink in ((self.client, self.server), (self.server, self.client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=(source, sink), daemon=True).start()

    def silence(self) -> None:
        """Forward nothing more, not even the other end's closing, as when a cable is pulled."""
        self.flowing.clear()

    def cut(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def _forward(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.flowing.wait():
                sink.sendall(data)
                if self._bytes_per_s:
                    time.sleep(len(data) / self._bytes_per_s)
        self.flowing.wait()
        self.cut()
        source.close()


class Proxy:
    def __init__(self, server_port: int, bytes_per_s: int | None = None) -> None:
        self.port = free_port()
        self.links: list[Link] = []
        self._server_port = server_port
        self._bytes_per_s = bytes_per_s
        self._silent = False

    def __enter__(self) -> "Proxy":
        self._listener = socket.create_server((LOOPBACK, self.port))
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def url(self, server_url: str) -> str:
        return server_url.replace(f":{self._server_port}", f":{self.port}")

    def silence(self) -> None:
        """Silence every link, and each new one until `restore`."""
        self._silent = True
        for link in self.links:
            link.silence()

    def restore(self) -> None:
        """Let new links work. The silent ones stay silent."""
        self._silent = False

    def heal(self) -> None:
        """Let every link work again. What was sent in the silence arrives late."""
        self.restore()
        for link in self.links:
            link.flowing.set()

    def cut(self) -> None:
        links, self.links = self.links, []
        for link in links:
            link.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    link = Link(client, socket.create_connection((LOOPBACK, self._server_port)), self._bytes_per_s)
                except OSError:
                    client.close()
                    continue
                if self._silent:
                    link.silence()
                self.links.append(link)
                link.start()
