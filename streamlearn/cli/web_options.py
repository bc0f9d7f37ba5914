"""The options of the operator's page, which `serve`, `run` and `demo` share."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from streamlearn.cli.options import option

if TYPE_CHECKING:
    from streamlearn.monitoring.health import Health
    from streamlearn.network.addresses import Address
    from streamlearn.web.server import Page


def address(text: str) -> "Address":
    """Read an option's ADDRESS."""
    from streamlearn.network.addresses import Address

    return Address.parse(text)


ADDRESS: dict[str, Any] = {"type": address, "metavar": "ADDRESS"}


class WebOptions(NamedTuple):
    """Where to serve the page, if at all, its password, and further names of its host."""

    address: "Address | None" = None
    token: str | None = None
    hosts: tuple[str, ...] = ()

    def start(self, stack: ExitStack, folder: Path, health: "Health") -> "Page | None":
        """Serve the page until the stack ends, if it is asked for."""
        if self.address is None:
            return None
        from streamlearn.web.server import serving_page

        page = serving_page(self.address, self.token, self.hosts, folder, health)
        return stack.enter_context(page)


web_token_option = option(
    "--web-token",
    show_default=False,
    help="The page's password, better given as STREAMLEARN_WEB_TOKEN. Without it, one is made in "
    "the state folder.",
)
web_host_option = option(
    "--web-host",
    "web_hosts",
    multiple=True,
    metavar="NAME",
    help="A name under which browsers reach the page, as through a proxy. Repeatable.",
)
WEB_OPTIONS = (
    option("--web", help="Serve the operator's page here, such as 127.0.0.1:7833.", **ADDRESS),
    web_token_option,
    web_host_option,
)
