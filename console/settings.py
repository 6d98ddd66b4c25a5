"""Django settings, from the environment. docs/configuration.md lists the variables."""

import os
import re
from pathlib import Path
from typing import Any

import dj_database_url
from django.utils.functional import lazy

from console.database.embedded import connection_settings
from console.home import home_path, secret_key
from memory.limits import LIMITS


def _choice(variable: str, *choices: str) -> str:
    """The first choice is the default."""
    value = os.environ.get(variable) or choices[0]
    if value not in choices:
        raise SystemExit(f"{variable} must be {' or '.join(choices)}, not {value!r}.")
    return value


def _number(variable: str, default: int) -> int:
    value = os.environ.get(variable)
    if value and not re.fullmatch("0*[1-9][0-9]{0,5}", value):
        raise SystemExit(f"{variable} must be a whole number from 1 to 999,999, not {value!r}.")
    return int(value or default)


def _embedding_endpoint() -> dict[str, Any]:
    url, key = os.environ.get("PASTVIEW_EMBEDDING_URL"), os.environ.get("PASTVIEW_EMBEDDING_KEY")
    if not url:
        # OpenAI's key goes only to the address that OpenAI's own client would send it to.
        url, key = os.environ.get("OPENAI_BASE_URL"), key or os.environ.get("OPENAI_API_KEY")
    if not url and not key:
        raise SystemExit("PASTVIEW_EMBEDDER=openai needs PASTVIEW_EMBEDDING_URL, or a key for OpenAI itself.")
    if url and not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise SystemExit("PASTVIEW_EMBEDDING_URL must look like http://localhost:11434/v1.")
    return {
        "url": url or "https://api.openai.com/v1",
        "key": key,
        "model": os.environ.get("PASTVIEW_EMBEDDING_MODEL") or "text-embedding-3-small",
        "dimensions": _number("PASTVIEW_EMBEDDING_DIMENSIONS", 0),
        "batch": _number("PASTVIEW_EMBEDDING_BATCH", 64),
        "timeout": _number("PASTVIEW_EMBEDDING_TIMEOUT", 30),
    }


def _chat_endpoint() -> dict[str, Any]:
    url, model = os.environ.get("PASTVIEW_CHAT_URL", ""), os.environ.get("PASTVIEW_CHAT_MODEL")
    if not url and not model:
        return {}
    if not model or not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise SystemExit(
            "A chat model needs PASTVIEW_CHAT_MODEL, and a PASTVIEW_CHAT_URL like http://localhost:11434/v1."
        )
    key, timeout = os.environ.get("PASTVIEW_CHAT_KEY"), _number("PASTVIEW_CHAT_TIMEOUT", 30)
    return {"url": url, "model": model, "key": key, "timeout": timeout}


def _assets(name: str) -> Path:
    """A wheel holds these beside this file; a checkout, one level up."""
    here = Path(__file__).resolve().parent
    return here / name if (here / name).is_dir() else here.parent / name


def _database() -> dict[str, Any]:
    if not DATABASE_URL:
        return connection_settings(HOME)
    try:
        if DATABASE_URL.startswith(("postgres://", "postgresql://")):
            return dict(dj_database_url.parse(DATABASE_URL))
    except ValueError:
        pass
    raise SystemExit("PASTVIEW_DATABASE_URL must look like postgresql://user:password@host:5432/name.")


HOME = home_path()
DATABASE_URL = os.environ.get("PASTVIEW_DATABASE_URL", "")
LOCK_ROOT = Path(os.environ.get("PASTVIEW_LOCK_ROOT") or HOME / "locks")
STORE_ROOTS = [
    Path(root).expanduser().absolute() for root in os.environ.get("PASTVIEW_STORE_ROOTS", "").split(os.pathsep) if root
]
EMBEDDER = _choice("PASTVIEW_EMBEDDER", "local", "openai", "none")
EMBEDDING = _embedding_endpoint() if EMBEDDER == "openai" else {}
CHAT = _chat_endpoint()
WATCH_BY_POLLING = _choice("PASTVIEW_WATCH", "events", "poll") == "poll"

DEBUG = False
SECRET_KEY = os.environ.get("PASTVIEW_SECRET_KEY") or lazy(secret_key, str)(HOME)
NAMED_HOSTS = os.environ.get("PASTVIEW_ALLOWED_HOSTS", "").replace(",", " ").split()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *NAMED_HOSTS]

# The server's threads are few and fixed, so each keeps its connection.
DATABASES = {"default": {**_database(), "ENGINE": "console.database", "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "console",
    "memory.access",
    "memory.forgetting",
    "memory.ledger",
    "memory.merging",
    "memory.releases",
    "memory.search",
    "memory.tasks",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "console.middleware.stamp_response",
    "console.api.middleware.serve_api",
    "console.web.viewer.localize",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.web.middleware.ConsoleMiddleware",
]
ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "console.web.filters",
                "django.templatetags.i18n",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.i18n",
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets("static")]
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
# Browsers share cookies between the ports of a host, so the names must not be Django's defaults.
SESSION_COOKIE_NAME = "pastview_session"
CSRF_COOKIE_NAME = "pastview_csrf"
CSRF_FAILURE_VIEW = "console.web.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "pastview_language"
TIME_ZONE = "UTC"
USE_TZ = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # Refusals are answers, and unexpected errors are logged with their request id elsewhere.
        "django.request": {"level": "CRITICAL"},
        "waitress.queue": {"level": "ERROR"},
    },
}
