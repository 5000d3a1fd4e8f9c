"""Reads a check's metrics through the gateway."""

from prometheus_client.parser import text_string_to_metric_families


def check_metrics(headrace, name):
    """For each trigger, the verdict that is 1 and the time of the last run."""
    text = headrace.admin.get("/metrics/query-runner").raise_for_status().text
    verdicts, times = {}, {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            if sample.labels.get("check") != name or "trigger" not in sample.labels:
                continue
            trigger = sample.labels["trigger"]
            if sample.name == "headrace_check_last_run_timestamp_seconds":
                times[trigger] = sample.value
            elif sample.value:
                assert (sample.name, trigger in verdicts) == ("headrace_check_verdict", False)
                verdicts[trigger] = sample.labels["verdict"]
    return {trigger: (verdicts.get(trigger), time) for trigger, time in times.items()}
