"""The figures of every run so far, kept in a JSON file so that rows can be run apart."""

import json
import statistics

from processes import Failure


class Results:
    def __init__(self, path, scale):
        stored = json.loads(path.read_text()) if path.exists() else {"scale": scale, "hardware": "", "rows": {}}
        if stored["scale"] != scale:
            raise Failure(f"{path} holds runs at --scale {stored['scale']}: remove it, or choose another --out")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.scale, self.hardware, self.rows = path, scale, stored["hardware"], stored["rows"]

    def record(self, name, figures, replace):
        self.rows[name] = ([] if replace else self.rows.get(name, [])) + ([figures] if figures else [])
        stored = {"scale": self.scale, "hardware": self.hardware, "rows": self.rows}
        self.path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")

    def values(self, name, field):
        return [value for run in self.rows.get(name, []) if (value := pick(run, field)) is not None]

    def median(self, name, field):
        values = self.values(name, field)
        return statistics.median(values) if values else None


def pick(figures, field):
    """A field such as `latencyMs.p99`, or None."""
    for key in field.split("."):
        figures = (figures or {}).get(key)
    return figures
