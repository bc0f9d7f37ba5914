"""Serves the page on an event loop of its own, and keeps its index up with the engine."""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from threading import Event, Thread

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from streamlearn.engine.engine import Engine
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import JournalUnavailable
from streamlearn.monitoring.health import Health
from streamlearn.network.addresses import Address, bind
from streamlearn.network.connections import log_failure
from streamlearn.network.http import serving_on_thread
from streamlearn.servers.api import MIN_TOKEN_LENGTH, stored_token
from streamlearn.web.access import HEADERS, Access, Session
from streamlearn.web.rendering import render
from streamlearn.web.views import Views

TOKEN_FILE = "web-token"
MAX_BODY_BYTES = 16 * 1024
FOLLOW_SECONDS = 1
STEP_PAUSE_SECONDS = 0.001  # in which whoever waits for the fold or the index gets it
RETRY_SECONDS = 60
# A verdict waits this long for the interpreter, several times over, while a page is made.
SWITCH_SECONDS = 0.0005

View = Callable[[Views, Session, Mapping[str, str]], web.Response]

_PAGES: dict[str, View] = {
    "": Views.overview,
    "history": Views.history,
    "mail": Views.mail,
    "review": Views.review,
    "users": Views.users,
    "rules": Views.rules,
}
_ACTIONS: dict[str, View] = {
    "label": Views.label,
    "rule-for-sender": Views.rule_for_sender,
    "review": Views.answer,
    "rules": Views.change_rule,
}
_FILES = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}

log = logging.getLogger(__name__)


class Page:
    """The application. Until `attach` gives it an engine, it says that the service is starting."""

    def __init__(self, access: Access, health: Health, folder: Path) -> None:
        self.url = self.password = ""
        self._access, self._health, self._folder = access, health, folder
        self._views: Views | None = None
        self._programs, self._stop = Session(), Event()
        self._indexer: Thread | None = None
        # One thread, so that many open pages take no more from the verdicts than one does.
        self._worker = ThreadPoolExecutor(1, "web")
        self.app = web.Application(middlewares=[self._guarded], client_max_size=MAX_BODY_BYTES)
        self.app.on_response_prepare.append(_add_headers)
        add = self.app.router.add_route
        add("GET", "/", _front_door)
        add("POST", "/", self._sign_in)
        add("POST", "/s/{session}/sign-out", self._sign_out)
        for method, views in ("GET", _PAGES), ("POST", _ACTIONS):
            for name, view in views.items():
                add(method, f"/s/{{session}}/{name}", partial(self._for_browser, view))
        add("GET", "/v1/review", partial(self._for_program, Views.review_as_json))
        add("POST", "/v1/review", partial(self._for_program, Views.answer_as_json))
        for name in _FILES:
            add("GET", f"/static/{name}", partial(_static, name))

    def attach(self, engine: Engine) -> None:
        """Show this engine, which has started."""
        self._views = Views(engine, self._health, self._folder)
        self._indexer = Thread(target=self._keep_indexing, args=[self._views], daemon=True)
        self._indexer.start()

    def close(self) -> None:
        """Stop using the engine."""
        self._stop.set()
        self._worker.shutdown(cancel_futures=True)
        if self._indexer and self._views:
            self._indexer.join()
            self._views.index.close()

    def _keep_indexing(self, views: Views) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            try:
                pause = STEP_PAUSE_SECONDS if views.index.step() else FOLLOW_SECONDS
            except TimeoutError:
                pause = FOLLOW_SECONDS
            except Exception as error:
                log_failure("The page's index starts over", error)
                pause = RETRY_SECONDS

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._access.refuse_strangers(request)
            return await handler(request)
        except web.HTTPException as error:
            if error is request.match_info.http_exception:
                return _problem(request, error.status, "There is no such page.")
            return _problem(request, error.status, error.text or "")
        except (ConnectionError, web.RequestPayloadError):
            return _problem(request, 400, "The request is incomplete.")
        except JournalUnavailable as error:
            return _problem(request, 503, f"That may not have been stored: {error}.")
        except StreamlearnError as error:
            return _problem(request, 400, f"That was refused: {error}.")
        except TimeoutError:
            return _problem(request, 503, "The service is busy with its journal. Try again soon.")
        except Exception as error:
            log_failure("A page failed", error)
            return _problem(request, 500, "The page failed. The service's log says where.")

    async def _sign_in(self, request: web.Request) -> web.Response:
        if await self._access.is_password(request, (await _form(request)).get("password", "")):
            return self._access.sign_in(request)
        raise web.HTTPUnauthorized(text="That is not the password.")

    async def _sign_out(self, request: web.Request) -> web.Response:
        return self._access.sign_out(self._access.session_of(request))

    async def _for_browser(self, view: View, request: web.Request) -> web.Response:
        session = request[_SESSION] = self._access.session_of(request)
        fields = await _form(request) if request.method == "POST" else request.query
        return await self._run(view, session, fields)

    async def _for_program(self, view: View, request: web.Request) -> web.Response:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not await self._access.is_password(request, given):
            raise web.HTTPUnauthorized(text="Send the page's password as `Authorization: Bearer`.")
        fields: Mapping[str, str] = request.query
        if request.method == "POST":
            try:
                fields = msgspec.json.decode(await request.read(), type=dict[str, str])
            except (msgspec.DecodeError, UnicodeError):
                raise web.HTTPBadRequest(text="The body is not a JSON object of texts.") from None
        return await self._run(view, self._programs, fields)

    async def _run(self, view: View, session: Session, fields: Mapping[str, str]) -> web.Response:
        if not self._views:
            problem = f"The service is starting: {self._health.not_ready()}. Try again soon."
            raise web.HTTPServiceUnavailable(text=problem)
        return await asyncio.wrap_future(self._worker.submit(view, self._views, session, fields))


_SESSION = web.RequestKey("session", Session)


@contextmanager
def serving_page(
    address: Address, password: str | None, hosts: Sequence[str], folder: Path, health: Health
) -> Iterator[Page]:
    """Serve the page. With no password given, the state folder has it."""
    password = (password or stored_token(folder, TOKEN_FILE, "the page")).strip()
    if len(password) < MIN_TOKEN_LENGTH:
        raise StreamlearnError(f"the page's password needs at least {MIN_TOKEN_LENGTH} characters")
    sock, earlier = bind(address), sys.getswitchinterval()
    # Only a proxy reaches a Unix socket, and that knows its own names.
    access = Access(password, None if address.path else [address.host, *hosts])
    with closing(Page(access, health, folder)) as page, serving_on_thread(sock, page.app):
        at = address if address.path else f"http://{Address(address.host, sock.getsockname()[1])}/"
        page.url, page.password = str(at), password
        log.info("the page is at %s", page.url)
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            yield page
        finally:
            sys.setswitchinterval(earlier)


async def _form(request: web.Request) -> Mapping[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType(text="That is not one of this page's forms.")
    try:
        return {name: str(value) for name, value in (await request.post()).items()}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form cannot be read.") from None


async def _front_door(request: web.Request) -> web.Response:
    return render("sign-in.html", None, problem=None)


async def _static(name: str, request: web.Request) -> web.Response:
    content = files(__package__).joinpath("static", name).read_bytes()
    return web.Response(body=content, content_type=_FILES[name], charset="utf-8")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _problem(request: web.Request, status: int, problem: str) -> web.Response:
    if request.path.startswith("/v1/"):
        return web.json_response({"error": problem}, status=status)
    template = "sign-in.html" if status == 401 else "problem.html"
    return render(template, request.get(_SESSION), status, problem=problem)
