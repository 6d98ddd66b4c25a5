"""A real OpenID provider on loopback, whose answers a test can spoil."""

import json
import logging
import threading
from operator import attrgetter

import httpx


def _adapt_authlib_server():
    """Give the server side of Authlib 1.10 the older interface that the provider uses. The client side is untouched.

    The provider's releases after 0.3.4 need Python 3.12.
    """
    from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
    from authlib.oidc.core import OpenIDCode

    for name in ("data", "redirect_uri"):
        setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")))
    OpenIDCode.get_client_claims = lambda self, client: {"iss": self.get_jwt_config(None)["iss"]}
    OpenIDCode.resolve_client_private_key = lambda self, client: self.get_jwt_config(None)["key"]


class IdentityProvider:
    """The provider of `oidc-provider-mock`. It is on localhost, so that to a browser it is another site."""

    def __init__(self):
        import flask
        import oidc_provider_mock
        from werkzeug.serving import make_server

        _adapt_authlib_server()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.requests = []
        self.filters = {}
        """For a path, a function that gets the JSON answer and returns another, or a Flask response."""

        @app.after_request
        def apply_filter(response):
            self.requests.append((flask.request.path, flask.request.form.to_dict(), response.get_json(silent=True)))
            change = self.filters.get(flask.request.path)
            return app.make_response(change(response.json)) if change else response

        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.url = f"http://localhost:{self._server.server_port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False)

    def variables(self, server_url, **registration):
        """Register a client, and return the variables that make Pastview that client."""
        registration["redirect_uris"] = [f"{server_url}/login/sso/callback"]
        client = self.http.post("/oauth2/clients", json=registration).json()
        return {
            "PASTVIEW_OIDC_ISSUER": self.url,
            "PASTVIEW_OIDC_CLIENT_ID": client["client_id"],
            "PASTVIEW_OIDC_CLIENT_SECRET": client["client_secret"],
        }

    def set_user(self, subject, **claims):
        self.http.put(f"/users/{subject}", json=claims).raise_for_status()

    def authorize(self, address, **form):
        """Send the provider's login form, and return the address to which it redirects."""
        return self.http.post(address, data=form).headers["Location"]

    def sign_with(self, key, *, published=None, **changes):
        """Sign ID tokens with another key, after changing their claims. A claim that is set to None is removed."""
        from joserfc import jws, jwt

        def sign(answer):
            claims = json.loads(jws.extract_compact(answer["id_token"].encode()).payload) | changes
            claims = {name: value for name, value in claims.items() if value is not None}
            return answer | {"id_token": jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)}

        self.filters["/oauth2/token"] = sign
        self.filters["/jwks"] = lambda answer: {"keys": [(published or key).as_dict(private=False)]}

    def close(self):
        self.http.close()
        self._server.shutdown()
        self._server.server_close()
