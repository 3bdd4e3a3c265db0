"""The alert rules as shipped, under promtool."""

import json
import re
import subprocess

import pytest

from pipeline.core.clock import MINUTE, Duration
from pipeline.insight import CONDITIONS
from tests.stack.native import ALERTS, CONFIG, RULE_FILES, load
from tests.stack.rule_cases import CASES, SOUND
from tests.support.machine import ROOT, program

TARGET = {"job": "forecast-monitor", "instance": "host"}


def selector(name, labels):
    return name + "{" + ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items()) + "}"


def promtool_test(case):
    holds = [Duration(ALERTS[f"Forecast{name}"]["for"]) // MINUTE for name in case.alerts]
    minutes = max(case.minutes, 10, *holds)
    series = [
        {
            "series": selector(name, dict(labels) | TARGET),
            "values": value if isinstance(value, str) else f"{value}+0x{minutes // 5}",
        }
        for (name, *labels), value in (SOUND | case.changes).items()
        if value is not None
    ]
    end, counts, messages = f"{minutes}m", [], []
    for short, expected in case.alerts.items():
        name = f"Forecast{short}"
        labels = selector("", {"alertname": name, "alertstate": "firing"})
        counts.append({"labels": labels, "value": expected if isinstance(expected, int) else 1})
        if isinstance(expected, tuple):
            target = {"job": TARGET["job"]} if short.startswith("Fleet") else TARGET
            alert = {
                "exp_labels": target | ALERTS[name]["labels"] | expected[0],
                "exp_annotations": ALERTS[name]["annotations"] | {"summary": expected[1]},
            }
            messages.append({"alertname": name, "eval_time": end, "exp_alerts": [alert]})
    checks = [
        # Pending alerts count too, so a quiet case need not outlast every hold.
        {"expr": "count by (alertname, alertstate) (ALERTS)", "eval_time": end, "exp_samples": counts},
        {"expr": 'ALERTS{alertstate="firing"}', "eval_time": "0m", "exp_samples": []},
    ]
    return {
        "name": case.name,
        "interval": "5m",
        "input_series": series,
        "promql_expr_test": checks,
        "alert_rule_test": messages,
    }


def promtool(*arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_what_fires(case, tmp_path):
    suite = {
        "rule_files": list(map(str, RULE_FILES)),
        "group_eval_order": [group["name"] for file in RULE_FILES for group in load(file)["groups"]],
        "evaluation_interval": "5m",
        "tests": [promtool_test(case)],
    }
    (tmp_path / "suite.yml").write_text(json.dumps(suite))
    promtool("test", "rules", tmp_path / "suite.yml")


def test_prometheus_accepts_its_settings():
    promtool("check", "config", CONFIG / "prometheus/prometheus.yml")
    assert set(RULE_FILES) == set((CONFIG / "prometheus/rules").iterdir())


def test_every_condition_raises_an_alert():
    raised = {dict(labels).get("condition") for case in CASES if case.alerts for _, *labels in case.changes}
    assert raised - {None} == CONDITIONS.keys()


def test_every_alert_is_seen_to_fire_and_has_a_runbook_entry():
    assert {f"Forecast{name}" for case in CASES for name in case.alerts} == ALERTS.keys()
    runbook = (ROOT / "docs/alerts.md").read_text()
    assert set(re.findall(r"^### (\w+)$", runbook, re.MULTILINE)) == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"
        assert f"### {name}\n\n{rule['labels']['severity'].title()}, after {rule['for']}" in runbook
