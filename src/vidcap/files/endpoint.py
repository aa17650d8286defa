"""A model behind an OpenAI-style endpoint. Each answer is kept on disk, so none is paid for twice.

Requests go to the address that the user gave and nowhere else, with no credential but `KEY`.
"""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.extras import require
from vidcap.files.formats import Format

if TYPE_CHECKING:
    from openai import APIStatusError, RetryEvent

T = TypeVar("T")
Unasked = TypeVar("Unasked")
Content = str | list[dict[str, Any]]  # Of a user's message.

KEY = "VIDCAP_API_KEY"
CONCURRENCY = 16
MAX_TOKENS = 2048  # Far more than a caption, since some models reason first.
RETRIES = 6  # Where the server names no delay, they take about 20 s in all.
TIMEOUT = 600.0  # Seconds.
_BACKLOG = 4  # Questions in hand for each request under way, so that one slow answer stalls none.
_OF_THE_QUESTION = (400, 422, 500)  # Statuses that one clip can cause.
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_TOO_MANY_IMAGES = re.compile(
    r"(too many|at most|more than|maximum|only( supports?)? (one|1|a single)|up to)\b.{0,30}image"
    r"|number of images|image (count|limit)",
    re.IGNORECASE,
)
_ANSWER = Format("answer", 1)
logger = logging.getLogger(__name__)


class QuestionError(VidcapError):
    """One question got no usable answer. The others may."""

    def __init__(self, message: str, may_pass: bool = True) -> None:
        super().__init__(message)
        self.may_pass = may_pass  # A refusal is final, as a broken video is.


