"""Drops a connection whose client holds it up, or has gone without a word."""

import asyncio
import socket
import sys
from collections.abc import Callable, Hashable

_CHECKS_PER_STALL = 4
_RESET_CHECK_SECONDS = 0.02


class Watchdog:
    """`waiting_for` names what the client has to send, and gives None if it owes nothing."""

    def __init__(
        self,
        transport: asyncio.Transport,
        stall_seconds: float,
        waiting_for: Callable[[], Hashable],
    ) -> None:
        # How often the write buffer has emptied. Its size alone can repeat while a reply goes on.
        self.drains = 0
        self._transport = transport
        self._interval = stall_seconds / _CHECKS_PER_STALL
        self._waiting_for = waiting_for
        self._loop = asyncio.get_running_loop()
        self._reset_timer: asyncio.TimerHandle | None = None
        self._check_for_stall(None, 0)

    def stop(self) -> None:
        self._stall_timer.cancel()
        if self._reset_timer:
            self._reset_timer.cancel()

    def check_for_reset(self, probe: Callable[[], None]) -> None:
        """From now on, find out whether a client that has stopped sending still reads.

        One that has left looks the same, until it is sent something and answers with a reset.
        """
        connection = self._transport.get_extra_info("socket")
        if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._transport.abort()
        elif not self._transport.is_closing():
            self._reset_timer = self._loop.call_later(
                _RESET_CHECK_SECONDS, self.check_for_reset, probe
            )
            probe()

    def _check_for_stall(self, before: Hashable, checks: int) -> None:
        state = self._waiting_for()
        if unsent := self._transport.get_write_buffer_size():
            state = self.drains, unsent, _bytes_in_kernel(self._transport)
        checks = checks + 1 if state is not None and state == before else 0
        if checks >= _CHECKS_PER_STALL:
            self._transport.abort()
        else:
            self._stall_timer: asyncio.TimerHandle = self._loop.call_later(
                self._interval, self._check_for_stall, state, checks
            )


if sys.platform == "linux":
    import fcntl
    import termios

    def _bytes_in_kernel(transport: asyncio.Transport) -> bytes:
        """Linux buffers megabytes, and takes no more until a slow reader has had a third."""
        return fcntl.ioctl(transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4))

else:

    def _bytes_in_kernel(transport: asyncio.Transport) -> bytes:
        return b""
