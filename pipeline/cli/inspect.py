import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import options
from pipeline.core.errors import InputError
from pipeline.core.text import printable

if TYPE_CHECKING:
    from pipeline.settings import Settings


@click.command(short_help="Listen to a broker, and print settings to paste.")
@options.config
@options.broker
@click.option("--topic", metavar="T", help="A filter to listen to [default: #], or the one message's topic.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=60,
    help="How long to listen.  [default: 60]",
)
@click.option(
    "--format", "preset", metavar="NAME", help="Read one message from standard input, in this format."
)
@click.option("--kind", type=click.Choice(["reading", "forecast"]), help="Read one message of this kind.")
@click.option("--received", metavar="TIME", help="When the one message arrived.  [default: now]")
@click.option("--timezone", metavar="ZONE", help="The zone of stamps that carry none.")
@click.option(
    "--temperature-unit",
    type=click.Choice(["celsius", "fahrenheit", "kelvin"], case_sensitive=False),
    help="The unit, where the one message does not say.",
)
@click.option("--variable", metavar="V", help="What the one message's bare value or columns hold.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(
    config: Path | None,
    broker: str | None,
    topic: str | None,
    seconds: float,
    preset: str | None,
    kind: str | None,
    received: str | None,
    timezone: str | None,
    temperature_unit: str | None,
    variable: str | None,
    as_json: bool,
) -> None:
    """Show what would be read from a broker's topics, and print settings to paste.

    With --format or --kind, read one message from standard input instead: in that format or, with only
    --kind, as the settings' own sources would.
    """
    from pipeline.settings import load_settings

    settings = load_settings(config, broker=broker, timezone=timezone)
    if (temperature_unit or variable) and not preset:
        raise InputError("--temperature-unit and --variable describe a source; add --format")
    if not (preset or kind):
        if received:
            raise InputError("--received is for one message; add --format or --kind")
        return _discover(settings, topic or "#", seconds, as_json)
    if not topic:
        raise InputError("--topic is missing; give the topic that the message came on")
    units = {"temperature": temperature_unit} if temperature_unit else None
    source = {"format": preset, "variable": variable, "units": units} if preset else None
    return _one_message(settings, kind, source, topic, received, as_json)


def _one_message(
    settings: "Settings",
    kind: str | None,
    source: dict[str, Any] | None,
    topic: str,
    arrival: str | None,
    as_json: bool,
) -> None:
    from zoneinfo import ZoneInfo

    from pipeline.core.clock import BEGINNING, wall_time
    from pipeline.core.timestamps import parse_time
    from pipeline.decode import Decoder
    from pipeline.discover.preview import preview_of
    from pipeline.discover.single import decode_as

    received = parse_time(arrival, ZoneInfo(settings.timezone), BEGINNING) if arrival else wall_time()
    if received is None:
        raise InputError(f"--received: write a time such as 2027-01-02T10:05:00Z, not {arrival!r}")
    kind = _kind_of(source["format"], kind) if source else kind
    if sys.stdin.isatty():
        click.echo("Paste the payload, then press Ctrl-D.", err=True)
    payload = sys.stdin.buffer.read(settings.limits.payload_bytes + 1)
    if source and kind:
        decoded = decode_as(settings, kind, source, topic, payload, received)
    elif (decoder := Decoder(settings)).has_source(topic):
        decoded = decoder.decode(topic, payload, received, with_past=True)
    else:
        raise InputError(f"no source in the settings matches {topic}; add one, or give --format")
    # Without --received, age is not checked: a sample from a manual is old, whatever the device does.
    preview = preview_of(decoded, settings, received, received - settings.retention if arrival else BEGINNING)
    if as_json:
        click.echo(json.dumps(preview.as_json()))
    else:
        click.echo("\n".join(map(printable, preview.lines())) or "ignored: it carries no reading or forecast")


def _kind_of(preset: str, kind: str | None) -> str:
    from pipeline.decode.presets import PRESETS

    choices = {name: known for name, known in PRESETS.items() if kind in (None, name)}
    kinds = [name for name, known in choices.items() if preset in known]
    if not kinds:
        names = dict.fromkeys(name for known in choices.values() for name in known)
        raise InputError(f"--format: {preset!r} is not one of {', '.join(names)}")
    if len(kinds) > 1:
        raise InputError(f"--kind is missing; {preset} is a format of both readings and forecasts")
    return kinds[0]


def _discover(settings: "Settings", topic_filter: str, seconds: float, as_json: bool) -> None:
    from dataclasses import asdict

    from pipeline.discover.listen import listen
    from pipeline.discover.report import BrokerReport
    from pipeline.settings.topics import Pattern, check_topic

    try:
        check_topic(topic_filter)
    except ValueError as error:
        raise InputError(f"--{error}") from None
    address = settings.mqtt.address
    click.echo(
        printable(f"Listening to {topic_filter} on {address} for {seconds:g} s; Ctrl-C ends it."), err=True
    )
    recording = listen(settings, Pattern(topic_filter).filter, seconds)
    report = BrokerReport(settings, recording)
    if recording.left_out:
        click.echo(f"{recording.left_out} messages were left out; narrow the topics with --topic.", err=True)
    if as_json:
        click.echo(json.dumps({"topics": list(map(asdict, report.topics)), "settings": report.suggestion}))
        return
    if not report.topics:
        click.echo("Nothing came. Many sensors report only every few minutes: try --seconds 600.")
        return
    # What can be read comes last, next to the settings, where a long list does not scroll it away.
    order = ("unknown", "ignored", "rejected", "readable", "read")
    for topic in sorted(report.topics, key=lambda topic: order.index(topic.outcome)):
        click.echo(f"{topic.outcome:9} {printable(topic.topic)}  ({topic.messages})")
        for note in topic.notes:
            click.echo(f"{'':11} {printable(note)}")
    counts = Counter(topic.outcome for topic in report.topics)
    click.echo(
        f"\nTopics: {', '.join(f'{counts[name]} {name}' for name in reversed(order) if counts[name])}."
    )
    if report.suggestion:
        click.echo("\n# Add this to your settings to read the readable ones:")
        _tell_of_replaced_defaults(settings, report.suggestion)
        click.echo(report.suggestion_as_yaml(), nl=False)


def _tell_of_replaced_defaults(settings: "Settings", suggestion: dict[str, Any]) -> None:
    """A default topic that was quiet during the listening may still be in use."""
    from pipeline.settings import Settings

    for key in ("readings", "forecasts"):
        default = getattr(Settings(), key)
        source = {"topic": default[0].topic}
        if getattr(settings, key) == default and source not in suggestion.get(key, [source]):
            click.echo(f"# To keep the default topic too, add to `{key}`: - topic: {source['topic']}")
