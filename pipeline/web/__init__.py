"""HTTP. `server` carries requests, and `routes` gives each path its answer: `metrics`, `api` or the page."""
