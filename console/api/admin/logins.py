"""Routes with which a machine gets a personal token, and gives it up."""

from django.http import HttpRequest
from django.urls import reverse
from pydantic import Field

from console.api.admin.tokens import TokenItem
from console.api.auth import token_of
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.address import server_url
from console.http.targets import Target
from memory.access.login_requests import LIFETIME, LoginState, collect_answer, request_login
from memory.access.tokens import revoke_itself

routes = Routes()
_POLL_SECONDS = 2


class LoginIn(Body):
    machine: str = Field(description="The machine's name, which the person sees and the token gets")


class LoginCodesOut(Out):
    device_code: str = Field(description="A secret, with which to poll /login/token")
    user_code: str = Field(description="The short code to show to the person")
    verification_uri: str = Field(description="The page on which the person types the short code")
    verification_uri_complete: str = Field(description="The same page, with the code filled in")
    expires_in: int = Field(description="The seconds for which the codes are valid")
    interval: int = Field(description="The seconds to wait between polls")


class DeviceCodeIn(Body):
    device_code: str


class LoginAnswerOut(Out):
    state: LoginState
    token: str | None = Field(description="The personal token, if the login is approved. It is sent only this once.")
    username: str | None = Field(description="The user who approved the login, and as whom the token acts")


@routes.post("/login/code", Target.ACCOUNT, public=True)
def start_login(request: HttpRequest, payload: LoginIn) -> LoginCodesOut:
    """Ask for a personal token, which a user then approves in the console. It needs no token."""
    codes = request_login(payload.machine, address=request.META["REMOTE_ADDR"])
    page = server_url(request) + reverse("device")
    return LoginCodesOut.from_object(
        codes,
        verification_uri=page,
        verification_uri_complete=f"{page}?code={codes.user_code}",
        expires_in=int(LIFETIME.total_seconds()),
        interval=_POLL_SECONDS,
    )


@routes.post("/login/token", Target.ACCOUNT, public=True)
def poll_login(payload: DeviceCodeIn) -> LoginAnswerOut:
    """Return the state of a login. After its decision was sent, or after it expired, it is 404. It needs no token."""
    return LoginAnswerOut.from_object(collect_answer(payload.device_code))


@routes.delete("/login/token", Target.ACCOUNT)
def end_login(request: HttpRequest) -> TokenItem:
    """Revoke the token that is sent with this request. For personal tokens."""
    return TokenItem.of(revoke_itself(token_of(request)), {}, {})
