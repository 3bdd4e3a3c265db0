"""The running service: `intake` stamps and stores messages, `stats` accounts for them, `monitor` loops."""
