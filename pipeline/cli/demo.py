import os
import signal

import click

from pipeline.cli import options


@click.command(short_help="Watch it work on real weather, with no set-up.")
@options.listen
@click.option(
    "--publish-to",
    metavar="URL",
    help="Only publish, to this broker: four weeks of history, then in real time.",
)
def demo(listen: str | None, publish_to: str | None) -> None:
    """Run the service on an embedded broker, with real readings and two forecasters."""
    if listen and publish_to is not None:
        raise click.UsageError("--publish-to serves nothing, so --listen has no effect")
    # Exit at once: nothing needs tidying yet, and an import could swallow the exception of a normal exit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        # A closed terminal must not leave the temporary folder behind.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))

    import logging

    from pipeline.cli.serving import serve, start_logging
    from pipeline.demo.feed import publish_to as publish
    from pipeline.demo.show import run_demo
    from pipeline.settings import parse_settings

    if publish_to is None:
        start_logging(logging.WARNING)
        run_demo(serve, listen)
    else:
        start_logging()
        publish(parse_settings({"mqtt": {"url": publish_to}}).mqtt)
