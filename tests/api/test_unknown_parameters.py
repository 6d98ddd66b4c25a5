import re

import pytest

from console.api.root import api
from tests.support.api import StoreApi, ok, refusal


def routes_without(name):
    for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        for method, operation in operations.items():
            if all(parameter["name"] != name or parameter["in"] != "query" for parameter in operation["parameters"]):
                yield method, path


@pytest.mark.parametrize(("name", "value"), [("branch", "nope"), ("task", "9")])
@pytest.mark.slow
def test_no_route_ignores_a_branch_or_a_task_that_it_does_not_take(bench, name, value):
    answers = {}
    for method, path in routes_without(name):
        address = re.sub(r"{\w+}", "1", path.replace("{store}", bench.name).replace("{purpose}", "cases"))
        response = bench.http.request(method, f"/api/v1{address}?{name}={value}", json={}, headers=bench.headers)
        answers[f"{method} {path}"] = response
    assert [route for route, answer in answers.items() if answer.status_code != 422] == []
    for route in ("get /stores", "get /users", "get /stores/{store}/candidates", "get /stores/{store}/tasks/{task_id}"):
        assert name in answers[route].json()["detail"]


@pytest.mark.parametrize("route", ["/candidates", "/traces", "/tags", "/audit", "/rollouts"])
def test_a_route_of_the_whole_store_refuses_a_branch_that_exists_and_accepts_main(bench, route):
    assert refusal(bench.branch().get(route)) == (422, "invalid_input")
    assert ok(bench.on("main").get(route))


@pytest.mark.parametrize("route", ["/candidates", "/traces", "/tags", "/audit", "/rollouts"])
def test_a_token_without_access_is_forbidden_whatever_branch_it_sends(bench, make_bench, route):
    bench.branch()
    of_branch = StoreApi(
        bench.http, bench.name, ok(bench.post("/tokens", name="b", role="owner", branch="try"))["token"]
    )
    of_other_store = bench.as_role("owner", store_id=make_bench().store.id)
    for client in (of_branch, of_other_store):
        assert refusal(client.on("try").get(route)) == (403, "forbidden")


def test_a_client_on_a_branch_still_runs_tasks_and_lists_its_proposals(bench):
    branch, other = bench.branch(), bench.branch("other")
    assert branch.finish(branch.start())["branch"] == "try"
    for line in (branch, other):
        line.put("a.md", "new")
        line.propose()
    assert [proposal["source"] for proposal in branch.all("/proposals")] == ["try"]


def test_a_client_on_a_branch_finds_its_store(bench, make_bench):
    make_bench()
    bench.branch()
    agent = bench.as_role("agent", store_id=bench.store.id)
    assert [store["name"] for store in agent.on("try").server.all("/stores")] == [bench.name]


def test_the_list_of_stores_tells_nothing_of_another_stores_branches(bench, make_bench):
    make_bench().branch()
    agent = bench.as_role("agent", store_id=bench.store.id)
    assert refusal(agent.on("try").server.get("/stores")) == (422, "invalid_input")
