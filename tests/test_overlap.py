import threading

import pytest

from memory.core.overlap import map_ahead


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_results_come_in_order(count):
    assert list(map_ahead(str, range(count))) == list(map(str, range(count)))


def test_the_next_result_is_computed_while_the_caller_has_this_one():
    computed = [threading.Event() for _ in range(3)]
    results = map_ahead(threading.Event.set, computed)
    next(results)
    assert computed[1].wait(60)
    assert not computed[2].is_set()


def test_an_item_is_taken_by_the_caller_after_the_previous_result_is_computed():
    computed, caller = [], threading.current_thread()

    def numbers():
        for number in range(4):
            assert (threading.current_thread(), computed) == (caller, list(range(number)))
            yield number

    assert len(list(map_ahead(computed.append, numbers()))) == 4


def test_an_error_in_the_thread_reaches_the_caller_and_the_thread_ends():
    threads = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda number: 1 / number, [1, 0, 2]))
    assert set(threading.enumerate()) <= threads
