"""What hooks have queued stays right through a forgetting, a fresh start and a lost answer."""

import shutil

import pytest

from tests.support.api import put
from tests.support.forgetting import forget
from tests.support.hooks import Session, connect, writers
from tests.support.traces import traces

pytestmark = pytest.mark.usefixtures("uploads")


@pytest.fixture
def session(bench, laptop):
    bench.commit(put("MEMORY.md", "- first fact\n"), put("pet.md", "- a zebra\n"))
    connect(laptop, "--prefix", "")
    return Session(laptop).start()


def test_starting_over_keeps_the_evidence_of_the_session_that_wiped_the_folder(bench, laptop, session):
    session.shell("rm *.md")
    laptop.sync("--start-over")
    assert [step["query"] for step in session.steps(bench)] == ["startup", "Remember this", "rm *.md"]
    assert laptop.texts() == bench.texts() == {"MEMORY.md": "- first fact\n", "pet.md": "- a zebra\n"}


def test_starting_over_without_the_folder_sends_nothing_that_was_forgotten(bench, laptop, session, network):
    network.down = True
    session.shell("cat pet.md | tee copy.md")
    shutil.rmtree(laptop.folder)
    network.down = False
    forget(bench, phrase="zebra")
    laptop.sync("--start-over")
    assert (traces("zebra"), laptop.has_anywhere("zebra")) == (set(), False)
    assert laptop.texts() == bench.texts()


def test_a_forgotten_phrase_does_not_return_in_a_text_that_the_folder_has_dropped(bench, laptop, session, network):
    session.start("The code is okapi").fire("Stop")
    network.down = True
    session.append("MEMORY.md", "- okapi\n")
    session.shell("echo '- first fact' > MEMORY.md; echo '- kept' >> MEMORY.md")
    network.down = False
    forget(bench, phrase="okapi")
    session.end()
    assert (traces("okapi"), laptop.has_anywhere("okapi")) == (set(), False)
    assert bench.texts()["MEMORY.md"] == "- first fact\n- kept\n"


def test_an_edit_of_another_file_keeps_its_session_through_a_forgetting(bench, session):
    forget(bench, phrase="zebra")
    session.append("MEMORY.md", "- second fact\n")
    assert writers(bench, "MEMORY.md") == [None, session.id]


def test_an_edit_whose_answer_was_lost_is_recalled_before_a_long_queue_of_events(bench, laptop, session, network):
    laptop.append("MEMORY.md", "- okapi\n")
    network.loses_answers = True
    session.fire("Stop")
    network.loses_answers = False
    laptop.append("MEMORY.md", "- later\n")
    for number in range(100):
        session.fire("UserPromptSubmit", prompt=f"Question {number}")
    forget(bench, phrase="okapi")
    session.end()
    assert (traces("okapi"), laptop.has_anywhere("okapi")) == (set(), False)
    assert laptop.texts()["MEMORY.md"] == "- first fact\n- FORGOTTEN\n- later\n"
