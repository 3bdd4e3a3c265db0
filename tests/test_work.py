import threading

import pytest

from pipeline.core.work import consume_in_thread, finish


def test_a_second_thread_gets_every_item_in_order():
    seen = []
    finish(consume_in_thread(lambda item: seen.append((item, threading.get_ident())), range(100)))
    items, threads = zip(*seen, strict=True)
    assert items == tuple(range(100))
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("failing", [0, 9])
def test_its_error_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        finish(consume_in_thread(lambda item: 1 / (item - failing), range(10)))


def test_work_that_is_dropped_leaves_no_thread():
    before = set(threading.enumerate())
    next(work := consume_in_thread(str, range(100)))
    work.close()
    assert set(threading.enumerate()) <= before
