"""`shard`: every sensor belongs to one monitor. tests/stack/test_merging.py merges their figures."""

from collections import Counter

import pytest

from pipeline.core.clock import format_time, wall_time
from pipeline.core.errors import InputError
from pipeline.settings import parse_settings
from tests.support.faults import DROPPED, MESSAGES, flood
from tests.support.service import Service, command


def test_names_in_a_series_spread_evenly():
    shares = [parse_settings({"shard": f"{number}/8"}).share for number in range(1, 9)]
    homes = Counter(tuple(share for share in shares if share.has(f"room-{n}")) for n in range(8000))
    assert homes.keys() == {(share,) for share in shares}
    assert 900 < min(homes.values()) <= max(homes.values()) < 1100


def test_names_that_corrections_link_stay_together_under_the_last_new_name():
    swap = [("garden", "spare"), ("café", "garden"), ("spare", "café"), ("loft-*", "attic")]
    rules = [{"sensor": old, "rename": new, "from": "2026-01-01"} for old, new in swap]
    names = ["attic", "café", "cellar", "garden", "loft-1"]
    shares = {n: parse_settings({"shard": f"{n}/8", "corrections": rules}).share for n in range(1, 9)}
    homes = {number: own for number, share in shares.items() if (own := list(filter(share.has, names)))}
    assert homes == {2: ["café", "garden"], 4: ["cellar"], 6: ["attic", "loft-1"]}


def test_other_sensors_messages_are_ignored_whatever_they_hold(broker, service):
    service.configure(shard="6/8", readings=[{"topic": "sensors/{sensor}"}, {"topic": "hub"}])
    service.start()
    own, other = ({"sensor": name, "temperature": 20} for name in ("attic", "garden"))
    flood(broker, [("sensors/garden", b"{"), ("hub", other | {"humidity": "wet"}), ("hub", [own, other])])
    service.wait_for_messages(3)
    assert [service.metric(MESSAGES, outcome=outcome) for outcome in ("accepted", "ignored")] == [1, 2]
    assert (service.metric(DROPPED), "garden" in service.get("/metrics")[1]) == (0, False)


@pytest.mark.parametrize("text", ["0/8", "9/8", "2", "2/0", "0.25", "two/8"])
def test_a_shard_that_does_not_exist_is_refused(text):
    with pytest.raises(InputError, match="shard: write 2/8"):
        parse_settings({"shard": text})


@pytest.mark.parametrize(("shard", "own"), [("6/8", ["attic"]), ("2/8", ["café"]), ("3/8", [])])
def test_import_takes_only_its_own_sensors(tmp_path, shard, own):
    lines = [f"{sensor},{format_time(wall_time())},20" for sensor in ("attic", "café", "garden")]
    (file := tmp_path / "readings.csv").write_text("\n".join(["sensor,time,temperature", *lines]), "utf-8")
    config = Service(tmp_path, "mqtt://127.0.0.1:1", shard=shard).config
    result = command("import", "-c", config, "--readings", file)
    assert result.returncode == 0, result.stderr
    exported = command("export", "readings", "-c", config).stdout
    assert [sensor for sensor in ("attic", "café", "garden") if sensor in exported] == own
