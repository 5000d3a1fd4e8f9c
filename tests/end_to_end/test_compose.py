"""deploy/compose.yaml, as far as it can be checked without a Docker engine."""

import json
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from headrace_shared.core.services import SERVICES
from tests.support.api import Api
from tests.support.command import environment_for, headrace_command
from tests.support.headrace import COMMAND, clean_environment
from tests.support.servers.postgres import Postgres
from tests.support.servers.programs import find_program
from tests.support.servers.server import Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"
FILLED_IN = {
    line.partition("=")[0]: f"longenoughvaluenumber{number}"
    for number, line in enumerate((DEPLOY / ".env.example").read_text().splitlines())
    if not line.startswith("#")
}


def compose_config(**variables):
    program = find_program("docker-compose", conda_package="docker-compose")
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", "/dev/null"]
    return subprocess.run(
        [program, *options, "config", "--format", "json"],
        env=environment_for(None, **variables),
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    result = compose_config(**FILLED_IN)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


class Container(Server):
    """A service's own command and variables, with loopback in place of Compose's network."""

    def __init__(self, service, addresses):
        super().__init__()
        self.service, self.addresses = service, addresses

    def command(self):
        here = {"headrace": COMMAND, "0.0.0.0": self.host, "8080": self.port}
        return [here.get(word, word) for word in self.service["command"]]

    def environment(self):
        variables = json.dumps(self.service["environment"])
        for inside, here in self.addresses.items():
            variables = variables.replace(inside, here)
        advertised = f"http://{self.host}:{self.port}"
        return clean_environment(ADVERTISE_URL=advertised) | json.loads(variables)


def test_only_the_gateway_is_published_and_everything_has_a_health_check(services):
    assert [name for name, service in services.items() if service.get("ports")] == ["gateway"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == []


def test_each_service_builds_an_image_that_no_other_writes_or_pulls(services):
    """Builds run at once, and two that export the same tag fail with "already exists"."""
    tags = [services[name].get("image", f"headrace-{name}") for name in SERVICES]
    assert len(set(tags)) == len(SERVICES)
    builds = [services[name]["build"] for name in SERVICES]
    assert builds == [builds[0]] * len(SERVICES)  # so that they share every layer


def test_the_makers_clients_can_be_built_in():
    services = json.loads(compose_config(**FILLED_IN, HEADRACE_EXTRAS="drivers").stdout)["services"]
    assert services["query-runner"]["build"]["args"] == {"EXTRAS": "drivers"}


@pytest.mark.parametrize(
    ("machine", "is_installed"), [("x86_64", True), ("arm64", True), ("aarch64", False)]
)
def test_db2s_client_is_left_out_only_on_arm_linux(machine, is_installed):
    """macOS calls the processor arm64, and has a wheel. Linux calls it aarch64, and has none."""
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    locked = (DEPLOY.parent / "requirements.lock").read_text().splitlines()
    lines = [*project["optional-dependencies"]["db2"], *locked]
    markers = [each.marker for each in map(Requirement, lines) if each.name == "ibm-db"]
    here = {"platform_machine": machine}
    assert [not marker or marker.evaluate(here) for marker in markers] == [is_installed] * 2


def test_it_refuses_to_start_without_its_keys():
    result = compose_config()
    assert (result.returncode != 0, ".env" in result.stderr) == (True, True)


def test_its_commands_and_variables_start_a_working_headrace(services, redis_server):
    addresses = {"redis:6379": f"{redis_server.host}:{redis_server.port}"}
    containers = {name: Container(services[name], addresses) for name in SERVICES}
    addresses |= {f"{name}:8080": f"{each.host}:{each.port}" for name, each in containers.items()}
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        store = postgres.create_database((DEPLOY / "sample/store.sql").read_text())
        own_state = services["catalog"]["environment"]["HEADRACE_DATABASE_URL"]
        addresses[own_state] = postgres.create_database().url
        for container in containers.values():
            stack.enter_context(container)
        url = f"http://{addresses['gateway:8080']}"
        admin = stack.enter_context(Api(url, FILLED_IN["HEADRACE_ADMIN_TOKEN"]))
        eventually(lambda: admin.get("/readyz").is_success)

        sample = (DEPLOY / "sample/definitions.yaml").read_text()
        for inside, here in {
            "store-oslo, store-bergen, store-tromso": postgres.host,
            "store-oslo": postgres.host,
            "5432": str(postgres.port),
            "database: shop": f"database: {store.name}",
        }.items():
            sample = sample.replace(inside, here)
        assert headrace_command(admin, "apply", "-f", "-", stdin=sample).returncode == 0
        run = admin.run("library/revenue")

    assert [sku for sku, _ in run["rows"]] == ["BREAD", "COFFEE", "MILK", "TEA"]
