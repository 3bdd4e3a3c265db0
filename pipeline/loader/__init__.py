"""Keeps an engine in step with a data folder."""

from pipeline.loader.core import Loader, Receipts, open_history

__all__ = ["Loader", "Receipts", "open_history"]
