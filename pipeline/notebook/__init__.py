"""Scores as DataFrames. `core` has the two calls, and `frames` converts to and from pandas and Polars."""

from pipeline.notebook.core import evaluate, evaluate_folder

__all__ = ["evaluate", "evaluate_folder"]
