"""Joins an engine to a data folder: `core` moves facts between them, and `batching` makes columns of messages."""

from pipeline.loader.core import Loader, Receipts, open_history

__all__ = ["Loader", "Receipts", "open_history"]
