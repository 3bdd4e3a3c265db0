"""The running service. `monitor` joins its two threads, and reports on them.

- The ingest loop (`ingest`) owns the broker connection. It decodes, stamps, stores and acknowledges.
- The engine thread (`engine_thread`) owns the engine. It loads what was stored, and runs `jobs`.

Each attribute has one thread that writes it. The exception, `IngestStats`, has a lock.
"""
