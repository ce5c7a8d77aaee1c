import hashlib
import hmac
import re
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.errors import MonitorError
from monitor.outputs.hooks import make_hooks, retry_after, send_test_alert
from monitor.outputs.messages import slack_message
from tests.outputs.samples import alert, alert_settings
from tests.support.receiver import Receiver

ALERTS_PAGE = Path(__file__).parents[2] / "docs" / "alerts.md"


def test_a_webhook_is_signed_over_its_timestamp_and_body(receiver, monkeypatch):
    monkeypatch.setenv("KEY", "open sesame\n")
    monkeypatch.setenv("TOKEN", "abc.def")
    hooks = alert_settings(webhooks=[{"url": receiver.url, "secret_env": "KEY", "token_env": "TOKEN"}])
    (hook,) = make_hooks(hooks, f"{receiver.url}/report")
    assert hook.send(alert(text="10 µM")).error is None

    (request,) = receiver.requests
    signed = request.headers["X-Cluster-Monitor-Timestamp"].encode() + b"." + request.body
    digest = hmac.new(b"open sesame", signed, hashlib.sha256).hexdigest()
    assert request.headers["X-Cluster-Monitor-Signature"] == f"sha256={digest}"
    assert request.body == msgspec.json.encode(alert(text="10 µM"))
    assert request.headers["Idempotency-Key"] == "P1:firing"
    assert request.headers["Authorization"] == "Bearer abc.def"
    assert request.headers["Link"] == f'<{receiver.url}/report#P1>; rel="related"'

    docs = {}
    exec(re.search(r"```python\n(.*?)```", ALERTS_PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], docs)
    assert docs["is_genuine"](request.headers, request.body, b"open sesame")
    assert not docs["is_genuine"](request.headers, request.body + b" ", b"open sesame")


def test_an_id_stays_text_in_a_header(receiver):
    (hook,) = make_hooks(alert_settings(webhooks=[{"url": receiver.url}]))
    hook.send(alert(id="µ\r\nExtra: 1"))
    assert receiver.requests[0].headers["Idempotency-Key"] == "%C2%B5%0D%0AExtra%3A%201:firing"


def test_slack_gets_the_evidence_and_a_link(receiver):
    hooks = alert_settings(slack=[{"url": receiver.url}], report_url=f"{receiver.url}/public")
    make_hooks(hooks, f"{receiver.url}/report")[0].send(alert())
    title, _, evidence, link = (block["text"]["text"] for block in receiver.accepted[0]["blocks"])
    assert title == "New phenotype (P1)"
    assert "Area (+3.2 SD)" in evidence
    assert "plate plate1, well B02, image 4, object 17" in evidence
    assert link == f"<{receiver.url}/public#P1|Open the report>"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<!channel>", "@here", "```", "*a*", "&", "\n", "<a|b>", "x" * 2000])).map("".join))
def test_users_text_is_never_slack_markup_and_never_too_long(text):
    message = slack_message(alert(text=text), None)
    for block in message["blocks"]:
        assert block["text"]["type"] == "plain_text"
        assert 0 < len(block["text"]["text"]) <= 3000
    assert not set("<>`") & set(message["text"].removeprefix("```\n").removesuffix("\n```"))


@pytest.mark.parametrize("path", ["/am", "/am/", "/am/api/v2/alerts"])
def test_alertmanagers_address_may_include_the_api_path(receiver, path):
    make_hooks(alert_settings(alertmanager=[{"url": receiver.url + path}]))[0].send(alert())
    assert receiver.requests[0].path == "/am/api/v2/alerts"


def test_a_test_alert_says_how_each_hook_fared(receiver):
    with Receiver(listening=False) as down, Receiver() as slow, Receiver() as forbidding:
        slow.answering.clear()
        forbidding.status = 403
        hooks = alert_settings(
            webhooks=[{"url": down.url, "name": "lims"}, {"url": slow.url, "timeout_seconds": 0.2}],
            slack=[{"url": forbidding.url}],
            alertmanager=[{"url": receiver.url, "kinds": ["shift"]}],
        )
        assert {attempt.hook: attempt.error for attempt in send_test_alert(hooks)} == {
            "lims": "Connection refused",
            "webhook-2": "no answer within 0.2 s",
            "slack-1": "HTTP 403 Forbidden",
            "alertmanager-1": None,
        }
    ((sent,),) = receiver.accepted
    assert sent["labels"]["kind"] == "shift"
    assert datetime.fromisoformat(sent["endsAt"]) - datetime.fromisoformat(sent["startsAt"]) == timedelta(minutes=5)


def test_https_to_a_plain_port_is_called_a_tls_failure(receiver):
    hooks = alert_settings(webhooks=[{"url": receiver.url.replace("http", "https"), "timeout_seconds": 5}])
    assert send_test_alert(hooks)[0].error.startswith("TLS failed")


def test_a_test_alert_needs_a_hook():
    with pytest.raises(MonitorError, match=r"alerts\.webhooks"):
        send_test_alert(alert_settings())


@pytest.mark.parametrize("url", ["s3cret", "ftp://s3cret", "http:///s3cret", "http://a:s3cret", "http://s3cret:99999"])
def test_a_bad_address_is_refused_at_the_start_and_not_shown(url, monkeypatch):
    monkeypatch.setenv("HOOK", url)
    with pytest.raises(MonitorError, match="slack-1: HOOK must be an address") as raised:
        make_hooks(alert_settings(slack=[{"url_env": "HOOK"}]))
    assert "s3cret" not in str(raised.value)
    assert raised.value.__context__ is None


@pytest.mark.parametrize("key", ["secret_env", "token_env"])
def test_a_missing_secret_is_named(key, receiver, monkeypatch):
    monkeypatch.delenv("ABSENT", raising=False)
    with pytest.raises(MonitorError, match="ABSENT"):
        make_hooks(alert_settings(webhooks=[{"url": receiver.url, key: "ABSENT"}]))


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"webhooks": [{}]}, "either `url` or `url_env`"),
        ({"webhooks": [{"url_env": "A", "kind": ["mix"]}]}, "unknown field `kind`"),
        ({"webhooks": [{"url_env": "A", "kinds": ["mixx"]}]}, "mixx"),
        ({"webhooks": [{"url_env": "A"}], "slack": [{"url_env": "B", "name": "webhook-1"}]}, "same `name`"),
        ({"alertmanager": [{"url_env": "A", "labels": {"a-b": "c"}}]}, "labels"),
        ({"report_url": "https://a>|b"}, "report_url"),
    ],
)
def test_wrong_settings_are_refused(keys, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        alert_settings(**keys)


@settings(derandomize=True, deadline=None)
@given(st.text() | st.integers().map(str) | st.integers().map("Mon, 01 Jan {} 00:00:00 GMT".format))
def test_any_retry_after_gives_a_bounded_wait(header):
    assert 0 <= retry_after(header, now=1e9) <= 3600
