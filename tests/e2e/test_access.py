"""Tokens, roles and TLS."""
import getpass
import ssl
import stat
import subprocess

import pytest
import yaml

from harness import Daemon, DaemonFailed, wait_until
from wire import Connection, assert_fails, connect, grant, line, pb, reload, token_of


@pytest.fixture(scope="module")
def running(backend, tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("access"), backend, workers=0).start()
    yield daemon
    daemon.stop()
    assert daemon.token not in daemon.log() and token_of("") not in daemon.log()


@pytest.fixture
def daemon(running):
    grant(running, al="user", bo="user", ops="admin")
    return running


def test_a_token_gives_a_name_and_a_role(daemon):
    for token, user, admin in [(daemon.token, getpass.getuser(), True),
                               (token_of("al"), "al", False), (token_of("ops"), "ops", True)]:
        with connect(daemon, token) as client:
            assert (client.welcome.user, client.welcome.admin) == (user, admin)


def test_a_wrong_token_is_refused_and_what_follows_it_is_ignored(daemon):
    stored_hash = (daemon.home / "tokens").read_text().split()[2]
    for token in ["", token_of("eve"), daemon.token[:-1], daemon.token + "0", stored_hash]:
        with Connection(daemon.address) as stranger:
            hello = stranger.send(hello=dict(protocol=1, token=token))
            stranger.send(shutdown={})
            assert_fails(stranger.last_reply(hello), "ERR_AUTH")
            assert stranger.read() is None
    with connect(daemon) as client:
        assert not client.ask(status={}).status.draining


def test_only_the_owner_or_an_admin_sees_into_a_job_or_cancels_it(daemon):
    with (connect(daemon, token_of("al")) as al, connect(daemon, token_of("bo")) as bo,
          connect(daemon, token_of("ops")) as ops):
        request, job = al.start_endless()
        assert [(seen.user, seen.summary) for seen in bo.jobs()] == [("al", "")]
        assert [seen.summary for seen in al.jobs() + ops.jobs()] == ["a + b*x"] * 2
        assert_fails(bo.ask(cancel=dict(job=job)), "ERR_FORBIDDEN")
        assert_fails(bo.ask(shutdown={}), "ERR_FORBIDDEN")
        assert ops.ask(cancel=dict(job=job)).HasField("done")
        assert_fails(al.last_reply(request), "ERR_CANCELLED", "by an admin")


def test_a_reload_expels_those_revoked_or_demoted(daemon):
    with (connect(daemon, token_of("al")) as al, connect(daemon, token_of("bo")) as bo,
          connect(daemon, token_of("ops")) as ops):
        al.start_endless()
        grant(daemon, bo="user", ops="user")
        al.assert_closed_with("ERR_AUTH", "revoked")
        ops.assert_closed_with("ERR_AUTH", "role")
        bo.wait_for_no_jobs()
    with Connection(daemon.address) as again:
        assert_fails(again.hello(token_of("al")), "ERR_AUTH")


def test_a_bad_token_file_changes_nothing(daemon):
    (daemon.home / "tokens").write_text(f"al user {token_of('al')}\n")
    reload(daemon)
    assert f"nothing was reloaded: {daemon.home}/tokens:1: " in daemon.log()
    connect(daemon, token_of("bo")).close()


def test_a_formula_cannot_forge_a_line_of_the_log(daemon):
    with connect(daemon, token_of("al")) as al:
        al.ask(integrate={**line(2), "formula": "x\n\x1b[2Kjob=0 user=bo outcome=ok"})
    (logged,) = wait_until(lambda: [text for text in daemon.log().splitlines() if "job=0" in text],
                           "the job's line")
    fields, text = logged.split(" text=")
    assert " user=al kind=integrate seconds=" in fields and fields.endswith(" outcome=formula")
    assert text == r"x\x0a\x1b[2Kjob=0 user=bo outcome=ok"


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=gpuq", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    return certificate, key


def test_tls(start_daemon, tmp_path):
    certificate, key = make_certificate(tmp_path, "own")
    both, public = tmp_path / "both.pem", tmp_path / "public.yaml"
    both.write_text(key.read_text() + certificate.read_text())
    daemon = start_daemon(0, config={"tls": {"certificate": str(both), "key": str(both)},
                                     "public_contact": str(public)})
    pem = certificate.read_text()
    assert yaml.safe_load(public.read_text()) == {"server": daemon.address, "certificate": pem}
    assert stat.S_IMODE(public.stat().st_mode) == 0o644

    with connect(daemon, certificate=pem) as client:
        assert client.ask(integrate=line(2)).integral.value == pytest.approx(2, rel=1e-14)
        data = bytes(range(251)) * 100000
        assert client.put("sealed", data, lifetime=pb.LIFETIME_CONNECTION).HasField("array")
        assert client.downloaded(client.send(get=dict(name="sealed"))) == data
    with Connection(daemon.address, pem) as stranger:
        assert_fails(stranger.hello("wrong"), "ERR_AUTH")
    with Connection(daemon.address) as plain:
        plain.send(hello=dict(protocol=1, token=daemon.token))
        plain.assert_closed_with("ERR_AUTH", "needs TLS")
    with pytest.raises(ssl.SSLCertVerificationError):
        Connection(daemon.address, make_certificate(tmp_path, "other")[0].read_text())


def test_a_key_must_fit_its_certificate(start_daemon, tmp_path):
    certificate, _ = make_certificate(tmp_path, "own")
    _, key = make_certificate(tmp_path, "other")
    with pytest.raises(DaemonFailed, match="tls.key: cannot use .*other.key"):
        start_daemon(0, config={"tls": {"certificate": str(certificate), "key": str(key)}})
