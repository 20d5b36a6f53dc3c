"""uvloop, made to accept several connections in each round.

libuv accepts one connection a round from each listening socket. Under load a round takes many
milliseconds, so new connections, a health check's among them, would queue in the kernel for
seconds. A duplicate of the socket shares its queue, and has a turn of its own.
"""

from typing import Any

import uvloop

_ACCEPTS_PER_ROUND = 16


class _Listeners:
    """As much of `asyncio.Server` as uvicorn uses."""

    def __init__(self, servers: list[Any]) -> None:
        self._servers = servers
        self.sockets = servers[0].sockets

    def close(self) -> None:
        for server in self._servers:
            server.close()

    async def wait_closed(self) -> None:
        for server in self._servers:
            await server.wait_closed()


class EventLoop(uvloop.Loop):
    async def create_server(  # type: ignore[override]
        self, protocol_factory: Any, *, backlog: int, **options: Any
    ) -> _Listeners:
        servers: list[Any] = [
            await super().create_server(protocol_factory, backlog=backlog, **options)
        ]
        for listener in list(servers[0].sockets) * (_ACCEPTS_PER_ROUND - 1):
            duplicate = await super().create_server(
                protocol_factory, sock=listener.dup(), ssl=options.get("ssl"), backlog=backlog
            )
            servers.append(duplicate)
        return _Listeners(servers)
