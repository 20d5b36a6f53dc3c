import asyncio
import socket
from contextlib import ExitStack

import pytest

pytest.importorskip("uvloop")

from variate.service.transport.event_loop import EventLoop


def test_a_burst_of_connections_is_accepted_in_a_few_rounds():
    accepted = []

    class Closing(asyncio.Protocol):
        def connection_made(self, transport):
            accepted.append(transport)
            transport.close()

    async def main():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(Closing, host="127.0.0.1", port=0, backlog=100)
        (address,) = (listener.getsockname() for listener in server.sockets)
        with ExitStack() as stack:
            for _ in range(48):
                stack.enter_context(socket.create_connection(address))
            for _ in range(8):
                await asyncio.sleep(0)
        server.close()
        await server.wait_closed()
        return address

    with asyncio.Runner(loop_factory=EventLoop) as runner:
        address = runner.run(main())
        assert len(accepted) == 48
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
