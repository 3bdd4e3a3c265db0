"""Puts the HTML together. Its policy lets the browser load and run only what is ours."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from string import Template

import msgspec

STATIC = Path(__file__).with_name("static")


def scripts() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(STATIC.glob("*.js"))}


def chart_library() -> tuple[str, Path]:
    """A file name that changes with its version, and where it lies. The Python package is not imported."""
    package = distribution("plotly")
    return f"plotly-{package.version}.js", Path(str(package.locate_file("plotly/package_data/plotly.min.js")))


def live_document(about: object) -> bytes:
    """Its URLs are relative, so it works under any path of a reverse proxy."""
    imports = {"page/": "./page/", "plotly": f"./page/{chart_library()[0]}"}
    return _document({"about": about}, imports, "page/main.js", "'self'")


def whole_document(about: object, views: object) -> bytes:
    """With the scripts, the chart library and the views inside."""
    modules = {f"page/{name}": code for name, code in scripts().items()}
    modules["plotly"] = chart_library()[1].read_bytes()
    imports = {
        name: f"data:text/javascript;base64,{base64.b64encode(code).decode()}"
        for name, code in modules.items()
    }
    return _document({"about": about, "views": views}, imports, imports["page/main.js"], "data:")


def _document(data: object, imports: Mapping[str, str], main: str, origin: str) -> bytes:
    import_map = json.dumps({"imports": imports})
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    fields = {
        "policy": f"default-src 'none'; script-src {origin} 'sha256-{digest}'; connect-src {origin}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'",
        "style": (STATIC / "page.css").read_text(encoding="utf-8"),
        "import_map": import_map,
        "main": main,
        # A name that holds </script> or <!-- must not end the element.
        "data": msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    }
    return Template((STATIC / "page.html").read_text(encoding="utf-8")).substitute(fields).encode()
