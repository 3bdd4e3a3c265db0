"""Errors that reach the user as one line and an exit status."""


class MonitorError(Exception):
    """The job could not be done."""

    exit_status = 1


class InputError(MonitorError):
    """Bad usage, settings or input file. The message names the cause and the remedy."""

    exit_status = 2
