"""Needs Prometheus' own tools, which `make test-outside` installs."""

import subprocess

from tests.ledger import Ledger, source


def test_the_metrics_pass_promtool(serve):
    host = serve(source())
    Ledger(host, 1).finish()
    Ledger(host, 1)
    metrics = host.get("/metrics")[1]
    assert 'fkshard_rooms_ended_total{game="ledger",outcome="finished"} 1.0' in metrics
    done = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
