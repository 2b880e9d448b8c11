"""Summaries of results that carry a certificate: those of `learn` and `plan`."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Literal

from surefoot.confidence.certificate import Certificate
from surefoot.model.notes import counted, number
from surefoot.offline.results import Estimate, LearnResult
from surefoot.report.summary import Figure, Span, Summary, confidence_text, subject
from surefoot.report.wording import bound, interval

if TYPE_CHECKING:
    from surefoot.simulation.plan import PlanResult

_TONES: dict[str, Literal["good", "fair", "plain"]] = {
    "certified": "good",
    "likely": "fair",
    "not shown": "plain",
}
_NEXT_STEPS = {
    "certified": "If the assumptions hold for your system, adopt the policy, and keep logging.",
    "likely": "Try the policy on a small scale, or collect more data, before you adopt it.",
    "not shown": "Keep current practice for now. A better policy may exist: this log does not "
    "show one.",
}
_DOUBT = "Look into each failed check first, since the bounds rest on what it tests."


def of_learning(result: LearnResult) -> Summary:
    """The verdict against logged practice, the certificate and the estimate."""
    certificate, estimate = result.certificate, result.estimate
    summary = _of_certificate(result, counted(result.samples, "logged transition"))
    spans, gist = list(summary.spans), summary.gist
    if estimate is not None:
        text = f"about {number(estimate.value)} ({_rough(estimate.low, estimate.high)})"
        spans.append(
            Span("This policy", "estimate", text, estimate.low, estimate.high, estimate.value)
        )
    if certificate.practice is not None:
        spans.append(_practice_span(certificate, certificate.practice, estimate))
    if result.verdict == "certified" and certificate.improvement is not None:
        gain = f"{bound(certificate.improvement, up=False)} {'less' if certificate.minimise else 'more'}"
        gist = f"{_promise(certificate)}, which is at least {gain} than logged practice."
    elif summary.notes_of("width"):
        gist += " These bounds are wide, for reasons given below."
    is_doubted = certificate.doubtful and result.verdict != "not shown"
    return replace(
        summary,
        label=result.verdict.capitalize() + ", with doubts" * is_doubted,
        tone="fair" if is_doubted else _TONES[result.verdict],
        headline=result.headline,
        gist=gist,
        policy_title="The policy" + " found (not recommended)" * (result.verdict == "not shown"),
        estimated=[] if estimate is None else _estimated(estimate),
        estimated_title="Estimated, not guaranteed" + (f" ({estimate.method})" if estimate else ""),
        spans=spans,
        next_step=f"{_DOUBT} " * is_doubted + _NEXT_STEPS[result.verdict],
    )


def of_planning(result: PlanResult) -> Summary:
    """How close to the best the policy is proved to be."""
    summary = _of_certificate(result, counted(result.samples, "simulated step"))
    if result.certificate.trivial:
        headline = "Not shown: the samples are too few to prove anything about the policy."
        return replace(summary, label="Not shown", tone="plain", headline=headline)
    return summary


def _of_certificate(result: LearnResult | PlanResult, data: str) -> Summary:
    certificate = result.certificate
    costs, regret = certificate.minimise, bound(certificate.regret, up=True)
    best = bound(certificate.best_possible, up=not costs)
    low, high = sorted((certificate.guaranteed, certificate.best_possible))
    limit = f"no policy {'costs less' if costs else 'earns more'} than"
    measure = subject(result.policy.names.reward, result.criterion, minimise=costs)
    return Summary(
        label="Certified",
        tone="good",
        headline=f"Certified: the policy is proved to be within {regret} of the best possible.",
        gist=f"{_promise(certificate)}, and {limit} {best}.",
        subject=f"From {data}. {measure}",
        policy=result.policy,
        proved_title=f"Proved, all together with {confidence_text(certificate.confidence)}",
        proved=[
            Figure(
                "Guaranteed",
                bound(certificate.guaranteed, up=costs),
                f"the policy {'costs at most' if costs else 'earns at least'} this"
                + ", which is only the worst case" * certificate.trivial,
            ),
            *_against_practice(certificate),
            Figure("Best possible", best, f"{limit} this"),
            Figure("Regret", regret, "no policy beats this one by more"),
        ],
        spans=[Span("This policy", "proved", interval(low, high), low, high)],
        guarantee=certificate.guaranteed,
        method=certificate.method,
        assumptions=certificate.assumptions,
        notes=result.notes,
    )


def _promise(certificate: Certificate) -> str:
    verb = "costs at most" if certificate.minimise else "earns at least"
    value = bound(certificate.guaranteed, up=certificate.minimise)
    return f"With {confidence_text(certificate.confidence)} the policy {verb} {value}"


def _against_practice(certificate: Certificate) -> list[Figure]:
    costs, practice, gain = certificate.minimise, certificate.practice, certificate.improvement
    if practice is None or gain is None:
        return []
    return [
        Figure(
            "Logged practice",
            bound(practice, up=not costs),
            f"what was done so far {'costs at least' if costs else 'earns at most'} this",
        ),
        Figure(
            "Improvement",
            bound(gain, up=False),
            "the least gain over practice" + "; not above 0, so none is proved" * (gain <= 0),
        ),
    ]


def _practice_span(certificate: Certificate, limit: float, estimate: Estimate | None) -> Span:
    costs, point = certificate.minimise, estimate.practice if estimate else None
    text = f"{'at least' if costs else 'at most'} {bound(limit, up=not costs)}"
    text += "" if point is None else f", about {number(point)}"
    return Span(
        "Logged practice", "practice", text, *((limit, inf) if costs else (-inf, limit)), point
    )


def _estimated(estimate: Estimate) -> list[Figure]:
    spread = f"probably {_rough(estimate.low, estimate.high)}"
    figures = [Figure("This policy", number(estimate.value), spread)]
    if estimate.practice is not None:
        figures.append(
            Figure("Logged practice", number(estimate.practice), "valued in the same way")
        )
    if not (estimate.gain is None or estimate.gain_low is None or estimate.gain_high is None):
        spread = f"probably {_rough(estimate.gain_low, estimate.gain_high)}; above 0 is better"
        figures.append(Figure("Gain", number(estimate.gain), spread))
    return figures


def _rough(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}"
