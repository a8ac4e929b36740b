"""A language model's opinion on close calls. It is never hard evidence.

Unlike other checks, this one writes to the state folder: see `clients.llm.ledger`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mailweir.checks.access import SENDER_ALLOWED
from mailweir.checks.base import Finding, Review
from mailweir.checks.llm_settings import LlmSettings
from mailweir.message import Message
from mailweir.result import Hit, Result, Skipped, Symbol
from mailweir.session import Session

if TYPE_CHECKING:
    from mailweir.clients.llm.ledger import Answer

LLM_HAM = Symbol("LLM_HAM", -3.0, "The language model takes the message for legitimate.")
LLM_UNSURE = Symbol("LLM_UNSURE", 0.0, "The language model was asked, and is not sure.")
LLM_DISTRUSTED = Symbol(
    "LLM_DISTRUSTED", 0.0, "The language model says legitimate, but the message speaks to it."
)
_UNWANTED = {
    kind: Symbol(f"LLM_{kind.upper()}", 6.0, f"The language model takes the message for {what}.")
    for kind, what in [
        ("spam", "spam"),
        ("phishing", "phishing"),
        ("scam", "a scam"),
        ("malware", "a lure to run malware"),
    ]
}
SYMBOLS = (*_UNWANTED.values(), LLM_HAM, LLM_UNSURE, LLM_DISTRUSTED)

LEDGER_FILE = "llm.sqlite"
_BELOW_TAG = 4.0
_UNSURE_FROM, _UNSURE_BELOW = 0.2, 0.99
# Four of the five kinds are unwanted, so a model that guesses gives them 80%.
_UNWANTED_FROM, _HAM_FROM = 0.8, 0.5


def is_close_call(result: Result, tag: float, reject: float, internal: bool) -> bool:
    if any(hit.name == SENDER_ALLOWED.name for hit in result.hits):
        return False  # The model's points would be dropped.
    if result.score >= tag - _BELOW_TAG:
        return result.score < reject
    unsure = result.probability is not None and _UNSURE_FROM <= result.probability < _UNSURE_BELOW
    return unsure and not (result.proved or internal)


def build(
    settings: LlmSettings,
    state: Path,
    tag: float,
    reject: float,
    is_internal: Callable[[Session], bool],
) -> Review:
    def review(message: Message, session: Session, result: Result) -> Iterator[Finding]:
        if not settings.api:
            return
        internal = is_internal(session)
        if not is_close_call(result, tag, reject, internal):
            return
        if internal and settings.is_hosted and not settings.send_internal:
            yield Skipped("llm", "a hosted model is not shown users' mail: see llm.send_internal")
        else:
            yield _opinion(settings, state, message, session, bool(result.proved), internal)

    return Review("llm", SYMBOLS, review)


def _opinion(
    settings: LlmSettings,
    state: Path,
    message: Message,
    session: Session,
    proved: bool,
    internal: bool,
) -> Hit:
    from mailweir.checks import llm_prompt
    from mailweir.checks.llm_campaign import campaign_of, digest
    from mailweir.clients.llm.ledger import Ledger
    from mailweir.clients.llm.services import Service, ask

    api, name, hosted = settings.api or "", settings.model or "", settings.is_hosted
    written = hosted or api == "anthropic"  # Its API has no probabilities.
    service = Service(api, settings.base_url, name, written, settings.read_key())
    model = digest(api, service.url, name, written)
    ledger = Ledger(
        state / LEDGER_FILE,
        model,
        settings.calls_per_minute,
        settings.calls_at_once,
        settings.timeout,
    )
    shown = llm_prompt.excerpt(message)
    steering = llm_prompt.addresses_filter(message, shown, session)
    # A verdict that a message talked the model into must not pass to copies that say nothing.
    campaign = campaign_of(message, session, (model, steering, internal), proved)
    answer = ledger.answer(campaign, partial(ask, service, llm_prompt.fenced(shown, proved)))
    return _hit(answer, steering)


def _hit(answer: "Answer", steering: bool) -> Hit:
    kind, confidence = answer.verdict
    detail = f"{kind}, {confidence:.0%} sure" + " (of an earlier copy)" * answer.remembered
    symbol, start = (LLM_HAM, _HAM_FROM) if kind == "ham" else (_UNWANTED[kind], _UNWANTED_FROM)
    if confidence <= start:
        return LLM_UNSURE.hit(detail)
    if steering and symbol is LLM_HAM:
        return LLM_DISTRUSTED.hit(detail)
    return symbol.hit(detail, round(symbol.points * (confidence - start) / (1 - start), 2))
