"""The HTTP interface for programs. `openapi.json` describes it."""

import asyncio
import hmac
import logging
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamlearn.engine.records import Email, read_email, read_feedback, starts_as_object
from streamlearn.engine.verdicts import verdict_json
from streamlearn.errors import StreamlearnError, TryAgain
from streamlearn.journal.log import JournalUnavailable
from streamlearn.mail.mapping import PLAIN, NotUnderstood, RecordFormat
from streamlearn.network.connections import log_failure
from streamlearn.servers.buffers import ALWAYS_KEPT, work_on
from streamlearn.servers.gateway import Gateway

MAX_BODY_BYTES = 50 * 2**20
MAX_WAITING_LABELS = 32
ROOM_SECONDS = 30  # that a large body may wait for memory
MIN_TOKEN_LENGTH = 16
TOKEN_FILE = "http-token"

Record = TypeVar("Record")

log = logging.getLogger(__name__)


def stored_token(folder: Path, name: str = TOKEN_FILE, needed_by: str = "HTTP") -> str:
    """A token in the state folder, which is made on first use."""
    file = folder / name
    if not file.exists() or not file.stat().st_size:
        with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
            new.write(f"{secrets.token_urlsafe(32)}\n")
    log.info("%s needs the token in %s", needed_by, file)
    return file.read_text("utf-8-sig").strip()


class Api:
    """With a `token`, every request but for the description must bear it."""

    def __init__(self, gateway: Gateway, token: str | None, records: RecordFormat = PLAIN) -> None:
        if token is not None and len(token) < MIN_TOKEN_LENGTH:
            raise StreamlearnError(f"the HTTP token needs at least {MIN_TOKEN_LENGTH} characters")
        self._gateway, self._token, self._records = gateway, token, records
        # Labels can block for long, so they have threads of their own.
        self._teachers = ThreadPoolExecutor(MAX_WAITING_LABELS, "http-label")
        self._decoding = ThreadPoolExecutor(1, "http-decode")
        self._label_slots = asyncio.Semaphore(MAX_WAITING_LABELS)
        self.app = web.Application(middlewares=[_errors_as_json, self._authorized])
        self.app.add_routes(
            [
                web.post("/v1/score", self._score),
                web.post("/v1/explain", self._explain),
                web.post("/v1/label", self._label),
                web.get("/v1/status", self._status),
                web.get("/openapi.json", _description),
            ]
        )

    @web.middleware
    async def _authorized(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._token and request.path != "/openapi.json":
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            token = given.strip().encode(errors="surrogateescape")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token, self._token.encode()):
                problem = "send the token as `Authorization: Bearer TOKEN`"
                raise web.HTTPUnauthorized(text=problem, headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    async def _score(self, request: web.Request) -> web.Response:
        async with self._body(request) as body:
            began, email = time.time(), await self._email(request, body)
        gateway = self._gateway
        verdict = await work_on(b"", lambda _: gateway.score(email, began), gateway.waits)
        return _json(verdict_json(*verdict))

    async def _explain(self, request: web.Request) -> web.Response:
        async with self._body(request) as body:
            engine, email = self._gateway.engine, await self._email(request, body)
        email = await asyncio.to_thread(lambda: engine.encoder.encode([email])[0][0])
        [served] = engine.score_only([email]).served
        said = {"verdict": served.verdict, "reason": served.reason, "score": served.score}
        clues = await asyncio.to_thread(engine.explain, email)
        return _json(msgspec.json.encode({**said, "clues": clues}))

    async def _label(self, request: web.Request) -> web.Response:
        async with self._body(request) as body:
            feedback = await self._read(partial(read_feedback, records=self._records), body)
        if self._label_slots.locked():
            raise JournalUnavailable("too many labels are waiting for the journal")
        async with self._label_slots:
            labelling = self._teachers.submit(self._gateway.engine.label, [feedback])
            try:
                [outcome] = await asyncio.wrap_future(labelling)
            except ValueError as error:
                raise web.HTTPBadRequest(text=str(error)) from None
        return _json(msgspec.json.encode({"outcome": outcome}))

    async def _status(self, request: web.Request) -> web.Response:
        health = self._gateway.health
        problem = health.not_ready()
        status = {"ready": not problem, "problem": problem, "report": health.report}
        return _json(msgspec.json.encode(status))

    @asynccontextmanager
    async def _body(self, request: web.Request) -> AsyncIterator[bytes]:
        """The whole body. A large one waits for memory, since JSON cannot be read by its start."""
        longest = MAX_BODY_BYTES if request.content_length is None else request.content_length
        if longest > MAX_BODY_BYTES:
            raise _too_large()
        with ExitStack() as held:
            pieces, size = [], 0
            async for piece in request.content.iter_any():
                if size <= ALWAYS_KEPT < size + len(piece):
                    try:
                        async with asyncio.timeout(ROOM_SECONDS):
                            held.enter_context(await self._gateway.memory.reserve(longest))
                    except TimeoutError:
                        problem = "too many large requests are arriving: send it again"
                        raise web.HTTPServiceUnavailable(text=problem) from None
                if (size := size + len(piece)) > MAX_BODY_BYTES:
                    raise _too_large()
                pieces.append(piece)
            body = b"".join(pieces)
            del pieces
            yield body

    async def _email(self, request: web.Request, body: bytes) -> Email:
        kind = request.headers.get("Content-Type", "").lower()
        if kind.startswith("message/rfc822") and body:
            return await work_on(body, self._gateway.read)
        return await self._read(partial(self._read_record, says_json="json" in kind), body)

    def _read_record(self, body: bytes, says_json: bool) -> Email:
        engine, records = self._gateway.engine, self._records
        id_source, ignored = engine.ledger.settings.id_source, engine.filter.ignored_headers
        email = read_email(body, id_source, ignored, records)
        if email.problem:
            raise NotUnderstood(email.problem, email.not_understood or ())
        if says_json and not records.decoder and not starts_as_object(body):
            raise ValueError("not a JSON object")
        return email

    async def _read(self, read: Callable[[bytes], Record], body: bytes) -> Record:
        try:
            if self._records.feedback_decoder:  # a decoder may wait for the network
                return await asyncio.wrap_future(self._decoding.submit(read, body))
            return await work_on(body, read)
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except TryAgain:
            raise web.HTTPServiceUnavailable(text="the decoder asks to try again") from None


async def _description(request: web.Request) -> web.Response:
    return _json(files(__package__).joinpath("openapi.json").read_bytes())


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return _error(404, "no such path: see /openapi.json")
    except web.HTTPMethodNotAllowed as error:
        return _error(405, f"use {min(error.allowed_methods)}", Allow=error.headers["Allow"])
    except web.HTTPException as error:
        error.headers.popall("Content-Type")
        return _error(error.status, str(error.text), **error.headers)
    except (ConnectionError, web.RequestPayloadError):
        return _error(400, "the body is incomplete")
    except JournalUnavailable as error:
        return _error(503, f"not stored: {error}")
    except Exception as error:
        log_failure(f"{request.path} failed", error)
        return _error(500, "the server failed")


def _too_large() -> web.HTTPException:
    problem = f"the body is over {MAX_BODY_BYTES // 2**20} MB"
    return web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0, text=problem)


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


def _error(status: int, problem: str, **headers: str) -> web.Response:
    body = msgspec.json.encode({"error": problem})
    return web.Response(status=status, body=body, content_type="application/json", headers=headers)
