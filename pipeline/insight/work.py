"""Long work as a generator that pauses often. The engine may change during a pause, but at no other time."""

from collections.abc import Generator, Iterator
from typing import TypeVar

from pipeline.engine import Engine
from pipeline.engine.model_shard import ModelShard
from pipeline.engine.pairing import Rule
from pipeline.engine.timeline import Timeline

Result = TypeVar("Result")
Work = Generator[None, None, Result]

PIECE_ROWS = 50_000
"""About as many rows are read between two pauses."""


def finish(work: Work[Result]) -> Result:
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: Result = stop.value
        return result


def slices(rows: Timeline, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges (low, high] that hold all rows of a range, a piece each."""
    while start < end and (extent := rows.extent(start, end)):
        high = end
        while extent and extent[2] > PIECE_ROWS and extent[0] < extent[1]:
            first, last, count = extent
            high = first + (last - first) * PIECE_ROWS // count * 7 // 8
            extent = rows.extent(start, high)
        yield start, high
        start = high


def resume(engine: Engine, model_shard: ModelShard) -> bool:
    """Make a model_shard ready to be read after a pause; False if its model has gone."""
    if is_there := model_shard.model in engine.models:
        model_shard.use_step(engine.step(model_shard.model))
    return is_there


def reach(engine: Engine, model: str) -> tuple[int, int]:
    """How far before and after its valid time the truth of any of a model's points may lie."""
    rules = [
        Rule.of(model_shard.pairing_of(slot), model_shard.points.step)
        for model_shard, _ in engine.model_shards(model)
        # Slot -1 stands for the sensors that have no pairing of their own.
        for slot in (-1, *(slot for slot, pairing in model_shard.shard.pairings.items() if pairing))
    ]
    return max((rule.back for rule in rules), default=0), max((rule.ahead for rule in rules), default=0)
