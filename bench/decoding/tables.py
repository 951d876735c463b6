"""The rounds' best figures, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from report import table
from results import ULNA, relative_error
from served.engines import ONNX_RUNTIME
from served.text import FIRST_TOKEN, NEXT_TOKEN

from .bandwidth import Traffic
from .rounds import LONG, SHORT, STEPS, Round

COLUMNS = {
    (NEXT_TOKEN, SHORT): f"after {SHORT}",
    (NEXT_TOKEN, LONG): f"after {LONG:,}",
    (FIRST_TOKEN, SHORT): f"prompt of {SHORT}",
    (FIRST_TOKEN, LONG): f"prompt of {LONG:,}",
}


def name_threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


class Case(NamedTuple):
    model: str
    engine: str
    threads: int

    def __str__(self) -> str:
        return f"{self.model}, {self.engine}, {name_threads(self.threads)}"


@dataclass
class Results:
    rounds: dict[Case, list[Round]] = field(default_factory=dict)
    bandwidth: dict[int, float] = field(default_factory=dict)  # bytes a second, by thread count
    traffic: dict[str, Traffic] = field(default_factory=dict)  # by model

    def rate(self, case: Case, column: tuple[str, int]) -> float:
        return max(each.rates[column] for each in self.rounds[case])


def rate_cell(results: Results, case: Case, column: tuple[str, int]) -> str:
    rate, peer = results.rate(case, column), case._replace(engine=ONNX_RUNTIME)
    is_compared = case.engine == ULNA and peer in results.rounds
    return f"{rate:.{1 if rate < 100 else 0}f}" + (f" ({rate / results.rate(peer, column):.2f})" if is_compared else "")


def rates_table(results: Results, threads: int) -> str:
    rows = [[name_threads(threads), "engine", *COLUMNS.values()]]
    for case in results.rounds:
        if case.threads == threads:
            rows.append([case.model, case.engine, *(rate_cell(results, case, column) for column in COLUMNS)])
    return table(rows)


def bandwidth_table(results: Results) -> str:
    titles = [f"{name_threads(threads)}, of {x / 1e9:.1f} GB/s" for threads, x in results.bandwidth.items()]
    rows = [["model", "context", "MB a token", *titles, "error"]]
    for model, traffic in results.traffic.items():
        for index, length in enumerate((SHORT, LONG)):
            size = traffic.at(length + STEPS / 2)
            shares, errors = [], []
            for threads, bandwidth in results.bandwidth.items():
                case, peer = Case(model, ULNA, threads), Case(model, ONNX_RUNTIME, threads)
                is_timed = case in results.rounds
                shares.append(f"{size * results.rate(case, (NEXT_TOKEN, length)) / bandwidth:.0%}" if is_timed else "-")
                if is_timed and peer in results.rounds:
                    own, expected = (results.rounds[each][0].logits[index] for each in (case, peer))
                    errors.append(relative_error([own], [expected]))
            rows.append([model, f"{length:,}", f"{size / 1e6:.0f}", *shares, f"{max(errors):.1e}" if errors else "-"])
    return table(rows)


def to_markdown(heading: str, rounds: int, threads: Sequence[int], results: Results) -> str:
    parts = [
        heading,
        "### Tokens a second",
        f"In wall time, in the best of {rounds} interleaved rounds. *After N* is for the {STEPS} tokens that are\n"
        "generated after a prompt of N. In brackets is Ulna's rate over ONNX Runtime's.",
        *(rates_table(results, count) for count in threads),
        "### Ulna's share of the memory bandwidth",
        "The bytes that a token must read, times the tokens a second, over the best rate of reading a large buffer.\n"
        "*Error* is the relative L2 distance from ONNX Runtime's logits after the prompt.",
        bandwidth_table(results),
    ]
    return "\n\n".join(parts)
