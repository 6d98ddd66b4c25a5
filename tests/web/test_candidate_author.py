"""Who the pages about releases name as a candidate's author."""

from memory.releases.models import Candidate
from tests.support.pages import shown, url
from tests.support.releases import load_example, propose


def test_a_command_is_told_apart_from_the_account_of_the_same_name(bench, owner):
    number = propose(load_example(bench), "split-project-note")["id"]
    assert f"split-project-note #{number} · evolver" in shown(owner.get(url(bench, "releases")))
    assert "via command" not in shown(owner.get(url(bench, "releases")))
    Candidate.objects.filter(id=number).update(author="ana", author_reference="command")
    for page in ("releases", f"releases/{number}"):
        assert "ana via command" in shown(owner.get(url(bench, page)))
