"""What holds a push back for the operator."""

import pytest

from fleetd.core.work import Risks

pytestmark = pytest.mark.anyio

CI = ".github/workflows/ci.yml"
KEY = "q8Zr4Tn1Vb7Xc2Lm9Kd5Hs3W"
ENV = f"""\
DEBUG=true
HOST=localhost
API_URL=https://api.example.invalid/v1/organisations/default
DB_PASSWORD=postgres
PUBLIC_KEY=shared-with-everyone
export ADMIN_PASSWORD="open sesame"
DATABASE_URL=postgres://app:swordfish@db/app
STRIPE={KEY}
"""


@pytest.fixture
async def agent(world, repo, launch):
    repo.commit("main", {CI: "1\n2\n3\n4\n5\n", "example.env": "PUBLIC_KEY=shared-with-everyone\n"})
    checkout = world.checkout(repo)
    (checkout / ".env").write_text(ENV)
    (checkout / ".env.der").write_bytes(b"\0\1\2\3")
    return await launch(checkout=checkout, copy=[".env*"])


async def risks_after(agent, script, since=None):
    agent.sh(script)
    return await agent.workspace.risks(await agent.commit({}), since)


async def test_a_workflow_change_counts_though_undone_and_only_once(agent, workspace):
    await agent.commit({CI: "changed\n", ".github/actions/my action.yml": "x", ".github/CODEOWNERS": "x"})
    risks = await risks_after(agent, "git revert --no-edit HEAD")
    assert risks == Risks(workflows=(".github/actions/my action.yml", CI))
    assert await risks_after(agent, "touch c", since=agent.sh("git rev-parse HEAD")) == Risks()


@pytest.mark.parametrize(
    ("script", "workflows"),
    [
        ("git merge --no-edit origin/main", ()),
        (f"git merge --no-commit origin/main; echo 6 >> {CI}", (CI,)),
        ("git merge --no-edit -s ours origin/main", (CI,)),
    ],
)
async def test_a_merge_counts_only_for_what_it_adds(repo, remote, agent, workspace, script, workflows):
    approved = await agent.commit({CI: "ours\n2\n3\n4\n5\n"})
    repo.commit("main", {CI: "1\n2\n3\n4\ntheirs\n"})
    await workspace.refresh(remote)
    assert await risks_after(agent, script, approved) == Risks(workflows=workflows)


async def test_a_workflow_conflict_that_the_agent_settled_counts(repo, remote, agent, workspace):
    approved = await agent.commit({CI: "ours\n"})
    repo.commit("main", {CI: "theirs\n"})
    await workspace.refresh(remote)
    risks = await risks_after(agent, f"! git merge origin/main; echo other > {CI}", approved)
    assert risks == Risks(workflows=(CI,))


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo other > .env; git add -f .env", ".env"),
        ("mkdir docs; cp .env.der 'docs/my key'", "docs/my key"),
        (f"echo 'key = \"{KEY}\"' >> a.py; rm .env", "a.py"),
        ("echo 'login(\"open sesame\")' > c; git add c; git commit -m C; git rm c", "c"),
        ("echo xswordfishx > c", "c"),
        (f"echo '*.bin filter=lfs' > .gitattributes; echo {KEY} > c.bin", "c.bin"),
    ],
)
async def test_a_copied_file_or_secret_is_found_under_any_path(agent, script, path):
    assert await risks_after(agent, script) == Risks(secrets=(path,))


async def test_a_secret_in_a_message_is_found(agent, workspace):
    tip = await agent.commit({"c": "c"}, f"Use {KEY}")
    assert await workspace.risks(tip, None) == Risks(secrets=(f"the message of commit {tip[:7]}",))


async def test_ordinary_and_public_values_raise_no_alarm(agent):
    assert await risks_after(agent, "head -5 .env > settings.py") == Risks()


async def test_the_mirror_keeps_no_secret(mirror, agent):
    stored = b"".join(path.read_bytes() for path in mirror.path.rglob("*") if path.is_file())
    assert KEY.encode() not in stored and b"swordfish" not in stored
