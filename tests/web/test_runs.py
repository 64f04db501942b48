import io
import zipfile
from urllib.parse import parse_qsl

import pytest
from starlette.datastructures import QueryParams

from cdrtest import InputError, evidence
from cdrtest.web import runs
from cdrtest.web.forms import order_from, query_for, typed


def test_runs_finish_fail_survive_a_restart_and_compare(
    serve, tmp_path, triangles, send, wait, cli
):
    file = triangles / "long.csv"
    with serve(tmp_path / "data") as client:
        for order in ({}, {"valuations": "1900"}, {"threshold": "5%", "title": "<i>x</i>"}):
            assert client.post(send(client, file) + "/runs", json=order).status_code == 202
        assert wait(client, 3)["status"] == "done"
        with pytest.raises(InputError, match="another service"), serve(tmp_path / "data"):
            pass
    with serve(tmp_path / "data") as client:
        _, failed, first = client.get("/api/runs").json()
        command = cli("run", file, "--valuations", 1900, "--out", tmp_path / "pack")
        assert command.err.splitlines()[-1] == f"Error: {failed['message']}"
        assert "no valuation 1900" in client.get("/runs/2").text
        assert client.get("/api/runs/1/files/summary.json").json()["verdict"] == first["verdict"]
        for address in ("1/files/..%2Fruns.sqlite", "2/pack.zip", "4"):
            assert client.get(f"/api/runs/{address}").status_code == 404
        zipfile.ZipFile(io.BytesIO(client.get("/api/runs/1/pack.zip").content)).extractall(tmp_path)
        assert evidence.verify(tmp_path / "pack-1", recompute=False).ok
        changed = client.get("/api/compare?old=1&new=3").json()["settings"]
        assert {"setting": "thresholds", "old": "[0.1]", "new": "[0.05]"} in changed
        for address in ("/", "/runs", "/compare?old=1&new=3"):
            assert "&lt;i&gt;x" in client.get(address).text


@pytest.mark.usefixtures("stalled")
def test_the_queue_is_bounded_and_a_restart_marks_what_it_cut_off(
    serve, tmp_path, triangles, send, wait
):
    with serve(tmp_path) as client:
        address = send(client, triangles / "long.csv") + "/runs"
        answers = [client.post(address, json={}).status_code for _ in range(runs.MOST_WAITING + 1)]
        assert answers == [202] * runs.MOST_WAITING + [429]
        wait(client, 1, ["queued"])
        # No run ever ends, so any page that answers has waited for none.
        assert "Thinking" in client.get("/runs/1").text
        assert "ahead of this one: 9" in client.get("/runs/10").text
    with serve(tmp_path) as client:
        assert {run["status"] for run in client.get("/api/runs").json()} == {"interrupted"}
        assert "cut off" in client.get("/runs/1").text


def test_a_worker_that_dies_fails_its_run_and_is_replaced(
    client, triangles, send, wait, monkeypatch
):
    workers, write_pack = [], runs.Worker.write_pack

    def dying(self, config, out, progress):
        workers.append(self)
        return write_pack(self, config, out, lambda _: len(workers) == 1 and self.stop())

    monkeypatch.setattr(runs.Worker, "write_pack", dying)
    for order in ({}, {"valuations": "1900"}):
        client.post(send(client, triangles / "long.csv") + "/runs", json=order)
    assert "stopped without a result" in wait(client, 1)["message"]
    assert "no valuation 1900" in wait(client, 2)["message"]


def test_a_form_comes_back_as_it_was_filled_in():
    form = QueryParams(
        "amounts=incremental&sheet=A%0D%0AB, C&column=paid=Zahlungen&threshold=7,5; 20%25&tail=1.05"
        "&forecaster=mw_t&forecaster=mw_normal&exclude=a:b:2019:2%0A2018:1&segments=4&window="
    )
    order = order_from(typed(form))
    assert order.model_dump(mode="json", exclude_defaults=True) == {
        "incremental": True,
        "sheet": ["A", "B, C"],
        "column": {"paid": "Zahlungen"},
        "threshold": ["7.5%", "20%"],
        "tail": 1.05,
        "forecaster": ["mw_t", "mw_normal"],
        "exclude": [{"origin": 2019, "age": 2, "triangle": "a:b"}, {"origin": 2018, "age": 1}],
        "segments": {"*": 4},
    }
    again = query_for(order.model_dump(mode="json", exclude_defaults=True))
    assert order_from(typed(QueryParams(parse_qsl(again)))) == order


def test_two_thresholds_are_not_read_as_one_with_a_decimal_comma():
    assert order_from({"threshold": "7,5; 10, 20"}).threshold == ("7.5%", "10%", "20%")
    with pytest.raises(InputError, match="one threshold or two"):
        order_from({"threshold": "5,10"})


def test_a_form_gives_the_pack_its_names_and_the_users_own_model(
    client, triangles, send, wait, monkeypatch
):
    configs = []
    monkeypatch.setattr(runs.Worker, "write_pack", lambda _, c, *rest: configs.append(c) or "pass")
    names = {"entity": "Acme", "unit": "EUR", "preparer": "Zoë", "reviewer": "Ann"}
    address = send(client, triangles / "long.csv").removeprefix("/api")
    client.post(address, data={"forecaster": "mw_t", **names}, files={"own": ("own.csv", b"sd")})
    wait(client, 1)
    (config,) = configs
    assert (config.forecasters, config.external.read_bytes()) == (("external", "mw_t"), b"sd")
    assert config.report.model_dump(exclude_defaults=True) == names
