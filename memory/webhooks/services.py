"""Lists the services to which Apprise may send notices, and checks their addresses. It needs no Django.

Apprise also has services and options that read files, start programs, or reach the local desktop. So only those that
are listed here are accepted. Before you add one, read its plugin: it must connect only through `requests` or `smtplib`.
"""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from memory.core.errors import InvalidInput

if TYPE_CHECKING:
    from apprise import NotifyBase


class Service(NamedTuple):
    name: str
    plugin: str
    """The module and the class in `apprise.plugins`."""
    example: str
    options: str = ""
    """The query parameters that an address may have, separated by spaces."""
    host: str = ""
    """The service's own host, for an address that names none. Such an address has a credential in the host's place."""
    most_bytes: int = 3500
    """The longest notice that the service accepts, less a margin for its title and for escapes."""
    markdown: bool = False
    """Whether it takes only Markdown. Apprise's conversion to that would break the links, and is skipped."""


MAIL = Service(
    "E-mail",
    "email.NotifyEmail",
    "mailtos://USER:PASSWORD@example.com?smtp=smtp.example.com&to=ada@example.com",
    "to from name reply smtp mode user pass",
    most_bytes=200_000,
)
_MATTERMOST = Service("Mattermost", "mattermost.NotifyMattermost", "mmosts://HOST/TOKEN", "channel")
_NTFY = Service("ntfy", "ntfy.NotifyNtfy", "ntfys://HOST/TOPIC", "token priority", "ntfy.sh")
_GOTIFY = Service("Gotify", "gotify.NotifyGotify", "gotifys://HOST/TOKEN", "priority")
SERVICES = {
    "mailtos": MAIL,
    "mailto": MAIL,
    "slack": Service("Slack", "slack.NotifySlack", "slack://TOKEN_A/TOKEN_B/TOKEN_C", "to", "slack.com", 7000),
    "workflows": Service(
        "Microsoft Teams",
        "workflows.NotifyWorkflows",
        "workflows://HOST/WORKFLOW/SIGNATURE",
        "pa route api-version",
        most_bytes=7000,
        markdown=True,
    ),
    "discord": Service("Discord", "discord.NotifyDiscord", "discord://ID/TOKEN", "", "discord.com", 1700),
    "tgram": Service("Telegram", "telegram.NotifyTelegram", "tgram://BOT_TOKEN/CHAT_ID", "topic", "api.telegram.org"),
    "gchat": Service(
        "Google Chat",
        "google_chat.NotifyGoogleChat",
        "gchat://SPACE/KEY/TOKEN",
        "thread",
        "chat.googleapis.com",
        markdown=True,
    ),
    "mmosts": _MATTERMOST,
    "mmost": _MATTERMOST,
    "feishu": Service("Feishu", "feishu.NotifyFeishu", "feishu://TOKEN", "", "open.feishu.cn", 7000),
    "lark": Service("Lark", "lark.NotifyLark", "lark://TOKEN", "", "open.larksuite.com", 7000),
    "dingtalk": Service("DingTalk", "dingtalk.NotifyDingTalk", "dingtalk://SECRET@TOKEN", "", "oapi.dingtalk.com"),
    "wecombot": Service("WeCom", "wecombot.NotifyWeComBot", "wecombot://KEY", "", "qyapi.weixin.qq.com", 1700),
    "ntfys": _NTFY,
    "ntfy": _NTFY,
    "gotifys": _GOTIFY,
    "gotify": _GOTIFY,
}
_MOST_RECIPIENTS = 10
_NATIVE_ADDRESSES = {
    r"https://hooks\.slack\.com/services/(\w+/\w+/\w+)/?": "slack",
    r"https://discord(?:app)?\.com/api/webhooks/(\d+/[\w-]+)/?": "discord",
}


class Destination(NamedTuple):
    """The parts of a service's address that are not secret."""

    host: str
    recipients: list[str]
    """Only for e-mail. In another service the recipient, such as a topic of ntfy, can be a credential."""


def service_of(url: str) -> Service | None:
    return SERVICES.get(url.partition("://")[0])


def as_service_address(url: str) -> str:
    """Return Apprise's form of an address that was copied from Slack or Discord. Any other is returned unchanged."""
    for pattern, scheme in _NATIVE_ADDRESSES.items():
        if match := re.fullmatch(pattern, url):
            return f"{scheme}://{match[1]}"
    return url


def destination_of(url: str) -> Destination:
    """Return where an address leads. For e-mail, the host is the SMTP server's, which need not be the URL's host."""
    service, plugin = SERVICES[url.partition("://")[0]], load_plugin(url)
    recipients = []
    if service is MAIL:
        fields = vars(plugin)
        host, recipients = fields["smtp_host"], [address for _name, address in fields["targets"]]
        if fields["invalid_targets"] or not 0 < len(recipients) <= _MOST_RECIPIENTS:
            raise InvalidInput("Give 1 to {limit} valid e-mail addresses as to=.", limit=_MOST_RECIPIENTS)
    elif service is _NTFY:
        host = plugin.host or service.host
    else:
        host = service.host or plugin.host
    if not re.fullmatch(r"[\w.-]{1,253}|\[[\da-fA-F:.]+\]", host or "") or not 0 <= (plugin.port or 0) < 65536:
        raise _malformed(service)
    return Destination(host, recipients)


def load_plugin(url: str, timeout_seconds: float = 20) -> "NotifyBase":
    """Return Apprise's plugin for the address of a listed service. This connects to nothing and reads no file."""
    # Apprise is slow to import, and most servers never need it.
    from apprise import AppriseAsset

    service = SERVICES[url.partition("://")[0]]
    # The plugins decode some values twice, and put them into headers.
    if not re.fullmatch(r"[!-~]{1,2000}", url) or re.search(r"[\x00-\x1f\x7f]", unquote(unquote(url))):
        raise _malformed(service)
    module, _, name = service.plugin.partition(".")
    plugin_class = getattr(import_module(f"apprise.plugins.{module}"), name)
    try:
        arguments: dict[str, Any] = plugin_class.parse_url(url.replace("/#", "/%23"))
        options = set(arguments["qsd"])
    except Exception:
        raise _malformed(service) from None
    # The error names no option, since what looks like one may be part of a password.
    if options - set(service.options.split()):
        if not service.options:
            raise InvalidInput("An address of this service can have no options.")
        raise InvalidInput(
            "An address of this service can have only these options: {options}.",
            options=", ".join(service.options.split()),
        )
    # Without these masks, a notice would load its icon from Apprise's site.
    asset = AppriseAsset(
        app_id="Pastview", app_desc="Pastview", app_url="", image_url_mask="", image_url_logo="", http_redirects=False
    )
    try:
        plugin: NotifyBase = plugin_class(**arguments, asset=asset, cto=timeout_seconds, rto=timeout_seconds)
    except Exception:
        # Apprise's message quotes the credential that it did not accept.
        raise _malformed(service) from None
    return plugin


def _malformed(service: Service) -> InvalidInput:
    return InvalidInput(
        "The address must look like {example}. Percent-encode any special character in a password.",
        example=service.example,
    )
