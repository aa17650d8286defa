"""A served model through the workflow."""

from tests.server import completion
from tests.workflow.test_research import VAL

LIBRARY = "results/mine/library/big.parquet"


def test_a_row_and_a_library_pay_once_and_outlive_the_servers_address(fresh, server, monkeypatch):
    monkeypatch.setenv("VIDCAP_API_KEY", "sk-secret")
    server.script(completion(refusal="No."), completion("A red square moves."))
    fresh.configure(systems={"big": {"describer": "served:org/big"}})
    fresh.configure_dataset(systems=["big"], shards=1)
    assert "needs its server's address" in fresh.snakemake(VAL, fails=True)
    fresh.configure(systems={"big": {"url": "http://me:sk-secret@127.0.0.1/v1"}})
    refusal = fresh.snakemake(VAL, fails=True)
    assert "systems.big.url: may hold no user" in refusal and "sk-secret" not in refusal

    fresh.configure(systems={"big": {"url": server.url, "frames": 2}})
    output = fresh.snakemake(VAL)
    assert "4 new answers for 400 input and 28 output tokens" in output
    assert [row["system"] for row in fresh.read_tsv(VAL)] == ["big"]
    assert len(fresh.read_json("results/mine/captions/big/val.json")) == 3
    output += fresh.snakemake(LIBRARY)
    assert len(server.bodies) == len({str(body) for body in server.bodies}) == 28
    assert {each["authorization"] for each in server.headers} == {"Bearer sk-secret"}
    stored = b"".join(f.read_bytes() for f in fresh.folder.rglob("*") if f.is_file())
    assert b"sk-secret" not in stored + output.encode()

    fresh.configure(systems={"big": {"url": f"{server.url}/moved", "concurrency": 2}})
    assert not fresh.pending(VAL, LIBRARY)
    fresh.configure(systems={"big": {"style": "detailed"}})
    assert "describe_split big val" in fresh.pending(VAL)
