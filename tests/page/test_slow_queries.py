import pytest

from pipeline.core.work import finish
from pipeline.web.page.slow_queries import SlowQueries, UnfinishedError


class Bench:
    """Each step of work takes an eighth of a second on a clock of its own."""

    def __init__(self):
        self.now, self.steps, self.runs = 0.0, 0, 0
        self.queries = SlowQueries(lambda: self.now)

    def work(self, steps):
        self.runs += 1
        run = self.runs
        for _ in range(steps):
            self.now += 1 / 8
            self.steps += 1
            yield
        return run

    def request(self, steps, key="days"):
        return self.queries.answer(key, lambda: self.work(steps))

    def ask(self, steps, key="days"):
        try:
            return finish(self.request(steps, key))
        except UnfinishedError:
            return None


def test_long_work_is_spread_over_requests_and_then_reused():
    bench = Bench()
    assert [bench.ask(20) for _ in range(4)] == [None, None, 1, 1]
    bench.now += 100
    assert (bench.ask(20), bench.steps) == (1, 20)


def test_an_old_result_serves_while_a_newer_one_is_made():
    bench = Bench()
    assert bench.ask(4) == 1
    bench.now += 26
    assert [bench.ask(4) for _ in range(3)] == [1, 1, 2]


def test_a_result_that_is_long_out_of_date_is_not_served():
    bench = Bench()
    assert bench.ask(4) == 1
    bench.now += 3600
    assert bench.ask(4) == 2


def test_a_result_to_keep_serves_a_later_visit_at_once_and_is_then_renewed():
    bench = Bench()

    def ask():
        return finish(bench.queries.answer("past", lambda: bench.work(4), keep=True))

    assert (ask(), bench.ask(4)) == (1, 2)
    bench.queries = bench.queries.kept()
    assert bench.queries.latest("days") is None
    bench.now += 86_400
    assert [ask() for _ in range(3)] == [1, 1, 3]


def test_two_requests_share_one_run():
    bench = Bench()
    first = bench.request(4)
    next(first)
    assert (bench.ask(4), finish(first), bench.steps) == (1, 1, 4)


def test_work_that_fails_is_begun_afresh():
    bench = Bench()
    with pytest.raises(TypeError):
        bench.ask("many")
    assert bench.ask(1) == 2


def test_only_the_latest_queries_are_kept():
    bench = Bench()
    for key in range(40):
        bench.ask(1, key)
    assert (bench.ask(1, 39), bench.ask(1, 0)) == (40, 41)
