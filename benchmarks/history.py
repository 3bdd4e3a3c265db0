"""Questions to the history, through `report` and the running service. `--small` only tries the code."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.fleet import Fleet
from benchmarks.measure import IS_SMALL, cpu_seconds, print_table, resident_bytes, seconds, wait_until_idle
from benchmarks.service import full_service
from pipeline.core.clock import DAY, format_time
from tests.support.service import command

ZONE = "Europe/Berlin"


def check_total(rows, fleet, days):
    """Every point of the period is in exactly one slice."""
    summaries = [
        row for row in rows if (row["sensor"], row["horizon"], row["variable"]) == (None, None, "temperature")
    ]
    assert sum(row["due"] for row in summaries) == days * DAY // fleet.step * fleet.steps * fleet.sensors


def period(fleet, days, days_ago):
    end = fleet.origin - days_ago * DAY
    return {"from": format_time(end - days * DAY), "to": format_time(end), "timezone": ZONE}


def by_month(days):
    fleet = Fleet(10)
    query = period(fleet, days, 1) | {"by": "month"}
    flags = [word for name, value in query.items() for word in (f"--{name}", value)]
    with full_service(fleet, (days + 1) * DAY, retention=f"{days + 10}d") as (service, _):

        def over_http():
            check_total(service.scores(**query)["scores"], fleet, days)

        def as_command():
            result = command("report", "-c", service.config, "--format", "json", *flags)
            check_total(json.loads(result.stdout)["scores"], fleet, days)

        return [
            [
                f"{days} days by month, ten sensors: {way}",
                f"{seconds(ask, 1):.2f} s, then {seconds(ask):.2f} s",
                "1 s",
            ]
            for way, ask in (("`report`", as_command), ("`/api/scores`", over_http))
        ]


def by_hour(sensors, days):
    """Three different periods, none of which is a window."""
    fleet = Fleet(sensors)
    with full_service(fleet, (days + 3) * DAY) as (service, _), ThreadPoolExecutor(1) as background:

        def scrape():
            time.sleep(0.2)
            return seconds(lambda: service.get("/metrics"), 1)

        def ask(days_ago):
            rows = service.scores(**period(fleet, days, days_ago), by="hour", scope="fleet")["scores"]
            check_total(rows, fleet, days)

        def settled_memory():
            wait_until_idle(service.process, 1)
            return resident_bytes(service.process)

        quiet = max(scrape() for _ in range(5))
        before, cpu = settled_memory(), -cpu_seconds(service.process)
        first, after_one = seconds(lambda: ask(1), 1), settled_memory()
        cpu += cpu_seconds(service.process)
        alone = max(first, seconds(lambda: ask(2), 1))
        asking, scrapes = background.submit(ask, 3), [scrape()]
        while not asking.done():
            scrapes.append(scrape())
        asking.result()
        after = settled_memory()
    left = f"{(after_one - before) / 1e6:+.0f} MB; {(after - before) / 1e6:+.0f} MB, of {before / 1e6:.0f}"
    return [
        [f"{days} days by hour, {sensors:,} sensors", f"{alone:.1f} s ({cpu:.1f} CPU seconds)", "10 s"],
        ["The slowest scrape meanwhile", f"{max(scrapes):.2f} s", f"{quiet:.2f} s, as without"],
        ["Resident memory after one such query; after three", left, "no growth"],
    ]


def main(is_small):
    rows = by_month(20) + by_hour(100, 2) if is_small else by_month(365) + by_hour(1000, 7)
    print_table("The history", ["what", "measured", "target"], rows)


if __name__ == "__main__":
    main(IS_SMALL)
