"""Turns a message into facts.

A topic picks a source (decoder), the payload becomes a document (payload), the source's preset and
fields rewrite that as native records (mapping), and one reader makes facts of those (native).
"""

from pipeline.decode.decoder import Decoder
from pipeline.decode.outcome import Decoded

__all__ = ["Decoded", "Decoder"]