def checked_url(url: str) -> str:
    """Raises ValueError, which doesn't quote the address, since a wrong one may hold a secret."""
    try:
        parts = urlsplit(url := url.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address or not url.isprintable() or " " in url:
        raise ValueError("should be an address such as http://localhost:8000/v1")
    if "@" in url or "?" in url or "#" in url:
        raise ValueError(f"may hold no user, password or query. Put the key in {KEY}")
    return url.rstrip("/").removesuffix("/chat/completions")


class Endpoint:
    def __init__(
        self, model: str, url: str, concurrency: int = CONCURRENCY, max_tokens: int = MAX_TOKENS
    ) -> None:
        require("served")
        import openai
        from platformdirs import user_cache_path

        try:
            self.url = checked_url(url)
        except ValueError as error:
            raise VidcapError(f"The served model's URL {error}.") from None
        self.model, self._concurrency = model, concurrency
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise VidcapError(f"{KEY} holds a character that no key has. Set it again.")
        self.usage = Counter[str]()  # Since it was made: "asked", "kept", "input" and "output".
        # A name means nothing without its server: llama.cpp answers to any.
        self.folder = user_cache_path("vidcap") / "answers" / digest([self.url, model])
        self._options: dict[str, Any] = {"max_completion_tokens": max_tokens}
        self._greedy, self._reached, self._lock = True, False, Lock()
        self._asking = WeakValueDictionary[str, Any]()
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key="unused",  # `_authorize` sets it.
            max_retries=RETRIES,
            timeout=openai.Timeout(TIMEOUT, connect=10),
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                # A proxy can't read what it tunnels, but it would see frames sent in the clear.
                trust_env=urlsplit(self.url).scheme == "https",
                event_hooks={"request": [self._authorize]},
            ),
        )

    def answers(
        self, questions: Iterable[T], content: Callable[[T], Content | Unasked]
    ) -> Generator[str | QuestionError | Unasked]:
        """In order. `content` makes the next messages, on other threads, while these are out.

        If it gives anything but a message, that is the answer. A question that fails alone gets
        its error in its place. Closing waits for the requests that are out, whose answers are paid
        for, and logs the tokens used.
        """
        self._prepare_folder()
        before, stopped, backlog = self.usage.copy(), Event(), deque[Future[Any]]()
        causes: list[VidcapError] = []

        def answer(made: Future[Any]) -> object:
            if not isinstance(message := made.result(), str | list):
                return message
            try:
                return self._answer(message, stopped)
            except QuestionError as error:
                return error
            except VidcapError as error:  # Every other question would meet it too.
                causes.append(error)
                stopped.set()
                raise
            except CancelledError:
                raise causes[0] if causes else CancelledError from None

        making, asking = ThreadPoolExecutor(os.cpu_count()), ThreadPoolExecutor(self._concurrency)
        try:
            for question in questions:
                backlog.append(asking.submit(answer, making.submit(content, question)))
                while backlog and (
                    backlog[0].done() or len(backlog) >= _BACKLOG * self._concurrency
                ):
                    yield backlog.popleft().result()
            while backlog:
                yield backlog.popleft().result()
        finally:
            stopped.set()
            making.shutdown(wait=False, cancel_futures=True)
            asking.shutdown(cancel_futures=True)
            self._report(self.usage - before)

    def _answer(self, content: Content, stopped: Event) -> str:
        name = digest(content)
        good = self.folder / name[:2] / f"{name}.json"
        bad = self.folder / "unusable" / f"{name}.{digest(self._options)}.json"
        with self._lock:
            once = self._asking.setdefault(name, Lock())
        with once:  # Copies of a video may be asked about side by side.
            if kept := next(filter(Path.exists, (good, bad)), None):
                answer = _ANSWER.read(kept)
                self._count(kept=1)
            else:
                answer = self._request(content, stopped)
                _ANSWER.write(bad if self._fault(answer) else good, answer)
        if fault := self._fault(answer):
            raise fault
        return str(answer["text"])

    def _fault(self, answer: dict[str, Any]) -> QuestionError | None:
        if answer["refusal"] or answer["finish"] == "content_filter":
            reason = answer["refusal"] or "its server's content filter stopped it"
            return QuestionError(f"{self.model} refused to answer ({reason}).", may_pass=False)
        if answer["finish"] == "length":
            return QuestionError(
                f"the answer of {self.model} was cut off, after {answer['output']:,} tokens. Give "
                "a higher --max-tokens (`max_tokens`), within the server's context length."
            )
        if not answer["text"]:
            return QuestionError(
                f"{self.model} gave an empty answer. Try another prompt or, to ask the same again, "
                f"delete {self.folder / 'unusable'}."
            )
        return None

    def _request(self, content: Any, stopped: Event) -> dict[str, Any]:
        import openai

        def before_retry(event: "RetryEvent") -> None:
            if event.reason == "timeout" and self._reached:
                given_up.append(f"gave no answer in {TIMEOUT:g} s. Try a lower --concurrency")
            elif event.reason != "http" and not self._reached and event.attempt > 1:
                given_up.append("can't be reached. Check the address, and that the server runs")
            if stopped.is_set() or given_up:
                raise CancelledError  # The one error that the client lets through.
            if event.planned_delay >= 5:
                logger.info("%s is busy. Trying again in %.0f s.", self.url, event.planned_delay)

        if stopped.is_set():
            raise CancelledError
        given_up, greedy = list[str](), self._greedy
        try:
            reply = self._client.with_options(on_retry=before_retry).chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": content}],
                temperature=0 if greedy else openai.omit,
                **self._options,
            )
            (choice, *_), usage = reply.choices, reply.usage
            answer = {
                # A server with no parser for reasoning leaves it before the answer.
                "text": (choice.message.content or "").rpartition("</think>")[2].strip(),
                "refusal": self._quoted(choice.message.refusal or ""),
                "finish": choice.finish_reason,
                "input": int((usage and usage.prompt_tokens) or 0),
                "output": int((usage and usage.completion_tokens) or 0),
            }
        except openai.APIStatusError as error:
            if greedy and error.status_code == 400 and "temperature" in error.message:
                with self._lock:
                    if self._greedy:
                        logger.warning("%s takes no temperature, so it samples.", self.model)
                    self._greedy = False
                return self._request(content, stopped)
            raise self._refusal(error, content) from None
        except CancelledError:
            if not given_up:
                raise
            raise VidcapError(f"{self.url} {given_up[0]}.") from None
        except openai.APIConnectionError as error:
            cause = self._quoted(str(error.__cause__ or error))
            raise VidcapError(f"{self.url} has stopped answering ({cause}). Run again.") from None
        except (AttributeError, TypeError, ValueError, openai.APIResponseValidationError):
            raise VidcapError(
                f"{self.url} did not reply with a chat completion. Check the address, which "
                "usually ends in /v1."
            ) from None
        self._count(asked=1, input=answer["input"], output=answer["output"])
        return answer

    def _refusal(self, error: "APIStatusError", content: Content) -> VidcapError:
        status, body = error.status_code, error.body
        detail = body.get("message") or body.get("detail") if isinstance(body, dict) else None
        said = f"{status}: {self._quoted(str(detail or body or 'no reason given'))}"
        if status == 401 or (status == 403 and not self._key):  # Its words may quote the key.
            cause = f"did not accept the key in {KEY}" if self._key else f"wants a key. Set {KEY}"
            return VidcapError(f"{self.url} {cause}.")
        if error.code in ("content_filter", "content_policy_violation"):
            return QuestionError(f"{self.model} refused to answer ({said}).", may_pass=False)
        if status == 413 or (status in _OF_THE_QUESTION and _TOO_MANY_IMAGES.search(said)):
            count = sum(isinstance(part, dict) and "image_url" in part for part in content)
            return VidcapError(
                f"{count} images are too many for {self.url} ({said}). Give fewer with --frames "
                "(`frames`), or raise the server's limit."
            )
        if status in _OF_THE_QUESTION and not re.search(r"(?i)model.*not (found|exist)", said):
            return QuestionError(f"{self.url} could not answer ({said}).")
        if status < 400:
            advice = "It redirects, and frames go only to the address given. Give the final one"
        elif status in (408, 409, 429) or status >= 500:
            wait = error.response.headers.get("retry-after", "")
            when = f"in {wait} s" if wait.isdigit() else "later"
            advice = f"It is busy or failing. Run again {when}"
        elif status in (402, 403):
            advice = f"Check that the key in {KEY} may use {self.model}"
        else:
            advice = f'Check the name "{self.model}", and the address, which usually ends in /v1'
        return VidcapError(f"{self.url} turned the request down ({said}). {advice}.")

    def _authorize(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables, which are meant for another server."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"
        request.extensions["trace"] = self._trace

    def _trace(self, event: str, _: object) -> None:
        self._reached |= event == "http11.send_request_body.complete"

    def _quoted(self, text: str) -> str:
        """A server's words, fit for one line of a log."""
        text = text.replace(self._key, "KEY") if self._key else text
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]

    def _prepare_folder(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / ".used").touch()
        except OSError as error:
            raise VidcapError(
                f"Answers can't be kept in {self.folder}: {error.strerror}. Set XDG_CACHE_HOME to "
                "a folder that you may write to."
            ) from error

    def _count(self, **amounts: int) -> None:
        with self._lock:
            self.usage.update(amounts)

    def _report(self, used: Counter[str]) -> None:
        tokens = f"{used['input']:,} input and {used['output']:,} output tokens"
        if used["asked"] and not used["input"] + used["output"]:
            tokens = "tokens that the server did not count"
        kept = f", and {used['kept']:,} kept from before" if used["kept"] else ""
        if used:
            logger.info("%s: %s new answers for %s%s.", self.model, used["asked"], tokens, kept)
