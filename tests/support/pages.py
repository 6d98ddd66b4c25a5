"""Reading the console's pages without a browser."""

import html
import re
from types import SimpleNamespace
from urllib.parse import urlencode

from memory.text.encoding import sha256


def url(bench, screen, **query):
    return f"/stores/{bench.name}/{screen}?{urlencode(query, doseq=True)}"


def shown(response, status=200):
    """Check the status, and return the page's text without its tags."""
    assert response.status_code == status
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text.rpartition("<body>")[2])).split())


def field_of(response, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', response.text).group(1))


def plan_of(response):
    return field_of(response, "plan")


def error_beside(response, name):
    """Return the error that is shown beside the field `name`."""
    assert response.status_code >= 400
    return html.unescape("".join(re.findall(rf'id="\w+_{name}_error" role="alert"[^>]*>([^<]*)', response.text)))


def inputs_of(response, form_with=""):
    """Return what a browser would send for the inputs and text areas of the page's main part, if nothing is touched.

    `form_with` limits that to the first form whose HTML contains it.
    """
    main, values = response.text.partition("<main")[2].partition("</main>")[0], {}
    if form_with:
        main = next(form for form in re.findall("(?s)<form.*?</form>", main) if form_with in form)
    for tag in re.findall("<input [^>]*>", main):
        attributes = dict(re.findall(r'(\w+)="([^"]*)"', tag))
        if "name" in attributes and (attributes["type"] not in ("radio", "checkbox") or " checked" in tag):
            values[attributes["name"]] = attributes.get("value", "")
    values |= re.findall(r'(?s)<textarea name="(.*?)".*?>\n(.*?)</textarea>', main)
    return {name: html.unescape(value) for name, value in values.items()}


def for_file(path, **values):
    """Return `values` under the names that a proposal's page gives to the inputs of one file."""
    return {f"{sha256(path.encode())[:16]}-{name}": value for name, value in values.items()}


def confirm(client, address):
    """Open a preview, confirm it, and return the page that this leads to."""
    return client.post(address, {"plan": plan_of(client.get(address)), "reason": "why"}, follow=True)


def submit_form(http, address, **form):
    """Fetch a page from a real server, and post its form with the CSRF token."""
    return http.post(address, data=form | {"csrfmiddlewaretoken": field_of(http.get(address), "csrfmiddlewaretoken")})


def link_to(response, label, index=0):
    """The address of a link whose text starts with `label`."""
    return html.unescape(re.findall(rf'href="([^"]*)"[^>]*>{re.escape(label)}', response.text)[index])


def audit_rows(response):
    """Return the text of each row of an audit page, as its `sentence`, its `about` and the `facts` that it opens to."""
    cells = re.findall(
        r'(?s)<td class="sentence[^>]*>(.*?)<td class="about">(.*?)<td class="when">(.*?)</tr>', response.text
    )
    texts = [[" ".join(html.unescape(re.sub("<[^>]*>", "", cell)).split()) for cell in row] for row in cells]
    return [SimpleNamespace(sentence=sentence, about=about, facts=facts) for sentence, about, facts in texts]
