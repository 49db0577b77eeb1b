"""The live check, against the fake GitHub."""

import sys
from pathlib import Path

import pytest

from fleetd.config.settings import GitHubSettings
from fleetd.github import documents
from tests.live import reads
from tests.live.__main__ import check
from tests.live.reader import Reader, WriteRefused, query_name


@pytest.fixture
def repo(github):
    repo = github.repo("acme/api")
    repo.issue(labels=["bug"], blocked_by=[repo.issue()]).comment("Me too", author="outsider")
    repo.commit("fix", {"fix.txt": "fixed\n"})
    pr = repo.open_pull("fix")
    pr.check("test", "failure", log="it broke", annotations=[("fix.txt", 1, "here")])
    pr.review(comments=[("fix.txt", 1, "Why?")])
    return repo


def test_it_sends_every_read_query_and_no_write(world, github, repo):
    def live():
        argv = [sys.executable, "-m", "tests.live", repo, "--api-url", github.url]
        return world.run(*argv, cwd=Path(__file__).parents[2], check=False)

    done = live()
    assert done.returncode == 0, done.stdout + done.stderr
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines()}
    assert rows["pulse"][:3] == ["1", "1", "1"]
    assert "1 annotations, a log of" in done.stdout
    posts = [call for call in github.calls if call.method != "GET"]
    assert all(call.api == "graphql" and "mutation" not in call.json["query"] for call in posts)
    files = Path(documents.__file__).with_name("queries").iterdir()
    queries = {query_name(file.read_text()) for file in files} - {None}
    assert {query_name(call.json["query"]) for call in posts} == {*queries, "Sample"}
    assert len(github.calls_to("query Pulse")[0].json["variables"]["prs"]) == 50

    github.fail("query Pulse", "partial", field="statusCheckRollup")
    done = live()
    assert (done.returncode, done.stdout.count("FAILED")) == (1, 1)


@pytest.mark.anyio
async def test_another_cost_is_a_mismatch_and_a_write_is_not_sent(world, github, repo, monkeypatch, capsys):
    client = Reader(GitHubSettings(api_url=github.url), world.env)
    with pytest.raises(WriteRefused):
        await client.mutate("dequeue", pr=repo.pulls[0].id)
    with pytest.raises(WriteRefused):
        await client.post("/repos/acme/api/forks")
    assert not github.calls

    monkeypatch.setitem(reads.POINTS, "OpenIssues", 1)
    assert await check(client, str(repo)) == 1
    assert "MISMATCH" in capsys.readouterr().out
