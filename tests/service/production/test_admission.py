"""The order in which waiting requests get memory."""

import asyncio

from variate.service.scheduling.admission import Admission, Cost, Reservation

MIB = 2**20


def in_event_loop(test):
    return lambda: asyncio.run(test())


@in_event_loop
async def test_smaller_requests_cannot_keep_an_older_one_out():
    admission = Admission(154 * MIB, 2)
    first, second, large, later, tiny = (Reservation() for _ in range(5))
    for reservation in (first, second):
        assert admission.try_hold(reservation, Cost(30 * MIB))
    assert not admission.try_hold(large, Cost(140 * MIB))
    large_turn = admission.enqueue(large, Cost(140 * MIB))

    assert not admission.try_hold(later, Cost(30 * MIB))
    later_turn = admission.enqueue(later, Cost(30 * MIB))
    assert admission.try_hold(tiny, Cost(1000, 10**6))
    assert admission.try_hold(second, Cost(40 * MIB))
    admission.leave(first)
    assert not later_turn.done()
    admission.leave(second)
    assert large_turn.result()
    admission.leave(large)
    assert later_turn.result()


@in_event_loop
async def test_of_requests_that_wait_for_each_others_memory_the_youngest_is_refused():
    admission = Admission(100 * MIB, 2)
    older, younger = Reservation(), Reservation()
    for reservation in (older, younger):
        assert admission.try_hold(reservation, Cost(40 * MIB))
    turns = [admission.enqueue(each, Cost(90 * MIB)) for each in (older, younger)]
    assert turns[1].result() is False
    admission.leave(younger)
    assert turns[0].result()


@in_event_loop
async def test_memory_that_was_never_reserved_counts_too():
    admission, reservation = Admission(100 * MIB, 2), Reservation()
    admission.count_unreserved(80 * MIB)
    assert not admission.try_hold(reservation, Cost(40 * MIB))
    turn = admission.enqueue(reservation, Cost(40 * MIB))
    admission.count_unreserved(0)
    assert turn.result()
