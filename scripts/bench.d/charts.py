"""The three charts of BENCHMARKS.md, as SVG."""

import math
from html import escape

from experiments import BOOKS, RATES
from tables import VARIANTS, number

WIDTH = 760
BLUE, ORANGE, GREEN, PURPLE, GREY = "#2563eb", "#d97706", "#059669", "#9333ea", "#9ca3af"


def draw(directory, results):
    """Writes each chart that there are figures for."""
    for name, chart in {"throughput": _throughput, "latency": _latency, "book-size": _book_size}.items():
        if svg := chart(results):
            (directory / f"{name}.svg").write_text(svg)


def _throughput(results):
    labels = {
        "headline": "10M bidders, one round",
        **{row: label.replace("`", "") for row, label in VARIANTS.items()},
        "baseline": "Redis and Lua, pipelined",
        "sockets": "bidders' own sockets",
        "http": "single HTTP bids",
        "baseline-single": "Redis and Lua, one at a time",
        "cluster": "cluster on the same cores",
    }
    rates = {row: rate for row in labels if (rate := results.median(row, "bidsPerSecond"))}
    shapes = []
    for index, (row, rate) in enumerate(rates.items()):
        top, length = 52 + 28 * index, 450 * rate / max(rates.values())
        colour = GREY if row.startswith("baseline") else BLUE
        shapes += [
            _text(205, top + 15, labels[row], "end"),
            f'<rect x="215" y="{top}" width="{length:.1f}" height="20" rx="2" fill="{colour}"/>',
            _text(222 + length, top + 15, number(rate)),
        ]
    return rates and _svg("Durable bids a second", 64 + 28 * len(rates), shapes)


def _latency(results):
    def points(percentile):
        return [(results.median(row, "offered"), results.median(row, f"latencyMs.{percentile}")) for row in RATES]

    series = {"p99.9": points("p999"), "p99": points("p99"), "p50": points("p50")}
    return _lines("A bid's latency in ms, from when it was due", "bids offered a second", series)


def _book_size(results):
    def points(field, to_micros):
        figures = ((results.median(row, "accepted"), results.median(row, field)) for row in [*BOOKS, "headline"])
        return [(bids, to_micros(value, bids)) for bids, value in figures if bids and value]

    series = {
        "the close": points("closeMs", lambda ms, _: ms * 1000),
        "a dashboard, p50": points("dashboardLatencyMs.p50", lambda ms, _: ms * 1000),
        "each bid": points("bidsPerSecond", lambda rate, _: 1e6 / rate),
        "each refund": points("refundMs", lambda ms, bids: ms * 1000 / bids),
    }
    return _lines("Elapsed time in µs, as the book grows", "bids in the book", series)


def _lines(title, x_label, series):
    """A chart of lines, on two logarithmic axes."""
    series = {name: [point for point in points if all(point)] for name, points in series.items()}
    everything = [point for points in series.values() for point in points]
    if not everything:
        return None
    left, right, top, bottom = 86, WIDTH - 170, 52, 330
    x_of, x_ticks = _axis([x for x, _ in everything], left, right)
    y_of, y_ticks = _axis([y for _, y in everything], bottom, top)
    shapes = [_text((left + right) / 2, bottom + 42, x_label, "middle")]
    for tick in x_ticks:
        shapes += [_path(f"{x_of(tick):.1f},{top} V{bottom}"), _text(x_of(tick), bottom + 20, number(tick), "middle")]
    for tick in y_ticks:
        shapes += [_path(f"{left},{y_of(tick):.1f} H{right}"), _text(left - 8, y_of(tick) + 4, number(tick), "end")]
    for index, ((name, points), colour) in enumerate(zip(series.items(), [PURPLE, ORANGE, BLUE, GREEN])):
        places, key = [(x_of(x), y_of(y)) for x, y in points], top + 10 + 22 * index
        if places:
            shapes += [_path(" ".join(f"{x:.1f},{y:.1f}" for x, y in places), colour, 2)]
            shapes += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in places]
            shapes += [_path(f"{right + 16},{key} h18", colour, 3), _text(right + 40, key + 4, name)]
    return _svg(title, bottom + 58, shapes)


def _axis(values, start, end):
    low = math.floor(math.log10(min(values)))
    high = max(math.ceil(math.log10(max(values))), low + 1)
    ticks = [10.0**power for power in range(low, high + 1)]
    return lambda value: start + (end - start) * (math.log10(value) - low) / (high - low), ticks


def _path(steps, colour="#e5e7eb", width=1):
    return f'<path d="M{steps}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _svg(title, height, shapes):
    # Its own white ground, so that it reads on a dark page too.
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
            'font-family="sans-serif" font-size="13" fill="#1f2937" role="img">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            f'<text x="20" y="30" font-size="16" font-weight="bold">{escape(title)}</text>',
            *shapes,
            "</svg>\n",
        ]
    )
