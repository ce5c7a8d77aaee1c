"""Events and settings for the tests of this layer."""

import msgspec

from monitor.events import Alert, Evidence, Example, Trait, WindowEvent
from monitor.outputs.settings import AlertSettings


def alert(id="P1", status="firing", kind="new_cluster", cells=120, text="compound 7"):
    evidence = Evidence(
        cells=cells,
        share=0.04,
        windows=3,
        first_seen="plate1/B02",
        wells={"B02": 70, "B03": 50},
        treatments={text: cells},
        replicated=True,
        features=[Trait("Area", 3.2, 910.0, 400.0)],
        examples=[Example("plate1/B02", "plate1", "B02", "4", "17")],
    )
    return Alert(id=id, kind=kind, status=status, window="plate1/B03", summary=f"Seen with {text}", evidence=evidence)


def window(**changes):
    quiet = {"window": "w", "model": 1, "n_a": 200, "n_new": 3, "n_th": 12, "n_expected": 2.5, "gamma_th": 0.2}
    return WindowEvent(**quiet | {"p_value": 0.4, "new_cluster": False, "findings": []} | changes)


def alert_settings(**keys):
    return msgspec.convert({"max_retry_seconds": 0.05} | keys, AlertSettings)


def value(metrics, name, /, **labels):
    return metrics.registry.get_sample_value(f"cluster_monitor_{name}", labels)
