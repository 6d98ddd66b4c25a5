"""Talks to the OpenID provider, through Authlib. Import this module only when it is needed, since Authlib loads slowly.

Each login fetches the provider's settings and keys again, so that no process has an outdated copy of them.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.integrations.base_client import errors
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App, OAuthError

from console.sso.claims import lacks_details, person_from
from console.sso.config import SsoConfig
from memory.access.identities import Person, is_subject
from memory.core.errors import Forbidden, PastviewError, Unavailable
from memory.core.messages import Message
from memory.core.waiting import long_wait

logger = logging.getLogger(__name__)

# Anyone can start a login, and one that waits for the provider does not count towards the worker's thread limit.
_login_limit = threading.BoundedSemaphore(32)
_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")
# Anyone can send an error to the callback, so only these standard codes get onto a page or into the audit log.
_SHOWN_ERRORS = (
    "consent_required",
    "interaction_required",
    "invalid_request",
    "invalid_scope",
    "login_required",
    "server_error",
    "temporarily_unavailable",
    "unsupported_grant_type",
    "unsupported_response_type",
)
EXPIRED = Message("This login has expired, has been used, or was started in another browser. Start it again.")
_WRONG_CLIENT = Message(
    "The identity provider does not accept this server. "
    "The operator should check PASTVIEW_OIDC_CLIENT_ID and PASTVIEW_OIDC_CLIENT_SECRET."
)


def start_login(config: SsoConfig, redirect_uri: str) -> tuple[str, dict[str, str]]:
    """Return the address of the provider's login page, and the values that `finish_login` needs."""
    with _client(config) as client:
        attempt = client.create_authorization_url(redirect_uri)
        return attempt.pop("url"), attempt | {"redirect_uri": redirect_uri}


def finish_login(config: SsoConfig, attempt: dict[str, str], code: str) -> Person:
    """Exchange the code for an ID token, verify the token, and return the person whom it describes."""
    with _client(config) as client:
        token = client.fetch_access_token(attempt["redirect_uri"], code=code, code_verifier=attempt["code_verifier"])
        if (verified := client.parse_id_token(token, attempt["nonce"])) is None:
            raise errors.InvalidIDTokenError("missing_id_token")
        claims: dict[str, Any] = dict(verified)
        if not is_subject(claims["sub"]):
            raise errors.InvalidIDTokenError("invalid_claim", "The subject is not one short line of text.")
        if lacks_details(claims, config) and client.server_metadata.get("userinfo_endpoint"):
            # Given the ID token's claims, Authlib checks that the answer is about the same subject.
            claims = dict(client.userinfo(token={**token, "userinfo": verified})) | claims
    return person_from(claims, config)


def check_provider(config: SsoConfig, redirect_uri: str) -> None:
    """Raise if the provider can't be reached, has no signing keys, or rejects the client's id or secret."""
    with _client(config) as client:
        if not client.fetch_jwk_set().get("keys"):
            raise Unavailable("The identity provider publishes no signing key. Have it sign ID tokens with RS256.")
        try:
            # Most providers check the client before the code.
            client.fetch_access_token(redirect_uri, code="pastview-doctor", code_verifier="0" * 43)
        except OAuthError as error:
            if error.error in _CLIENT_ERRORS:
                raise


def refusal(code: str | None) -> PastviewError:
    """Return the error to show for an error code of OAuth."""
    if code == "access_denied":
        return Forbidden("The login was cancelled, or the identity provider does not allow you to use Pastview.")
    if code == "invalid_grant":
        return Forbidden(EXPIRED)
    if code in _CLIENT_ERRORS:
        return Unavailable(_WRONG_CLIENT)
    return Unavailable(
        "The identity provider refused the login, with the error {code}. If it happens again, tell the operator.",
        code=code if code in _SHOWN_ERRORS else "unknown",
    )


@contextmanager
def _client(config: SsoConfig) -> Iterator[DjangoOAuth2App]:
    """Yield a client that has the provider's settings, and turn every failure into an error that may be shown."""
    if not _login_limit.acquire(blocking=False):
        raise Unavailable("Too many logins are waiting for the identity provider. Try again in a moment.")
    try:
        with long_wait():
            yield _discover(config)
    except Exception as error:
        raise _explain(error) from None
    finally:
        _login_limit.release()


def _discover(config: SsoConfig) -> DjangoOAuth2App:
    client = DjangoOAuth2App(
        DjangoIntegration("sso"),
        client_id=config.client_id,
        client_secret=config.client_secret or None,
        server_metadata_url=f"{config.issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(config.scopes),
            "code_challenge_method": "S256",
            "default_timeout": config.timeout,
        },
    )
    methods = client.load_server_metadata().get("token_endpoint_auth_methods_supported") or []
    if config.client_secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client


def _explain(error: Exception) -> PastviewError:
    """Return the error to show for a failed call. It quotes nothing from the response, which can contain a token."""
    match error:
        case PastviewError():
            return error
        case errors.InvalidIDTokenError() | errors.InvalidUserInfoError():
            logger.warning("The identity provider's answer failed a check: %s, %r", error.error, error.description)
            return Forbidden(
                "The identity provider's answer could not be verified ({code}). "
                "If it happens again, the operator should look at the server's log and its clock.",
                code=error.error,
            )
        case errors.MismatchingIssuerError():
            logger.warning("The identity provider has another name: %r", error.description)
            return Unavailable(
                "The identity provider calls itself by another address. The operator should check PASTVIEW_OIDC_ISSUER."
            )
        case OAuthError():
            return refusal(error.error)
        case requests.exceptions.SSLError():
            return Unavailable(
                "The identity provider's certificate is not trusted. The operator should check it, "
                "or name its authority in REQUESTS_CA_BUNDLE."
            )
        case requests.ConnectionError() | requests.Timeout():
            return Unavailable("The identity provider can't be reached, or did not answer in time. Try again later.")
        case requests.HTTPError(response=requests.Response(status_code=status)) if status != 404:
            return Unavailable(
                "The identity provider answered with the status {status}. Try again later.", status=status
            )
    # Authlib raises errors of many types for an answer that has the wrong shape.
    logger.warning("The identity provider's answer could not be read: %s", type(error).__name__)
    return Unavailable(
        "The identity provider's answer is not valid OpenID Connect. The operator should check PASTVIEW_OIDC_ISSUER."
    )
