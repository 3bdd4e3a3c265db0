import pytest

from pipeline.service import jobs


@pytest.fixture
def queue(monkeypatch):
    """A turn is one step."""
    monkeypatch.setattr(jobs, "_TURN_SECONDS", 0)
    return jobs.JobQueue()


def steps(name, count, log):
    for _ in range(count):
        yield log.append(name)
    return name


def run(queue, turns):
    for _ in range(turns):
        queue.run_next(timeout=0)


def test_urgent_jobs_go_first_and_the_others_take_turns(queue):
    log = []
    futures = [queue.submit(steps("L", 4, log)), queue.submit(steps("s", 2, log))]
    run(queue, 1)
    futures.append(queue.submit(steps("!", 2, log), urgent=True))
    run(queue, 20)
    assert "".join(log) == "L!!sLsLL"
    assert [future.result(0) for future in futures] == ["L", "s", "!"]


def test_a_cancelled_job_takes_no_further_step(queue):
    log = []
    begun, waiting = queue.submit(steps("a", 9, log)), queue.submit(steps("b", 9, log))
    run(queue, 1)
    assert begun.cancel() and waiting.cancel()
    run(queue, 20)
    assert log == ["a"]


def test_a_failing_job_fails_alone(queue):
    broken, sound = queue.submit(1 / 0 for _ in "a"), queue.submit(steps("a", 1, []))
    run(queue, 5)
    assert (type(broken.exception(0)), sound.result(0)) == (ZeroDivisionError, "a")


def test_nobody_waits_for_a_queue_that_is_closed(queue):
    before = queue.submit(steps("a", 1, []))
    queue.close(error := RuntimeError())
    assert before.exception(0) is queue.submit(steps("b", 1, [])).exception(0) is error
