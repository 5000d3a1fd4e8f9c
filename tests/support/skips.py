"""A skip is a failure in `make test` and with CI=true, so that green means that everything ran."""

import os

import pytest


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    is_strict = os.environ.get("CI") == "true" or config.getoption("tier", None) == "quick"
    if is_strict and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in `make test` or with CI=true. {reason}"
    return report
