"""Django settings, from the environment. docs/reference/commands-and-configuration.md lists the variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.utils.functional import lazy

from console import environment
from console.database.embedded import connection_settings
from console.home import home_path, secret_key
from console.sso.config import read_config
from memory.core.limits import LIMITS


def _assets(name: str) -> Path:
    """Return the folder of templates or static files: beside this file in a wheel, or one level up in a checkout."""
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
# Several servers must share this folder. They share PASTVIEW_LOCK_ROOT but not their homes, so that comes first.
FILES_ROOT = Path(
    os.environ.get("PASTVIEW_FILES_ROOT") or Path(os.environ.get("PASTVIEW_LOCK_ROOT") or HOME) / "stores"
).expanduser()
STORE_ROOTS = [
    Path(root).expanduser().absolute() for root in os.environ.get("PASTVIEW_STORE_ROOTS", "").split(os.pathsep) if root
]
EMBEDDER = environment.choice("PASTVIEW_EMBEDDER", "local", "openai", "none")
EMBEDDING = environment.embedding_endpoint() if EMBEDDER == "openai" else {}
RERANKER = environment.choice("PASTVIEW_RERANKER", "none", "local")
CHAT = environment.chat_endpoint()
WATCH_BY_POLLING = environment.choice("PASTVIEW_WATCH", "events", "poll") == "poll"

DEBUG = False
SECRET_KEY = os.environ.get("PASTVIEW_SECRET_KEY") or lazy(secret_key, str)(HOME)
METRICS_TOKEN = os.environ.get("PASTVIEW_METRICS_TOKEN", "")
WEBHOOK_NETWORKS = environment.networks("PASTVIEW_WEBHOOK_NETWORKS")

PUBLIC_URL = environment.matching(
    "PASTVIEW_PUBLIC_URL", r"https?://[a-z0-9.-]+(:[0-9]{1,5})?/?", "https://memory.example.com, with no path"
).removesuffix("/")
NAMED_HOSTS = [*environment.words("PASTVIEW_ALLOWED_HOSTS"), *filter(None, [urlsplit(PUBLIC_URL).hostname])]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *NAMED_HOSTS]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
TRUSTED_PROXIES = environment.networks("PASTVIEW_TRUSTED_PROXIES")
USER_HEADER = environment.matching("PASTVIEW_USER_HEADER", "[A-Za-z][A-Za-z0-9-]*", "X-Forwarded-User")
SSO = read_config()
BEHIND_TLS = PUBLIC_URL.startswith("https:")
if (BEHIND_TLS or USER_HEADER) and not TRUSTED_PROXIES:
    raise SystemExit(
        f"{'PASTVIEW_USER_HEADER' if USER_HEADER else 'An https PASTVIEW_PUBLIC_URL'} needs a proxy. "
        "Put its address in PASTVIEW_TRUSTED_PROXIES."
    )

# console/http/proxy.py removes this header unless a trusted proxy sent it.
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = BEHIND_TLS
SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
# These paths use no cookie, and programs beside the server call them without the proxy.
SECURE_REDIRECT_EXEMPT = ["^api/", "^mcp/", "^v1/", "^healthz$", "^metrics$"]
# This period is too short for the browsers' HSTS preload list, so nobody can put the operator's domain on that list.
SECURE_HSTS_SECONDS = 180 * 86_400 if BEHIND_TLS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_TLS

# The server's threads are few and fixed, so each keeps its connection.
DATABASES = {"default": {**_database(), "ENGINE": "console.database", "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "console",
    "memory.access",
    "memory.digest",
    "memory.experiments",
    "memory.findings",
    "memory.forgetting",
    "memory.jobs",
    "memory.ledger",
    "memory.mcp",
    "memory.merging",
    "memory.releases",
    "memory.retention",
    "memory.search",
    "memory.stores",
    "memory.sync",
    "memory.tasks",
    "memory.watcher",
    "memory.webhooks",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "console.http.proxy.read_proxy_headers",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "console.http.middleware.stamp_response",
    "console.http.middleware.observe_request",
    "console.http.middleware.limit_waits",
    "console.api.middleware.serve_api",
    "console.web.common.viewer.localize",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.web.common.middleware.ConsoleMiddleware",
]
ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "console.web.common.templatetags",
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
CSRF_FAILURE_VIEW = "console.web.common.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "pastview_language"
TIME_ZONE = "UTC"
USE_TZ = True

LOG_FORMAT = environment.choice("PASTVIEW_LOG_FORMAT", "text", "json")
_LOG_LEVEL = environment.choice("PASTVIEW_LOG_LEVEL", "warning", "info").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "console.http.logs.TextFormatter"},
        "json": {"()": "console.http.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "console": {"level": _LOG_LEVEL},
        "memory": {"level": _LOG_LEVEL},
        "django": {"handlers": [], "level": "WARNING"},
        # These loggers quote URLs, which can contain a secret. Refusals and errors are recorded elsewhere.
        "django.request": {"level": "CRITICAL"},
        "django.security": {"level": "CRITICAL"},
        "apprise": {"level": "CRITICAL"},
        # Its warnings are about malformed requests, which anyone can send.
        "uvicorn": {"level": "ERROR"},
    },
}
